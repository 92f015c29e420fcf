//! Snapshots for brokers. When a large cluster starts, all of them need one at once: a copy for each would fill
//! the controller's memory, and encoding them would hold every thread that Raft writes with.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use klamm_host::DiskPool;
use klamm_metadata::{Image, MetadataError};
use klamm_protocol::MetadataOffset;
use tokio::sync::Mutex;

pub(super) struct Snapshot {
    pub offset: MetadataOffset,
    pub bytes: Bytes,
}

/// Encodes one at a time, and shares the latest for as long as a broker is being sent it.
#[derive(Default)]
pub(super) struct Snapshots(Mutex<Weak<Snapshot>>);

impl Snapshots {
    /// A snapshot that is no older than the `committed` image was when this was called.
    pub async fn current(
        &self,
        committed: impl Fn() -> Arc<Image>,
        pool: &DiskPool,
    ) -> Result<Arc<Snapshot>, MetadataError> {
        let needed = committed().offset();
        let mut latest = self.0.lock().await;
        if let Some(shared) = latest.upgrade().filter(|snapshot| snapshot.offset >= needed) {
            return Ok(shared);
        }
        let image = committed();
        let (offset, bytes) = (image.offset(), pool.run(move || image.snapshot()).await?);
        let snapshot = Arc::new(Snapshot { offset, bytes });
        *latest = Arc::downgrade(&snapshot);
        Ok(snapshot)
    }
}

#[cfg(test)]
mod tests {
    use klamm_metadata::{Batch, Changes, Record};
    use klamm_protocol::ProducerId;

    use super::*;

    #[tokio::test]
    async fn brokers_share_a_snapshot_unless_it_is_too_old() {
        let (snapshots, pool, mut image) =
            (Snapshots::default(), DiskPool::with_threads(3), Image::default());
        let ask = async |image: &Image| snapshots.current(|| Arc::new(image.clone()), &pool).await.unwrap();
        let (first, second) = tokio::join!(ask(&image), ask(&image));
        assert!(Arc::ptr_eq(&first, &second));

        let batch = Batch { after: image.offset(), records: vec![Record::NextProducerId(ProducerId(1))] };
        image.apply(batch, &mut Changes::default()).unwrap();
        let newer = ask(&image).await;
        assert_eq!((newer.offset, Image::from_snapshot(&newer.bytes)), (image.offset(), Ok(image.clone())));
    }
}
