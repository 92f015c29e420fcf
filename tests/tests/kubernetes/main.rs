//! The operator and the broker on a real Kubernetes, from `helm install` to stock clients.
//! Run it with `tests/kubernetes`, which provides the cluster, the image and the routes.

mod admission;
mod benchmark;
mod census;
mod gitops;
mod install;
mod kafka_admin;
mod listeners;
mod load;
mod monitoring;
mod namespace;
mod operator;
mod packaging;
mod records;
mod rolls;
mod scaling;
mod scenario;
mod shell;
mod storage;
#[path = "../shared/subscriber.rs"]
mod subscriber;
mod topics;
mod users;

use std::time::Instant;

use anyhow::{Context, Result};

/// One test, because each step builds on the cluster that the one before it left.
#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_cluster_runs_from_apply_to_real_clients() -> Result<()> {
    macro_rules! step {
        ($call:expr) => {{
            let start = Instant::now();
            let value = $call.context(stringify!($call))?;
            println!("ok {:>5.1} s  {}", start.elapsed().as_secs_f64(), stringify!($call));
            value
        }};
    }
    let _alone = scenario::TURN.write();
    let mut installation = step!(install::Installation::new());
    step!(records::the_example_becomes_ready());
    step!(records::the_declared_topic_has_three_replicas_in_sync());
    step!(topics::a_topic_resource_becomes_ready());
    step!(users::a_user_without_a_listener_says_so());
    step!(gitops::an_idle_operator_writes_nothing_even_when_restarted());
    step!(gitops::what_cannot_be_done_is_reported_and_can_be_taken_back());
    step!(gitops::drift_is_undone_unless_paused());
    step!(records::stock_clients_move_records());
    let sent = step!(records::killed_brokers_lose_and_duplicate_nothing());
    step!(records::restarting_every_broker_keeps_everything(sent));
    step!(records::a_recreated_resource_finds_its_data(sent));
    step!(topics::deleting_the_definition_deletes_no_topic());
    installation.passed = true;
    Ok(())
}
