use klamm_protocol::messages::unregister_broker::UnregisterBrokerRequest;

use super::*;
use crate::MetadataError;
use crate::requests::Verdict::{self, Never, NotYet, Yes};

fn voters(count: i32) -> Vec<QuorumMember> {
    (1..=count)
        .map(|id| QuorumMember { id: NodeId(id), votes: true, caught_up: true, reads: Some(1..=2) })
        .collect()
}

#[test]
fn a_node_may_stop_only_when_nothing_needs_it() {
    type Trouble = fn(&mut Cluster, PartitionId, &mut Vec<QuorumMember>);
    let cases: [(Trouble, i32, Verdict, &str); 12] = [
        (|_, _, _| {}, 1, Yes, ""),
        (|it, _, _| it.kill(4), 1, NotYet, "broker 4 is not up"),
        (|it, _, _| it.kill(3), 3, Yes, ""),
        (|it, _, _| it.decide(Disconnected(it.sessions[&2])), 1, NotYet, "broker 2 is not up"),
        (|_, _, voters| voters[1].reads = None, 1, NotYet, "voter 2 does not answer"),
        (|_, _, voters| voters[2].caught_up = false, 1, NotYet, "voter 3 has not caught up"),
        (|it, id, _| _ = it.set_isr(id, &[1, 2]), 2, NotYet, "broker 3 is not in sync for t-0"),
        (|it, _, _| _ = it.reassign(Some(&[1, 2, 4])), 4, NotYet, "t-0 is moving to broker 4"),
        (|it, _, _| _ = it.reassign(Some(&[1, 2, 4])), 3, Yes, ""),
        (|it, _, _| _ = [&[1][..], &[2]].map(|to| it.reassign(Some(to))), 1, NotYet, "its only source"),
        (|it, _, _| _ = it.reassign(Some(&[1, 2])), 1, Never, "t-0 would have 1 replica(s) in sync"),
        (|_, _, voters| voters.truncate(2), 1, Never, "a quorum of 2 has no majority"),
    ];
    for (trouble, node, verdict, blocker) in cases {
        let ((mut cluster, id), mut quorum) = (Cluster::with_partition(2), voters(3));
        cluster.start(4, Restart::Killed);
        trouble(&mut cluster, id, &mut quorum);
        let answer = cluster.decide(MayStop { node: NodeId(node), quorum });
        assert_eq!(answer.verdict, verdict, "{answer:?}");
        assert!(answer.blocker.as_deref().unwrap_or_default().contains(blocker), "{answer:?}");
    }
}

#[test]
fn never_is_said_only_when_there_is_nothing_left_to_wait_for() {
    let (mut cluster, id) = Cluster::with_partition(3);
    let ask = |cluster: &mut Cluster, node| cluster.decide(MayStop { node: NodeId(node), quorum: voters(3) });
    cluster.set_isr(id, &[1, 2]).unwrap();
    assert_eq!(ask(&mut cluster, 1).verdict, NotYet);
    cluster.set_isr(id, &[1, 2, 3]).unwrap();
    assert_eq!(ask(&mut cluster, 1).verdict, Never);
    assert_eq!(ask(&mut cluster, 9).error_code, ErrorCode::BROKER_ID_NOT_REGISTERED);
}

#[test]
fn the_version_rises_only_when_every_node_reads_it() {
    let mut cluster = Cluster::of(2);
    let raise = |cluster: &mut Cluster, version, quorum| {
        cluster.decide(RaiseVersion { version, quorum }).error_message.unwrap_or_default()
    };
    let mut newer = cluster.new_process(1, Restart::Clean);
    newer.registration.max_metadata_version = 2;
    cluster.connect(newer);
    cluster.kill(2);
    assert_eq!(raise(&mut cluster, 2, voters(1)), "Node 2 reads metadata versions 1 to 1, and not 2.");
    cluster.decide(UnregisterBrokerRequest { broker_id: NodeId(2) });
    for (reads, want) in [(None, "Node 7 does not answer"), (Some(1..=1), "Node 7 reads")] {
        let member = QuorumMember { id: NodeId(7), votes: false, caught_up: false, reads };
        assert!(raise(&mut cluster, 2, vec![member]).starts_with(want));
    }
    assert_eq!((cluster.image.version(), cluster.image.check_version(&(1..=1))), (1, Ok(())));

    assert_eq!(raise(&mut cluster, 2, voters(1)), "");
    cluster.replace_controller(None);
    assert_eq!(raise(&mut cluster, 2, voters(1)), "");
    assert!(raise(&mut cluster, 1, voters(1)).contains("cannot be lowered"));
    let unknown = MetadataError::UnknownVersion { found: 2, reads: 1..=1 };
    assert_eq!(cluster.image.check_version(&(1..=1)), Err(unknown));
    let older = cluster.new_process(1, Restart::Clean);
    assert_eq!(cluster.decide(older).unwrap_err().code, ErrorCode::UNSUPPORTED_VERSION);
}
