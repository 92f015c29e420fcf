//! Writes each target's seeds to `FOLDER/TARGET/`.

use std::path::PathBuf;
use std::{env, fs, io};

use klamm_fuzz::{batch, request};
// Instrumented code calls into libFuzzer, whose own `main` this one replaces.
use libfuzzer_sys as _;

fn main() -> io::Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).ok_or(io::Error::other("usage: seeds FOLDER"))?);
    for (target, seeds) in [("request", request::seeds()), ("batch", batch::seeds())] {
        let folder = root.join(target);
        fs::create_dir_all(&folder)?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(folder.join(format!("seed-{number}")), seed)?;
        }
    }
    Ok(())
}
