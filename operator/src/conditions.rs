//! The conditions that every kind of resource carries, in the form that GitOps tools read.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";

/// Messages quote users' text. 500 topics' worth must fit in one object, and each in an Event.
const LONGEST_MESSAGE: usize = 1000;

/// A condition's reason and message.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: &'static str,
    pub message: String,
}

impl Finding {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Finding {
        Finding { reason, message: message.into() }
    }
}

/// Being one value, it cannot make Reconciling and Stalled true together, which GitOps tools misread.
#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Ready(Finding),
    Reconciling(Finding),
    /// Needs a person.
    Stalled(Finding),
    /// Not ready, and the operator has nothing to do about it: an outage, or a pause.
    Idle(Finding),
}

/// A condition before it has its time and generation.
pub struct Verdict {
    pub kind: &'static str,
    /// `None` is Unknown.
    pub holds: Option<bool>,
    pub finding: Finding,
}

impl Phase {
    pub fn finding(&self) -> &Finding {
        let (Phase::Ready(it) | Phase::Reconciling(it) | Phase::Stalled(it) | Phase::Idle(it)) = self;
        it
    }

    /// Ready, Reconciling and Stalled. Of the last two, only one that holds repeats the message.
    pub fn verdicts(&self) -> [Verdict; 3] {
        let finding = self.finding();
        [
            (READY, matches!(self, Phase::Ready(_))),
            (RECONCILING, matches!(self, Phase::Reconciling(_))),
            (STALLED, matches!(self, Phase::Stalled(_))),
        ]
        .map(|(kind, holds)| {
            let message = if holds || kind == READY { finding.message.as_str() } else { "" };
            Verdict { kind, holds: Some(holds), finding: Finding::new(finding.reason, message) }
        })
    }
}

/// A condition keeps its transition time from `before` for as long as its status stays.
pub fn stamp(
    verdicts: impl IntoIterator<Item = Verdict>,
    before: &[Condition],
    generation: Option<i64>,
    now: Timestamp,
) -> Vec<Condition> {
    let stamp_one = |Verdict { kind, holds, finding }| {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = before.iter().find(|before| before.type_ == kind && before.status == status);
        Condition {
            type_: kind.into(),
            status: status.into(),
            reason: finding.reason.into(),
            message: shorten(&finding.message),
            observed_generation: generation,
            last_transition_time: unchanged.map_or(Time(now), |before| before.last_transition_time.clone()),
        }
    };
    verdicts.into_iter().map(stamp_one).collect()
}

pub fn shorten(message: &str) -> String {
    match message.len() > LONGEST_MESSAGE {
        true => format!("{}...", &message[..message.floor_char_boundary(LONGEST_MESSAGE)]),
        false => message.into(),
    }
}
