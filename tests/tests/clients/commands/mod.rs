//! The client commands of `klamm`, judged by librdkafka and by the raw protocol.

mod admin;
mod entry;
mod files;
mod filters;
mod groups;
mod manual;
mod records;

use std::process::{Command, Stdio};

use klamm_tests::{Cluster, Process, Program, input_of};
use serde_json::Value;

#[derive(Debug)]
pub struct Ran {
    code: i32,
    out: String,
    errors: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out
    }

    /// Fails with `code`, in one line that holds all of `words`.
    #[track_caller]
    fn fails(self, code: i32, words: &[&str]) -> String {
        assert_eq!((self.code, self.errors.lines().count()), (code, 1), "{self:?}");
        assert!(words.iter().all(|word| self.errors.contains(word)), "{self:?} lacks one of {words:?}");
        self.out
    }
}

/// `arguments` are split at spaces.
fn command(cluster: &Cluster, arguments: &str) -> Command {
    let mut command = bare(arguments);
    command.env("KLAMM_BOOTSTRAP_SERVER", cluster.bootstrap()).current_dir(cluster.scratch());
    command
}

fn bare(arguments: &str) -> Command {
    let mut command = Command::new(Program::Klamm.path());
    command.args(arguments.split(' ')).env_clear();
    command
}

fn finish(mut command: Command, input: &str) -> Ran {
    let output = command.stdin(input_of(input)).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, errors }
}

pub fn klamm(cluster: &Cluster, arguments: &str) -> Ran {
    finish(command(cluster, arguments), "")
}

fn produce(cluster: &Cluster, arguments: &str, lines: &str) -> Ran {
    finish(command(cluster, &format!("produce {arguments}")), lines)
}

#[track_caller]
pub fn json(cluster: &Cluster, arguments: &str) -> Value {
    serde_json::from_str(&klamm(cluster, &format!("{arguments} --output json")).ok()).unwrap()
}

fn start(cluster: &Cluster, name: &str, arguments: &str) -> Process {
    Process::start(command(cluster, arguments).stdin(Stdio::null()), &cluster.scratch().join(name))
}

/// The cells of each line of a table, joined by one space.
fn lines(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// One field of each item of a JSON list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
