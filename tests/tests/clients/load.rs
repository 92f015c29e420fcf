//! A steady idempotent `acks=all` load that can tell whether anything was lost or doubled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::ensure;
use klamm_tests::Cluster;
use klamm_tests::raw::Partition;

use crate::librdkafka::Writer;

const MOST_UNANSWERED: usize = 5000;

/// Record number N of each partition has the value N, so it belongs at offset N.
pub struct Load {
    partitions: Vec<Partition>,
    writer: Arc<Writer>,
    stop: Arc<AtomicBool>,
    /// Returns how many records it sent to each partition.
    sender: Option<JoinHandle<usize>>,
}

impl Load {
    pub fn start(cluster: &Cluster, partitions: &[Partition]) -> Self {
        let settings = [
            ("enable.idempotence", "true"),
            ("acks", "all"),
            ("linger.ms", "2"),
            ("batch.num.messages", "50"),
            // So that it leaves a frozen broker.
            ("topic.metadata.refresh.interval.ms", "500"),
            ("metadata.max.age.ms", "300000"),
            ("socket.timeout.ms", "2000"),
            ("request.timeout.ms", "2000"),
        ];
        let writer = Arc::new(Writer::new(&cluster.bootstrap(), &settings));
        let stop = Arc::new(AtomicBool::new(false));
        let sender = thread::spawn({
            let (partitions, writer, stop) = (partitions.to_vec(), writer.clone(), stop.clone());
            move || send_until_stopped(&partitions, &writer, &stop)
        });
        let load = Self { partitions: partitions.to_vec(), writer, stop, sender: Some(sender) };
        load.wait_for_progress(cluster);
        load
    }

    /// Waits until every partition has committed more records.
    #[track_caller]
    pub fn wait_for_progress(&self, cluster: &Cluster) {
        let goals: Vec<_> = self.partitions.iter().map(|partition| cluster.end(partition) + 50).collect();
        for (partition, goal) in self.partitions.iter().zip(goals) {
            cluster.eventually("the load goes on", || {
                let end = cluster.end(partition);
                ensure!(end >= goal, "{partition} ends at {end}");
                Ok(())
            });
        }
    }

    /// Stops, and checks that every record was acknowledged, and is stored once and in order.
    #[track_caller]
    pub fn finish(mut self, cluster: &Cluster) {
        self.stop.store(true, Ordering::Relaxed);
        let sent = self.sender.take().unwrap().join().unwrap();
        let deliveries = self.writer.flush();
        assert_eq!(deliveries.len(), sent * self.partitions.len());
        for delivery in deliveries {
            // librdkafka has no offset for a batch that only a later one's success confirmed.
            if let Ok((_, offset @ 0..)) = delivery.place {
                assert_eq!(delivery.value, offset.to_string(), "acknowledged at the wrong offset");
            }
        }
        for partition in &self.partitions {
            let values = cluster.values(partition);
            let misplaced = values.iter().enumerate().find(|(offset, value)| offset.to_string() != **value);
            assert_eq!(misplaced, None, "(offset, value) in {partition}");
            assert_eq!(values.len(), sent, "records in {partition}");
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

fn send_until_stopped(partitions: &[Partition], writer: &Writer, stop: &AtomicBool) -> usize {
    let mut sent = 0;
    while !stop.load(Ordering::Relaxed) {
        if sent * partitions.len() < writer.answered() + MOST_UNANSWERED {
            partitions.iter().for_each(|partition| writer.send_text(partition, &sent.to_string()));
            sent += 1;
        }
        // The pace, which leaves the cores to the brokers.
        thread::sleep(Duration::from_millis(1));
    }
    sent
}
