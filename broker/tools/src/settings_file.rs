//! Properties files, which commands name on their command lines.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    let size = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut contents));
    let size = size.with_context(|| format!("cannot read {path:?}"))?;
    ensure!(
        size as u64 <= MAX_FILE_BYTES,
        "cannot read {path:?}: it is over 1 MiB, too large for a settings file"
    );
    Ok(contents)
}
