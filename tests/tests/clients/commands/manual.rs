//! The manual's examples, run as they are written.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use klamm_tests::{Process, Program};

use super::{bare, finish};

/// The first block of shell commands after `heading`, without their comments.
fn example(page: &str, heading: &str) -> String {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(page)).unwrap();
    let block = page.split_once(heading).and_then(|(_, rest)| rest.split("```").nth(1)?.strip_prefix("sh\n"));
    block
        .expect(heading)
        .lines()
        .map(|line| format!("{}\n", line.split(" # ").next().unwrap().trim()))
        .collect()
}

#[test]
fn the_quick_start_and_the_tour_work_beside_klamm_dev() {
    let folder = tempfile::tempdir().unwrap();
    let start = example("README.md", "# Klamm");
    let arguments = start.lines().find_map(|line| line.strip_prefix("klamm ")).unwrap();
    let mut command = bare(&format!("{arguments} --port 0"));
    let dev =
        Process::start(command.current_dir(&folder).stdin(Stdio::null()), &folder.path().join("output"));
    dev.wait_for_output("Metrics:");
    let servers =
        dev.output().split_once("Bootstrap servers: ").unwrap().1.lines().next().unwrap().to_owned();

    let run = |page, heading| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("klamm() {{ \"$KLAMM\" \"$@\"; }}\n{}", example(page, heading))]);
        shell.env("KLAMM", Program::Klamm.path()).env("KLAMM_BOOTSTRAP_SERVER", &servers);
        finish(shell, "").ok()
    };
    let started = run("README.md", "In another terminal");
    assert!(started.contains("\nhello\n") && started.contains("healthy"), "{started}");
    let toured = run("docs/command-line.md", "## A tour");
    assert!(
        toured.contains("source=tour\tada\ttea\n") && toured.contains("Altered topic orders."),
        "{toured}"
    );
}
