//! Running one of Kafka's tools.

use std::process::Command;
use std::sync::Once;

use klamm_tests::raw::{Partition, StoredBatch};
use klamm_tests::{Cluster, Process, Program, input_of};
use serde_json::Value;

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
    let (_, output) = tempfile::NamedTempFile::new_in(cluster.scratch()).unwrap().keep().unwrap();

    let mut command = Command::new(Program::ApacheKafka.path());
    command.args(line.split(' ')).stdin(input_of(input)).current_dir(cluster.scratch());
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

/// The words of the table's row that starts with `first`.
#[track_caller]
pub fn row<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|words| words.first() == Some(&first)).unwrap_or_else(|| panic!("no {first} in {table}"))
}

/// An internal topic of one partition, as one of the console consumer's formatters prints it.
#[track_caller]
pub fn formatted(cluster: &Cluster, topic: &str, formatter: &str) -> Vec<Value> {
    let partition = &Partition::listed_in(&cluster.connect().describe(topic).unwrap())[0];
    let stored = cluster.node(cluster.leader(partition)).stored(partition).unwrap();
    let batches = StoredBatch::split(&stored);
    let records = batches.iter().filter(|batch| !batch.is_control);
    let count: i64 = records.map(|batch| batch.next_offset.0 - batch.base_offset.0).sum();
    let options = format!("--partition 0 --offset earliest --max-messages {count}");
    let class = format!("org.apache.kafka.tools.consumer.{formatter}");
    let output = run(cluster, &format!("console-consumer --topic {topic} {options} --formatter {class}"));
    // Objects follow each other, with or without line breaks, and then comes a summary.
    let objects = &output[output.find('{').expect(&output)..=output.rfind('}').expect(&output)];
    serde_json::Deserializer::from_str(objects).into_iter().collect::<Result<_, _>>().expect(&output)
}
