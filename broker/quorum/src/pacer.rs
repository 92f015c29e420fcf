//! Decides when to send heartbeats, stand for election and step down.
//!
//! openraft's own timer is off. It polls, draws from a global random source, cannot be told that the
//! leader's process has died, and lets a leader without a majority keep its title.

use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::StdRng;

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);
/// A follower gives up on a leader that has been silent for this long.
pub const LEADER_SILENCE: Duration = Duration::from_millis(1500);
/// A leader steps down when no majority has answered for this long.
pub const LEASE: Duration = Duration::from_secs(2);
/// Lets the other voters notice the same loss, or they would refuse.
const FIRST_CAMPAIGN: Duration = Duration::from_millis(10);
/// Voters stand one after another, so that they do not split the vote.
const STAGGER: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_millis(150);
/// Each term that finds no leader doubles the wait, until even a slow disk can store a vote in time.
const MAX_DOUBLINGS: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub enum Part {
    Leader {
        majority_heard: Option<Instant>,
    },
    SoleVoter,
    /// `rank` is its place in the line of succession.
    Voter {
        rank: u32,
    },
    Bystander,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    SendHeartbeats,
    StepDown,
    /// Stop protecting the last leader from elections.
    ForgetLeader,
    Campaign,
}

pub struct Pacer {
    random: StdRng,
    term: u64,
    /// The newest term that is known to have had a leader.
    led_term: u64,
    /// When the leader of `led_term` last called, unless it is known to be gone.
    heard: Option<Instant>,
    campaign_at: Option<Instant>,
    reign: Option<Reign>,
    /// The newest term that this node will lead no further.
    resigned: Option<u64>,
}

struct Reign {
    supported_at: Instant,
    heartbeat_at: Instant,
}

impl Pacer {
    pub fn new(term: u64, random: StdRng) -> Pacer {
        Pacer { random, term, led_term: term, heard: None, campaign_at: None, reign: None, resigned: None }
    }

    pub fn heard_leader(&mut self, term: u64, now: Instant) {
        if term >= self.led_term {
            (self.led_term, self.heard) = (term, Some(now));
        }
    }

    pub fn lost_leader(&mut self, term: u64) {
        if term == self.led_term {
            self.heard = None;
        }
    }

    pub fn follows_live_leader(&self, term: u64, now: Instant) -> bool {
        self.trusts_leader_until(term).is_some_and(|until| now < until)
    }

    /// Whether the last leader is known to be gone, and not only silent.
    pub fn knows_leader_gone(&self) -> bool {
        self.heard.is_none()
    }

    pub fn resign(&mut self, term: u64) {
        self.resigned = self.resigned.max(Some(term));
    }

    pub fn has_resigned(&self, term: u64) -> bool {
        self.resigned >= Some(term)
    }

    /// What to do now, and when to ask again if nothing happens sooner.
    pub fn poll(&mut self, term: u64, part: Part, now: Instant) -> (Option<Duty>, Option<Instant>) {
        let is_new_term = std::mem::replace(&mut self.term, term) != term;
        if is_new_term {
            self.reign = None;
        }
        let first_wait = match part {
            Part::Leader { majority_heard } => return self.lead(majority_heard, now),
            _ if self.follows_live_leader(term, now) => {
                self.campaign_at = None;
                return (None, self.trusts_leader_until(term));
            }
            Part::Bystander => return (None, None),
            // An election is under way.
            _ if is_new_term => self.retry_wait(),
            Part::SoleVoter => Duration::ZERO,
            Part::Voter { rank } => FIRST_CAMPAIGN + STAGGER * rank,
        };
        let (duty, wait) = match self.campaign_at.filter(|_| !is_new_term) {
            None => (Duty::ForgetLeader, first_wait),
            Some(at) if now < at => return (None, Some(at)),
            Some(_) => (Duty::Campaign, self.retry_wait()),
        };
        self.campaign_at = Some(now + wait);
        (Some(duty), self.campaign_at)
    }

