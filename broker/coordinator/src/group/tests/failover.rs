use rand::{RngExt, SeedableRng};

use super::rig::*;

#[test]
fn members_carry_on_under_a_new_coordinator_with_fresh_sessions() {
    let (mut rig, [leader, follower]) = Rig::pair();
    let before = rig.describe();
    rig.pass(SESSION - 1);
    rig.fail_over();
    assert_eq!(rig.describe(), before);
    rig.pass_with(SESSION - 1, &[&leader]);
    assert_eq!(rig.state(), "Stable 2");
    rig.pass(1);
    assert_eq!(rig.heartbeat(&follower), E::UNKNOWN_MEMBER_ID);
    assert_eq!(rig.join_now(3, leader.join()).generation_id, Generation(2));
}

#[test]
fn an_assignment_that_cannot_be_stored_reaches_nobody() {
    let (mut rig, members) = Rig::pair();
    let stored = rig.describe();
    let [leader, follower] = rig.gather(members);
    let waiting = rig.send(Command::Sync(follower.sync(&[])));
    rig.log_refuses = true;
    assert_eq!(rig.ask(Command::Sync(leader.sync(&[]))), Err(E::COORDINATOR_NOT_AVAILABLE));
    assert_eq!(rig.reply(waiting), Err(E::COORDINATOR_NOT_AVAILABLE));
    assert_eq!(rig.ask(Command::Sync(follower.sync(&[]))), Err(E::ILLEGAL_GENERATION));
    assert_eq!(rig.describe(), stored);

    rig.log_refuses = false;
    let members = rig.gather([leader, follower]);
    rig.settle(&members);
}

#[test]
fn a_static_id_that_cannot_be_stored_is_taken_back() {
    let (mut rig, [a, b]) = Rig::stable([Who::instance("a"), Who::instance("b")]);
    rig.log_refuses = true;
    assert_eq!(rig.join_error(Who::instance("b").join()), E::COORDINATOR_NOT_AVAILABLE);
    assert_eq!(rig.heartbeat(&b), E::NONE);

    rig.join(Who::nobody().join());
    let bystander = rig.join(b.join());
    assert_eq!(rig.join_error(Who::instance("a").join()), E::COORDINATOR_NOT_AVAILABLE);
    assert_eq!((rig.reply(bystander), rig.heartbeat(&a)), (Err(E::COORDINATOR_NOT_AVAILABLE), E::NONE));
}

#[test]
fn an_expiry_that_cannot_be_stored_is_tried_again() {
    let (mut rig, _) = Rig::pair();
    rig.log_refuses = true;
    rig.pass(SESSION);
    assert_eq!(rig.state(), "Stable 2");
    rig.log_refuses = false;
    rig.pass(SESSION);
    rig.fail_over();
    assert_eq!(rig.state(), "Empty 0");
}

#[test]
fn a_refused_commit_changes_nothing() {
    let mut rig = Rig::new();
    rig.log_refuses = true;
    assert_eq!(rig.commit(Who::nobody().commit("orders", 0, 1)), E::COORDINATOR_NOT_AVAILABLE);
    assert_eq!(
        (rig.offset("orders", 0), rig.state().as_str(), rig.shard.next_deadline()),
        (-1, "Dead", None)
    );
}

/// The rig checks at every step that each request is answered once or still parked.
#[test]
fn any_history_winds_down_to_nothing() {
    for seed in 0..100 {
        let mut random = rand::rngs::StdRng::seed_from_u64(seed);
        let mut rig = Rig::with(GroupConfig { max_members: 3, ..Default::default() });
        let fresh =
            [Who::nobody(), Who::nobody(), Who::instance("a"), Who::instance("a"), Who::instance("b")];
        let mut clients = fresh.clone();
        let mut joins: Vec<(usize, Ticket)> = Vec::new();
        for _ in 0..300 {
            let index = random.random_range(0..clients.len());
            let who = clients[index].clone();
            match random.random_range(0..20) {
                0..6 => {
                    let tastes: [&[&str]; 3] = [&["range"], &["sticky", "range"], &["sticky"]];
                    let request = who.join_with(tastes[random.random_range(0..3)]);
                    joins.push((index, rig.join_at(random.random_range(3..10), request)));
                }
                6..10 => _ = rig.send(Command::Sync(who.sync(&clients))),
                10 => _ = rig.heartbeat(&who),
                11 => _ = rig.leave(&who),
                12 => _ = rig.commit(who.commit("orders", 0, 1)),
                13 => _ = rig.ask(Command::Delete(GROUP.to_owned())),
                14 => clients[index] = fresh[index].clone(),
                15 => rig.log_refuses = random.random_bool(0.3),
                16 if random.random_bool(0.2) => {
                    rig.fail_over();
                    joins.clear();
                }
                _ => rig.pass(random.random_range(0..20)),
            }
            for (index, ticket) in
                joins.extract_if(.., |(_, ticket)| !rig.is_waiting(*ticket)).collect::<Vec<_>>()
            {
                clients[index] = match rig.reply(ticket) {
                    Ok(Reply::Joined(response)) => clients[index].told(&response),
                    _ => fresh[index].clone(),
                };
            }
        }
        rig.log_refuses = false;
        rig.pass(8 * DAY);
        let left = (rig.state(), rig.live_keys(), rig.shard.next_deadline(), rig.shard.member_bytes);
        assert_eq!(left, ("Dead".to_owned(), 0, None, 0), "seed {seed}");
    }
}
