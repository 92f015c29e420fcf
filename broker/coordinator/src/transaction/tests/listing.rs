use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::list_transactions::ListTransactionsRequest as Request;
use klamm_protocol::{ErrorCode, ProducerId};

use super::rig::*;
use crate::transaction::{Command, ListFilter, Reply};

fn pattern(text: &str) -> Request {
    Request { transactional_id_pattern: Some(text.into()), ..Default::default() }
}

#[test]
fn a_list_holds_what_passes_every_filter() {
    let mut rig = Rig::new();
    for id in ["early", "late", "idle"] {
        rig.ask_as(id, init(None));
    }
    rig.ask_as("early", add(at(0), &[0]));
    rig.pass(Duration::from_secs(10));
    rig.ask_as("late", add(producer(FIRST_ID + 1, 0), &[0]));
    let states = |names: &[&str]| Request {
        state_filters: names.iter().map(|name| name.to_string()).collect(),
        ..Default::default()
    };
    for (request, want) in [
        (Request::default(), "early idle late"),
        (states(&["Ongoing", "Dead"]), "early late"),
        (states(&["ongoing"]), ""),
        (
            Request {
                producer_id_filters: vec![ProducerId(FIRST_ID + 2), ProducerId(7)],
                ..Default::default()
            },
            "idle",
        ),
        (Request { duration_filter: 9_999, ..states(&["Ongoing"]) }, "early"),
        (Request { duration_filter: 10_000, ..states(&["Ongoing"]) }, ""),
        (pattern(""), "early idle late"),
        (pattern("ear|late"), "late"),
        (pattern(".*l."), "early idle"),
    ] {
        let reply = rig.command(Command::List(Arc::new(ListFilter::new(&request).unwrap())));
        let listed = reply.unwrap().and_then(Reply::listed).unwrap();
        let ids: Vec<_> = listed.into_iter().map(|it| it.transactional_id).collect();
        assert_eq!(ids.join(" "), want, "{request:?}");
    }
}

#[test]
fn a_pattern_that_is_broken_or_huge_is_refused() {
    for text in ["(", "a)(b", "(a{1000}){1000}", &"a".repeat(5000)] {
        assert_eq!(ListFilter::new(&pattern(text)).err(), Some(ErrorCode::INVALID_REGULAR_EXPRESSION));
    }
}
