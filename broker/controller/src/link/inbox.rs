//! Where metadata waits for the broker. A busy broker gets several batches as one update, so nothing queues.

use std::sync::Arc;

use klamm_metadata::{Batch, Changes, Image, MetadataError};
use klamm_protocol::BrokerEpoch;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::LinkError;

#[derive(Clone, Debug)]
pub struct Update {
    pub image: Arc<Image>,
    pub changes: Changes,
    /// The same for the whole life of a link.
    pub broker_epoch: BrokerEpoch,
}

#[derive(Default)]
pub(super) struct Inbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    image: Arc<Image>,
    waiting: Option<Update>,
    closed: Option<LinkError>,
}

impl Inbox {
    pub fn image(&self) -> Arc<Image> {
        Arc::clone(&self.state.lock().image)
    }

    pub fn add_batch(&self, batch: Batch, broker_epoch: BrokerEpoch) -> Result<(), MetadataError> {
        self.advance(broker_epoch, |image, changes| image.apply(batch, changes))
    }

    pub fn add_snapshot(&self, snapshot: Image, broker_epoch: BrokerEpoch) -> Result<(), MetadataError> {
        self.advance(broker_epoch, |image, changes| {
            changes.add_difference(image, &snapshot);
            *image = snapshot;
            Ok(())
        })
    }

    fn advance(
        &self,
        broker_epoch: BrokerEpoch,
        step: impl FnOnce(&mut Image, &mut Changes) -> Result<(), MetadataError>,
    ) -> Result<(), MetadataError> {
        let mut state = self.state.lock();
        let mut image = Image::clone(&state.image);
        let mut changes = state.waiting.take().map(|update| update.changes).unwrap_or_default();
        step(&mut image, &mut changes)?;
        state.image = Arc::new(image);
        state.waiting = Some(Update { image: Arc::clone(&state.image), changes, broker_epoch });
        self.changed.notify_one();
        Ok(())
    }

    pub fn close(&self, error: LinkError) {
        self.state.lock().closed = Some(error);
        self.changed.notify_one();
    }

    pub async fn next(&self) -> Result<Update, LinkError> {
        loop {
            if let Some(outcome) = self.take() {
                return outcome;
            }
            self.changed.notified().await;
        }
    }

    fn take(&self) -> Option<Result<Update, LinkError>> {
        let mut state = self.state.lock();
        state.closed.clone().map(Err).or_else(|| state.waiting.take().map(Ok))
    }
}
