//! Properties files, which commands name on their command lines.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_settings::Sources;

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

/// All that a node in this process's place would take its settings from.
pub fn node_sources(file: Option<&Path>, overrides: Vec<(String, String)>) -> Result<Sources> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    Ok(Sources {
        file: file.map(read).transpose()?.unwrap_or_default(),
        environment: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
        overrides,
        host_name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
    })
}
