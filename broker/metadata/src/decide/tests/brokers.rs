use klamm_protocol::messages::unregister_broker::UnregisterBrokerRequest;

use super::*;

#[test]
fn a_registration_is_refused_for_its_own_reason() {
    type Edit = fn(&mut Register);
    let cases: [(&str, Edit, _); 6] = [
        ("a restart on the same disk, before the fence", |_| {}, Ok(())),
        (
            "another cluster",
            |it| it.cluster_id = Some(ClusterId([8; 16])),
            Err(ErrorCode::INCONSISTENT_CLUSTER_ID),
        ),
        (
            "a second process",
            |it| it.registration.disk = DiskId([9; 16]),
            Err(ErrorCode::DUPLICATE_BROKER_REGISTRATION),
        ),
        (
            "a replaced process",
            |it| it.current_epoch = Some(BrokerEpoch(0)),
            Err(ErrorCode::STALE_BROKER_EPOCH),
        ),
        (
            "too new a release",
            |it| it.registration.min_metadata_version = 2,
            Err(ErrorCode::UNSUPPORTED_VERSION),
        ),
        ("a negative id", |it| it.registration.id = NodeId::NONE, Err(ErrorCode::INVALID_REGISTRATION)),
    ];
    for (case, edit, want) in cases {
        let mut cluster = Cluster::of(1);
        let (before, mut register) = (cluster.epoch(1), cluster.new_process(1, Restart::Killed));
        edit(&mut register);
        assert_eq!(cluster.decide(register).map(drop).map_err(|refusal| refusal.code), want, "{case}");
        assert_eq!(cluster.epoch(1) > before, want.is_ok(), "{case}");
    }
}

#[test]
fn a_broker_is_unfenced_once_it_has_applied_its_registration() {
    let mut cluster = Cluster::of(0);
    let register = cluster.new_process(1, Restart::Killed);
    let session = cluster.decide(register).unwrap();
    let registered = cluster.image.offset();
    for (applied, fenced) in [(MetadataOffset(registered.0 - 1), true), (registered, false)] {
        cluster.decide(Heartbeat { session, applied, wants_to_stop: false });
        assert_eq!(cluster.is_fenced(1), fenced);
    }
}

#[test]
fn a_lost_broker_is_fenced_as_soon_as_the_evidence_allows() {
    type Loss = fn(&mut Cluster);
    let cases: [(&str, Loss, u64); 4] = [
        ("silence", |it| assert!(it.sessions.remove(&1).is_some()), 3000),
        (
            "a broken stream",
            |it| {
                let session = it.sessions.remove(&1).unwrap();
                it.decide(Disconnected(session));
            },
            800,
        ),
        ("absence under a new controller", |it| it.replace_controller(None), 3000),
        ("the last controller's absence", |it| it.replace_controller(Some(1)), 1500),
    ];
    for (case, lose, after_ms) in cases {
        let mut cluster = Cluster::of(1);
        lose(&mut cluster);
        cluster.pass(Duration::from_millis(after_ms) - TICK);
        assert!(!cluster.is_fenced(1), "{case}");
        cluster.pass(TICK);
        assert!(cluster.is_fenced(1), "{case}");
    }
}

#[test]
fn brokers_that_are_lost_together_are_fenced_over_as_many_ticks_as_their_partitions_need() {
    for (partitions, fenced) in [(1, [3, 3]), (10_000, [2, 3])] {
        let mut cluster = Cluster::of(3);
        cluster.create(counted("t", partitions, 3));
        cluster.sessions.clear();
        cluster.pass(SESSION_TIMEOUT - TICK);
        for want in fenced {
            cluster.pass(TICK);
            assert_eq!((1..=3).filter(|id| cluster.is_fenced(*id)).count(), want, "{partitions} partitions");
        }
    }
}

