//! A node's Prometheus metrics. Each scrape reads them afresh, so a series goes away with its topic, its
//! group or its role. Names without `klamm_` are those of Strimzi's dashboards and of kafka_exporter.

mod cluster;
mod groups;
mod machine;
mod quorum;
mod replicas;
mod requests;
mod survey;

use std::sync::Arc;

use bytes::Bytes;
use klamm_host::DiskPool;
use klamm_metrics::Page;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Node;
use survey::Survey;

/// A page may be tens of megabytes, and is held until its reader has taken it.
const MAX_PAGES: usize = 8;

pub struct Scraper {
    node: Arc<Node>,
    /// Pages are written here, where they hold up neither requests nor the disk pool.
    thread: DiskPool,
    pages: Arc<Semaphore>,
}

struct HeldPage {
    text: String,
    _place: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for HeldPage {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

impl Scraper {
    pub fn new(node: Arc<Node>) -> Scraper {
        Scraper { thread: node.host.with_own_pool(1).pool, pages: Arc::new(Semaphore::new(MAX_PAGES)), node }
    }

    /// `None` if too many pages are being made or read.
    pub async fn scrape(&self) -> Option<Bytes> {
        let place = Arc::clone(&self.pages).try_acquire_owned().ok()?;
        // A broker loses its session before the controller replaces it. Without one it may be deposed
        // unawares, so it leaves out the series that only one node may report.
        let survey = match self.node.broker.get().filter(|broker| broker.link.is_connected()) {
            Some(broker) => Some(survey::take(broker, &self.thread).await),
            None => None,
        };
        let node = Arc::clone(&self.node);
        let write = move || HeldPage { text: render(&node, survey.as_ref()), _place: place };
        Some(Bytes::from_owner(self.thread.run(write).await))
    }
}

fn render(node: &Node, survey: Option<&Survey>) -> String {
    let (mut page, per_partition) = (Page::default(), node.settings.per_partition_metrics);
    machine::write(&mut page, node);
    if let Some(controller) = node.controller.get() {
        let status = controller.status();
        quorum::write(&mut page, &status, &controller.quorum());
        if status.active {
            cluster::write(&mut page, &controller.image(), per_partition);
        }
    }
    if let Some(broker) = node.broker.get() {
        requests::write(&mut page, &broker.counters);
        replicas::write(&mut page, broker, survey.is_some());
    }
    if let Some(survey) = survey {
        groups::write(&mut page, survey, per_partition);
    }
    page.into_text()
}
