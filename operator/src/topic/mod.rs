//! Topics, inline and as `KafkaTopic`. Both become declarations, which the cluster's controller carries out.

mod declaration;
mod inline;
mod pass;
mod status;
#[cfg(test)]
mod tests;

use klamm_rpc::admin::{DeclareTopicsRequest, TopicChange, TopicOutcome};

pub use inline::{Inline, inline};
pub use pass::reconcile;

use crate::admin::Admin;
use crate::attached;

/// What came of one list of declarations.
struct Answer {
    changes: Vec<TopicChange>,
    /// One for each declaration, or why there are none.
    outcomes: Result<Vec<TopicOutcome>, String>,
}

async fn declare(admin: &mut Admin, request: DeclareTopicsRequest) -> Answer {
    let mut changes = Vec::new();
    let outcomes = loop {
        match admin.declare_topics(request.clone()).await {
            Ok(response) => {
                changes.extend(response.changes);
                match response.unfinished {
                    true => {}
                    false if response.outcomes.len() == request.topics.len() => break Ok(response.outcomes),
                    false => break Err("the controller answered for other topics than were declared".into()),
                }
            }
            Err(status) => break Err(attached::why_unanswered(status)),
        }
    };
    Answer { changes, outcomes }
}
