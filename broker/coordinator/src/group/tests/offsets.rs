use std::sync::Arc;

use klamm_protocol::LeaderEpoch;
use klamm_protocol::messages::offset_fetch::TopicRequest;

use super::rig::*;

#[test]
fn a_standalone_commit_makes_its_group_and_is_read_back_after_failover() {
    let mut rig = Rig::new();
    let mut request = Who::nobody().commit("orders", 1, 70);
    request.topics[0].partitions[0].committed_leader_epoch = LeaderEpoch(5);
    request.topics[0].partitions[0].committed_metadata = Some("note".to_owned());
    assert_eq!(rig.commit(request), E::NONE);
    rig.fail_over();
    let found = rig.position("orders", 1);
    assert_eq!((found.committed_offset, found.committed_leader_epoch), (Offset(70), LeaderEpoch(5)));
    assert_eq!((found.metadata.as_deref(), rig.state().as_str()), (Some("note"), "Empty 0"));

    assert_eq!(rig.commit(Who::nobody().commit("orders", 1, -7)), E::NONE);
    let found = rig.position("orders", 1);
    assert_eq!((found.committed_offset, found.metadata.as_deref()), (Offset(-7), Some("")));
}

#[test]
fn nothing_stored_is_no_error() {
    let mut rig = Rig::new();
    for topic in ["orders", "no-such-topic"] {
        let found = rig.position(topic, 0);
        assert_eq!((found.committed_offset, found.committed_leader_epoch), (Offset::NONE, LeaderEpoch::NONE));
        assert_eq!((found.metadata.as_deref(), found.error_code), (Some(""), E::NONE));
    }
    assert_eq!(rig.fetch(9, None), []);
}

#[test]
fn a_member_of_a_missing_group_cannot_commit() {
    let mut rig = Rig::new();
    let request = Who::nobody().at(0).commit("orders", 0, 1);
    assert_eq!(rig.commit_at(8, request.clone()), E::ILLEGAL_GENERATION);
    assert_eq!(rig.commit_at(9, request), E::GROUP_ID_NOT_FOUND);
    assert_eq!(rig.commit(Who::nobody().commit("no-such-topic", 0, 1)), E::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(rig.state(), "Dead");
}

#[test]
fn a_live_group_takes_commits_from_its_current_members_only() {
    let (mut rig, [leader, follower]) = Rig::pair();
    assert_eq!(rig.commit(Who::nobody().commit("orders", 0, 1)), E::UNKNOWN_MEMBER_ID);
    assert_eq!(rig.commit(leader.at(0).commit("orders", 0, 2)), E::ILLEGAL_GENERATION);
    rig.join(leader.join());
    assert_eq!(rig.commit(follower.commit("orders", 0, 3)), E::NONE);
    rig.join(follower.join());
    assert_eq!(rig.commit(follower.at(2).commit("orders", 0, 4)), E::REBALANCE_IN_PROGRESS);
    assert_eq!(rig.offset("orders", 0), 3);
}

#[test]
fn a_commit_counts_as_a_heartbeat() {
    let (mut rig, [member]) = Rig::stable([Who::nobody()]);
    for offset in 0..3 {
        rig.pass(SESSION - 1);
        assert_eq!(rig.commit(member.commit("orders", 0, offset)), E::NONE);
    }
}

#[test]
fn each_partition_has_its_own_outcome() {
    let mut rig = Rig::new();
    let mut request = Who::nobody().commit("no-such-topic", 0, 9);
    for (partition, metadata) in [(0, 4096), (1, 4097), (4, 0), (-1, 0)] {
        let mut more = Who::nobody().commit("orders", partition, 9).topics;
        more[0].partitions[0].committed_metadata = Some("é".repeat(metadata));
        request.topics.extend(more);
    }
    let unknown = E::UNKNOWN_TOPIC_OR_PARTITION;
    assert_eq!(
        rig.ask(Command::Commit { request: Arc::new(request), version: 8 }),
        Ok(Reply::Each(vec![unknown, E::NONE, E::OFFSET_METADATA_TOO_LARGE, unknown, unknown]))
    );
    assert_eq!((rig.offset("orders", 0), rig.log.len()), (9, 1));
}

#[test]
fn version_10_names_topics_by_id() {
    let mut rig = Rig::new();
    let (id, unknown) = (rig.create_topic("audit"), TopicId([9; 16]));
    for (topic_id, outcome, offset) in [(id, E::NONE, 12), (unknown, E::UNKNOWN_TOPIC_ID, -1)] {
        let mut request = Who::nobody().commit("", 2, 12);
        request.topics[0].topic_id = topic_id;
        assert_eq!(rig.commit_at(10, request), outcome);
        let wanted =
            TopicRequest { topic_id, partition_indexes: vec![PartitionIndex(2)], ..Default::default() };
        let found = rig.fetch(10, Some(vec![wanted])).remove(0);
        let partition = &found.partitions[0];
        assert_eq!(
            (found.topic_id, partition.error_code, partition.committed_offset.0),
            (topic_id, outcome, offset)
        );
    }
    assert_eq!(rig.offset("audit", 2), 12);
    let all = rig.fetch(10, None);
    assert_eq!((all.len(), all[0].topic_id, all[0].name.as_str()), (1, id, "audit"));
}

#[test]
fn an_offset_that_is_asked_for_many_times_is_sent_once() {
    let mut rig = Rig::new();
    rig.commit(Who::nobody().commit("orders", 0, 1));
    let partition_indexes = vec![PartitionIndex(0); 100];
    let wanted = TopicRequest { name: "orders".to_owned(), partition_indexes, ..Default::default() };
    let found = rig.fetch(9, Some(vec![wanted; 2]));
    assert_eq!(found.iter().map(|topic| topic.partitions.len()).sum::<usize>(), 1);
}
