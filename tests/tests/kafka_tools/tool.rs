//! Running one of Kafka's tools.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::Once;

use klamm_tests::{Cluster, Process, Program};

/// The first use may download Kafka, which takes longer than a test waits for anything.
pub fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let output = Command::new(Program::ApacheKafka.path()).arg("home").output().unwrap();
        assert!(
            output.status.success(),
            "installing Apache Kafka: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    });
}

/// Starts a tool. `line` is its name and arguments, split at spaces; `input` is its standard input.
pub fn start(cluster: &Cluster, line: &str, input: &str) -> Process {
    install();
    let mut input_file = tempfile::tempfile().unwrap();
    input_file.write_all(input.as_bytes()).unwrap();
    input_file.rewind().unwrap();
    let (_, output) = tempfile::NamedTempFile::new_in(cluster.scratch()).unwrap().keep().unwrap();

    let mut command = Command::new(Program::ApacheKafka.path());
    command.args(line.split(' ')).stdin(input_file).current_dir(cluster.scratch());
    // Short runs start sooner without the optimising compiler.
    command.env("KAFKA_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    Process::start(&mut command, &output)
}

/// Waits for a tool, and returns all that it printed. Fails if that tells of an error.
#[track_caller]
pub fn finish(mut tool: Process) -> String {
    assert!(tool.wait().success());
    let output = tool.output();
    assert!(!output.contains("Exception") && !output.contains("ERROR"), "the tool reports an error");
    output
}

/// Runs a tool against the cluster.
#[track_caller]
pub fn run(cluster: &Cluster, line: &str) -> String {
    run_with_input(cluster, line, "")
}

#[track_caller]
pub fn run_with_input(cluster: &Cluster, line: &str, input: &str) -> String {
    finish(start(cluster, &format!("{line} --bootstrap-server {}", cluster.bootstrap()), input))
}

/// The word after `label` in a line such as `Leader: 1  Isr: 1,2`.
#[track_caller]
pub fn field<'a>(line: &'a str, label: &str) -> &'a str {
    let mut words = line.split_whitespace().skip_while(|word| word.strip_suffix(':') != Some(label));
    words.nth(1).unwrap_or_else(|| panic!("no {label} in {line:?}"))
}
