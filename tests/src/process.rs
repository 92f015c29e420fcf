//! Child processes that cannot outlive their test.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};

use crate::eventually;

const LINES_SHOWN: usize = 80;

/// Dropping it kills the process and all that it started. If the test is failing, it also prints
/// the end of the process's output.
pub struct Process {
    child: Child,
    /// Leads the child's process group, and kills that group when its input closes. So even a
    /// test binary that is itself killed leaves nothing behind.
    watchdog: Child,
    output: PathBuf,
}

impl Process {
    /// Runs `command`, appending its standard output and error to the file `output`.
    pub fn start(command: &mut Command, output: &Path) -> Self {
        let watchdog = Command::new("sh")
            .args(["-c", "trap '' HUP; read _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("starting sh");
        let file =
            || File::options().create(true).append(true).open(output).expect("opening the output file");
        let child = command
            .stdout(file())
            .stderr(file())
            .process_group(Pid::from_child(&watchdog).as_raw_pid())
            .spawn()
            .unwrap_or_else(|error| panic!("starting {command:?}: {error}"));
        Self { child, watchdog, output: output.to_owned() }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).expect("reading the output file")).into_owned()
    }

    /// Waits until the output holds `text`, and panics if the process ends first.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        let printed = eventually(&format!("the process prints {text:?}"), || {
            let ended = self.has_ended();
            let printed = self.output().contains(text);
            ensure!(printed || ended, "not yet");
            Ok(printed)
        });
        assert!(printed, "the process ended without printing {text:?}");
    }

    /// Resident memory that no file backs, in MiB.
    pub fn private_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).expect("it runs");
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
        line.and_then(|kib| kib.trim().parse::<u64>().ok()).expect("Linux reports it") / 1024
    }

    pub fn has_ended(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(self.pid()), peek), Ok(None))
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process ends", || self.child.try_wait()?.context("it still runs"))
    }

    /// Sends SIGTERM, and does not wait.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGKILL, and does not wait.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Returns once every thread has stopped.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        let stopped = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(self.pid()), stopped).expect("waiting for the process to stop");
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        // The id of a process that was waited for may be another's by now.
        assert!(!self.has_ended(), "the process behind {:?} has already ended", self.output);
        kill_process(self.pid(), signal).expect("sending a signal");
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL);
        let _ = self.watchdog.wait();
        let _ = self.child.wait();
        if thread::panicking() {
            show_end(&self.output);
        }
    }
}

/// A child's standard input. Unlike a pipe, it takes any amount without a reader.
pub fn input_of(text: &str) -> File {
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).expect("writing a temporary file");
    file
}

pub(crate) fn show_end(output: &Path) {
    let bytes = fs::read(output).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    eprintln!("--- the end of {output:?}\n{}", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"));
}