    fn lead(&mut self, majority_heard: Option<Instant>, now: Instant) -> (Option<Duty>, Option<Instant>) {
        (self.led_term, self.heard, self.campaign_at) = (self.term, None, None);
        let has_resigned = self.has_resigned(self.term);
        let reign = self.reign.get_or_insert(Reign { supported_at: now, heartbeat_at: now });
        reign.supported_at = reign.supported_at.max(majority_heard.unwrap_or(reign.supported_at));
        let lease_end = reign.supported_at + LEASE;
        if has_resigned || now >= lease_end {
            self.resign(self.term);
            return (Some(Duty::StepDown), Some(now + HEARTBEAT_INTERVAL));
        }
        let is_due = now >= reign.heartbeat_at;
        if is_due {
            reign.heartbeat_at = now + HEARTBEAT_INTERVAL;
        }
        (is_due.then_some(Duty::SendHeartbeats), Some(reign.heartbeat_at.min(lease_end)))
    }

    fn trusts_leader_until(&self, term: u64) -> Option<Instant> {
        self.heard.filter(|_| self.led_term >= term).map(|heard| heard + LEADER_SILENCE)
    }

    fn retry_wait(&mut self) -> Duration {
        let shortest = RETRY * (1 << self.term.saturating_sub(self.led_term).min(MAX_DOUBLINGS));
        self.random.random_range(shortest..shortest * 2)
    }
}

#[cfg(test)]
mod tests {
    use klamm_host::Random;

    use super::*;

    const SECOND_IN_LINE: Part = Part::Voter { rank: 1 };

    fn pacer_in_term(term: u64) -> (Pacer, Instant) {
        (Pacer::new(term, Random::from_seed(1).fork()), Instant::now())
    }

    /// Runs the clock until the duty comes up.
    fn time_until(wanted: Duty, pacer: &mut Pacer, term: u64, part: Part, start: Instant) -> Duration {
        let mut now = start;
        loop {
            match pacer.poll(term, part, now) {
                (Some(duty), _) if duty == wanted => return now - start,
                (_, next) => now = next.unwrap(),
            }
        }
    }

    #[test]
    fn a_silent_leader_is_waited_for_and_a_dead_one_is_not() {
        for (is_dead, wait) in [(false, 1610), (true, 110)] {
            let (mut pacer, now) = pacer_in_term(3);
            pacer.heard_leader(3, now);
            if is_dead {
                pacer.lost_leader(3);
            }
            assert_eq!(time_until(Duty::Campaign, &mut pacer, 3, SECOND_IN_LINE, now).as_millis(), wait);
        }
    }

    #[test]
    fn a_heartbeat_calls_off_a_false_alarm() {
        let (mut pacer, now) = pacer_in_term(3);
        assert_eq!(pacer.poll(3, SECOND_IN_LINE, now).0, Some(Duty::ForgetLeader));
        pacer.heard_leader(3, now);
        assert!(time_until(Duty::Campaign, &mut pacer, 3, SECOND_IN_LINE, now) > LEADER_SILENCE);
    }

    #[test]
    fn news_of_an_older_leader_changes_nothing() {
        let (mut pacer, now) = pacer_in_term(3);
        pacer.heard_leader(2, now);
        assert!(!pacer.follows_live_leader(3, now));
        pacer.heard_leader(4, now);
        pacer.lost_leader(3);
        assert!(pacer.follows_live_leader(4, now));
    }

    #[test]
    fn a_sole_voter_stands_at_once_and_a_bystander_never() {
        let (mut pacer, now) = pacer_in_term(3);
        assert_eq!(pacer.poll(3, Part::Bystander, now), (None, None));
        assert_eq!(time_until(Duty::Campaign, &mut pacer, 3, Part::SoleVoter, now), Duration::ZERO);
    }

    #[test]
    fn each_failed_election_doubles_the_wait_up_to_a_limit() {
        let (mut pacer, now) = pacer_in_term(0);
        for (term, shortest) in [(1, 300), (2, 600), (3, 1200), (4, 2400), (5, 2400)] {
            let wait = time_until(Duty::Campaign, &mut pacer, term, SECOND_IN_LINE, now).as_millis();
            assert!((shortest..shortest * 2).contains(&wait), "term {term}: {wait} ms");
        }
    }

    #[test]
    fn a_leader_that_has_lost_its_majority_does_not_resume_in_that_term() {
        let (mut pacer, now) = pacer_in_term(3);
        let heard_at = |at| Part::Leader { majority_heard: Some(at) };
        assert_eq!(time_until(Duty::StepDown, &mut pacer, 3, heard_at(now), now), LEASE);
        let later = now + LEASE * 2;
        assert_eq!(pacer.poll(3, heard_at(later), later).0, Some(Duty::StepDown));
        assert_eq!(pacer.poll(5, heard_at(later), later).0, Some(Duty::SendHeartbeats));
    }
}
