//! One file's bytes: those that a reader sees, and those that the device holds.

use rand::RngExt;
use rand::rngs::StdRng;

#[derive(Default)]
pub(super) struct Content {
    live: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    /// The boot and the handle that hold the file's lock.
    pub holder: Option<(u64, u64)>,
}

enum Change {
    Write { position: usize, bytes: Vec<u8> },
    Resize(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Change::Write { bytes, .. } if bytes.is_empty() => {}
            Change::Write { position, bytes } => {
                let end = position + bytes.len();
                file.resize(file.len().max(end), 0);
                file[*position..end].copy_from_slice(bytes);
            }
            Change::Resize(size) => file.resize(*size, 0),
        }
    }

    /// Applies the start of a write. The file may have grown to hold the rest all the same.
    fn apply_torn(mut self, file: &mut Vec<u8>, random: &mut StdRng) {
        if let Change::Write { position, bytes } = &mut self {
            if random.random() {
                file.resize(file.len().max(*position + bytes.len()), 0);
            }
            bytes.truncate(random.random_range(0..=bytes.len()));
        }
        self.apply(file);
    }
}

impl Content {
    pub fn bytes(&self) -> &[u8] {
        &self.live
    }

    pub fn write(&mut self, position: usize, bytes: Vec<u8>) {
        self.change(Change::Write { position, bytes });
    }

    pub fn resize(&mut self, size: usize) {
        self.change(Change::Resize(size));
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.live);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            change.apply(&mut self.durable);
        }
    }

    /// Some first changes reach the device. One may be torn, and later ones may have overtaken it.
    pub fn cut_power(&mut self, random: &mut StdRng) {
        let mut lost = self.unsynced.split_off(random.random_range(0..=self.unsynced.len())).into_iter();
        self.sync();
        if let Some(change) = lost.next().filter(|_| random.random()) {
            change.apply_torn(&mut self.durable, random);
        }
        if random.random_ratio(1, 4) {
            self.unsynced.extend(lost.filter(|_| random.random()));
        }
        self.sync();
        self.live.clone_from(&self.durable);
    }
}