#[test]
fn a_live_broker_is_not_fenced() {
    let mut cluster = Cluster::of(1);
    let (old, offset) = (cluster.sessions[&1], cluster.image.offset());

    cluster.now += 10 * SESSION_TIMEOUT;
    assert_eq!(cluster.decide(Tick), [], "the controller stalled");
    cluster.decide(PortRefused(NodeId(1), old.epoch));

    cluster.reconnect(1);
    cluster.decide(Disconnected(old));
    assert_eq!(
        cluster.decide(Heartbeat { session: old, applied: offset, wants_to_stop: true }),
        Pulse::SessionOver
    );
    cluster.pass(2 * SESSION_TIMEOUT);

    cluster.replace_controller(None);
    assert_eq!(cluster.decide(Tick).len(), 1, "its port is tried");
    cluster.reconnect(1);
    cluster.pass(2 * SESSION_TIMEOUT);
    assert_eq!(cluster.image.offset(), offset, "none of this wrote a record");
}

#[test]
fn a_broker_may_stop_once_everyone_knows_that_it_leads_nothing() {
    let (mut cluster, id) = Cluster::with_partition(2);
    assert_eq!(cluster.heartbeat(1, true), Pulse::CarryOn);
    assert_eq!(cluster.state(id), "leader 2 isr [2, 3] elr [] last []");
    assert_eq!(cluster.set_isr(id, &[1, 2, 3]), Err(ErrorCode::INELIGIBLE_REPLICA));
    cluster.heartbeat(2, false);
    assert_eq!(cluster.heartbeat(1, true), Pulse::CarryOn, "broker 3 is behind");
    cluster.heartbeat(3, false);
    assert_eq!(cluster.heartbeat(1, true), Pulse::MayStop);
    cluster.pass(TICK);
    assert!(cluster.is_fenced(1));
    cluster.start(1, Restart::Clean);
    assert!(cluster.image.is_active(NodeId(1)));
}

#[test]
fn a_change_is_everywhere_once_every_unfenced_broker_has_it() {
    let (mut cluster, _) = Cluster::with_partition(1);
    let offset = cluster.image.offset();
    cluster.heartbeat(1, false);
    cluster.heartbeat(2, false);
    assert!(!cluster.decider.applied_everywhere(offset));
    cluster.kill(3);
    assert!(cluster.decider.applied_everywhere(offset));
}

#[test]
fn an_unclean_restart_is_noticed_wherever_a_failover_cuts_its_records() {
    for kept in 0.. {
        let mut cluster = Cluster::of(2);
        cluster.create(with(assigned("t", &[&[1, 2], &[1, 2], &[2, 1]]), MIN_ISR, "2"));
        let register = cluster.new_process(1, Restart::Killed);
        let again = Register { registration: register.registration.clone(), ..register };
        let records = cluster.decider.decide(register, cluster.now).records;
        if kept > records.len() {
            return;
        }
        cluster.commit(records[..kept].to_vec());
        cluster.replace_controller(None);
        cluster.connect(again);
        for (id, _) in cluster.image.partitions() {
            assert_eq!(cluster.state(id), "leader 2 isr [2] elr [] last [1]", "with {kept} records kept");
        }
    }
}

#[test]
fn nothing_waits_for_an_unregistered_broker() {
    let (mut cluster, id) = Cluster::with_partition(2);
    [3, 2, 1].into_iter().for_each(|broker| cluster.kill(broker));
    cluster.start(1, Restart::Killed);
    cluster.report(1, id, 0, 10);
    assert_eq!(cluster.state(id), "leader -1 isr [] elr [2] last [1]");
    for want in [ErrorCode::NONE, ErrorCode::BROKER_ID_NOT_REGISTERED] {
        assert_eq!(cluster.decide(UnregisterBrokerRequest { broker_id: NodeId(2) }).error_code, want);
    }
    assert_eq!(cluster.state(id), "leader 1 isr [1] elr [] last []");
}

#[test]
fn producer_ids_are_never_handed_out_twice() {
    let mut cluster = Cluster::of(1);
    let ask = |sender_epoch| AllocateProducerIds { sender: NodeId(1), sender_epoch };
    let epoch = cluster.epoch(1);
    assert_eq!(cluster.decide(ask(epoch)), Ok(0..1000));
    cluster.replace_controller(None);
    assert_eq!(cluster.decide(ask(epoch)), Ok(1000..2000));
    assert_eq!(cluster.decide(ask(epoch.next())), Err(ErrorCode::STALE_BROKER_EPOCH));
}
