use std::collections::BTreeMap;
use std::time::Duration;

const FIRST: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(60);

/// How long each failing resource waits before its next pass.
#[derive(Default)]
pub struct Backoff {
    delays: BTreeMap<String, Duration>,
}

impl Backoff {
    pub fn failed(&mut self, resource: String) -> Duration {
        *self.delays.entry(resource).and_modify(|delay| *delay = LONGEST.min(*delay * 2)).or_insert(FIRST)
    }

    pub fn forget(&mut self, resource: &str) {
        self.delays.remove(resource);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_limit_for_each_resource_alone() {
        let mut backoff = Backoff::default();
        let delays: Vec<_> = (0..100).map(|_| backoff.failed("a".into())).collect();
        assert_eq!((delays[0], delays[2], delays[99]), (FIRST, FIRST * 4, LONGEST));
        assert_eq!(backoff.failed("b".into()), FIRST);
        backoff.forget("a");
        assert_eq!(backoff.failed("a".into()), FIRST);
    }
}
