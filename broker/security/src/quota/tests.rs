use std::time::{Duration, Instant};

use super::*;

/// As in `alice/*`: `*` is the default, and nothing is absent.
fn entity(text: &str) -> QuotaEntity {
    let (user, client_id) = text.split_once('/').unwrap();
    let given = [(USER, user), (CLIENT_ID, client_id)].into_iter().filter(|(_, name)| !name.is_empty());
    QuotaEntity::from_parts(given.map(|(kind, name)| (kind, (name != "*").then_some(name)))).unwrap()
}

#[test]
fn the_most_specific_quota_wins_and_says_who_shares_it() {
    let by_rank = [
        ("alice/app", "alice/app"),
        ("alice/*", "alice/app"),
        ("alice/", "alice/"),
        ("*/app", "alice/app"),
        ("*/*", "alice/app"),
        ("*/", "alice/"),
        ("/app", "/app"),
        ("/*", "/app"),
    ];
    let mut quotas = Quotas::default();
    for stranger in ["bob/", "bob/app", "alice/tool", "/tool"] {
        quotas.set(entity(stranger), Rates { produce: Some(99), fetch: Some(99) });
    }
    assert_eq!(quotas.allowance(Direction::Produce, "alice", "app"), None);
    for (bytes_per_second, (set_for, shared_by)) in (1..).zip(by_rank.into_iter().rev()) {
        quotas.set(entity(set_for), Rates { produce: Some(bytes_per_second), fetch: None });
        let want = Allowance { bytes_per_second, shared_by: entity(shared_by) };
        assert_eq!(quotas.allowance(Direction::Produce, "alice", "app"), Some(want), "{set_for}");
        assert_eq!(quotas.allowance(Direction::Fetch, "alice", "app"), None);
    }
}

#[test]
fn only_what_is_enforced_can_be_set() {
    let mut rates = Rates::default();
    for value in [0.0, -1.0, 1.5, f64::NAN, f64::INFINITY, 1e19] {
        assert!(rates.change("producer_byte_rate", Some(value)).is_err(), "{value}");
    }
    assert!(rates.change("request_percentage", Some(50.0)).is_err() && rates.change("speed", None).is_err());
    assert_eq!(rates.change("request_percentage", None), Ok(()));
    assert_eq!(rates.change("consumer_byte_rate", Some(1024.0)), Ok(()));
    assert_eq!(rates, Rates { produce: None, fetch: Some(1024) });
    for parts in [&[][..], &[("ip", None)], &[(USER, Some(""))], &[(USER, None), (USER, Some("a"))]] {
        assert!(QuotaEntity::from_parts(parts.iter().copied()).is_err(), "{parts:?}");
    }
}

#[test]
fn a_client_that_pauses_as_told_gets_its_rate_and_one_burst() {
    let (start, burst) = (Instant::now(), Duration::from_secs(10));
    let (mut meter, mut now, mut sent) = (Meter::new(start), start, 0);
    while now < start + Duration::from_secs(100) {
        now += meter.charge(500, 1000, burst, now);
        sent += 500;
    }
    assert!((110_000..=110_500).contains(&sent), "{sent}");
    assert!(!meter.is_paid(now + Duration::from_secs(9)) && meter.is_paid(now + Duration::from_secs(11)));
}

#[test]
fn rest_saves_up_no_more_than_the_burst_and_a_higher_rate_pays_faster() {
    let (start, burst) = (Instant::now(), Duration::from_secs(1));
    let (mut meter, later) = (Meter::new(start), start + Duration::from_secs(3600));
    assert_eq!(meter.charge(8000, 1000, burst, later), Duration::from_secs(7));
    assert_eq!(meter.charge(0, 4000, burst, later), Duration::from_secs(1));
    assert_eq!(meter.charge(usize::MAX, 1, Duration::ZERO, later), Duration::MAX);
}
