//! Which pass runs when. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

/// One change usually comes with others.
const DEBOUNCE: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const MOST_AT_ONCE: usize = 16;

/// A job never runs twice at once, and one that is triggered while it runs then runs again.
pub struct Schedule<Job> {
    due: BTreeMap<Job, Instant>,
    running: BTreeSet<Job>,
    retries: BTreeMap<Job, Duration>,
}

impl<Job: Ord + Clone> Schedule<Job> {
    pub fn new() -> Self {
        Schedule { due: BTreeMap::new(), running: BTreeSet::new(), retries: BTreeMap::new() }
    }

    pub fn trigger(&mut self, job: Job, now: Instant) {
        self.run_by(job, now + DEBOUNCE);
    }

    /// The job that may start first, and when.
    pub fn next(&self) -> Option<(Job, Instant)> {
        let has_room = self.running.len() < MOST_AT_ONCE;
        let idle = self.due.iter().filter(|(job, _)| has_room && !self.running.contains(job));
        idle.min_by_key(|(_, due)| **due).map(|(job, due)| (job.clone(), *due))
    }

    pub fn start(&mut self, job: &Job) {
        self.due.remove(job);
        self.running.insert(job.clone());
    }

    pub fn succeeded(&mut self, job: Job, again_in: Option<Duration>, now: Instant) {
        self.running.remove(&job);
        self.retries.remove(&job);
        if let Some(delay) = again_in {
            self.run_by(job, now + delay);
        }
    }

    /// Returns the delay before the next try. A change still triggers the job sooner.
    pub fn failed(&mut self, job: Job, now: Instant) -> Duration {
        self.running.remove(&job);
        let delay = self.retries.get(&job).map_or(FIRST_RETRY, |delay| LONGEST_RETRY.min(*delay * 2));
        self.retries.insert(job.clone(), delay);
        self.run_by(job, now + delay);
        delay
    }

    fn run_by(&mut self, job: Job, time: Instant) {
        self.due.entry(job).and_modify(|due| *due = time.min(*due)).or_insert(time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_limit_for_each_job_alone() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        let delays: Vec<_> = (0..100).map(|_| schedule.failed('a', now)).collect();
        assert_eq!((delays[0], delays[2], delays[99]), (FIRST_RETRY, FIRST_RETRY * 4, LONGEST_RETRY));
        assert_eq!(schedule.failed('b', now), FIRST_RETRY);
        schedule.succeeded('a', None, now);
        assert_eq!(schedule.failed('a', now), FIRST_RETRY);
    }

    #[test]
    fn a_change_during_a_pass_brings_exactly_one_more() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        schedule.start(&'a');
        schedule.trigger('a', now);
        schedule.trigger('a', now + DEBOUNCE);
        assert_eq!(schedule.next(), None);
        schedule.succeeded('a', Some(LONGEST_RETRY), now);
        assert_eq!(schedule.next(), Some(('a', now + DEBOUNCE)));
        schedule.start(&'a');
        schedule.succeeded('a', None, now);
        assert_eq!(schedule.next(), None);
    }

    #[test]
    fn the_job_that_has_waited_longest_takes_the_next_free_place() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        (0..MOST_AT_ONCE).for_each(|job| schedule.start(&job));
        schedule.trigger(99, now);
        assert_eq!(schedule.next(), None);
        schedule.succeeded(0, Some(FIRST_RETRY), now);
        assert_eq!(schedule.next(), Some((99, now + DEBOUNCE)));
    }
}
