//! A librdkafka group member that can be dropped at any moment.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, DefaultConsumerContext};

pub struct Subscriber<C: ConsumerContext + 'static = DefaultConsumerContext>(Arc<BaseConsumer<C>>);

impl<C: ConsumerContext> Subscriber<C> {
    #[track_caller]
    pub fn new(consumer: BaseConsumer<C>, topics: &[&str]) -> Self {
        consumer.subscribe(topics).expect("a subscription");
        Self(Arc::new(consumer))
    }
}

impl<C: ConsumerContext> Deref for Subscriber<C> {
    type Target = BaseConsumer<C>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A member that closes with a rebalance pending gets a second one, and librdkafka 2.16 drops the answer to that
/// if the member has left meanwhile (confluentinc/librdkafka#4884). That poll never returns, so it has a thread.
impl<C: ConsumerContext> Drop for Subscriber<C> {
    fn drop(&mut self) {
        if self.close_queue().is_err() {
            return;
        }
        let (polled, (polling, ended)) = (Arc::clone(&self.0), mpsc::channel::<()>());
        thread::spawn(move || {
            while !polled.closed() {
                polled.poll(Duration::from_millis(10));
            }
            drop((polled, polling));
        });
        while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) && !self.closed() {
        }
    }
}
