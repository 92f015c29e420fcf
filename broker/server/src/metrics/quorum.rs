//! What each controller reports of itself and of Raft.

use klamm_controller::{ControllerStatus, QuorumRole, QuorumStatus};
use klamm_metrics::Kind::Gauge;
use klamm_metrics::{Labels, Page};
use klamm_protocol::{MetadataOffset, NodeId};

pub(super) fn write(page: &mut Page, controller: &ControllerStatus, quorum: &QuorumStatus) {
    page.gauge(
        "kafka_controller_kafkacontroller_activecontrollercount",
        "1 on the active controller.",
        u8::from(controller.active),
    );
    page.counter(
        "klamm_leader_elections_total",
        "Partition leaders that this process has elected.",
        controller.elections,
    );
    page.counter(
        "kafka_controller_controllerstats_uncleanleaderelections_total",
        "Elections by this process that may have lost records.",
        controller.unclean_elections,
    );

    let state = match quorum.role {
        QuorumRole::Outside => "unattached",
        QuorumRole::Learner => "observer",
        QuorumRole::Follower => "follower",
        QuorumRole::Candidate => "candidate",
        QuorumRole::Leader => "leader",
    };
    page.family(Gauge, "kafka_server_raftmetrics_current_state", "This node's part in the metadata quorum.")
        .add(&Labels::of("current_state", state), 1);
    let (leader, committed) =
        (controller.leader.unwrap_or(NodeId::NONE), quorum.committed.unwrap_or(MetadataOffset::NONE));
    page.gauge("kafka_server_raftmetrics_current_leader", "The id of the quorum's leader, or -1.", leader);
    page.gauge(
        "kafka_server_raftmetrics_current_epoch",
        "Raft's term. Each election raises it.",
        quorum.term,
    );
    page.gauge(
        "kafka_server_raftmetrics_high_watermark",
        "The last Raft entry known to be committed.",
        committed.0,
    );

    if controller.active {
        let mut lags =
            page.family(Gauge, "klamm_quorum_voter_lag", "Committed Raft entries that a voter lacks.");
        for voter in &quorum.voters {
            let matched = voter.matched.unwrap_or(MetadataOffset::NONE);
            lags.add(&Labels::of("voter", voter.node_id), committed.0.saturating_sub(matched.0).max(0));
        }
    }
}
