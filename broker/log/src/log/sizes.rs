//! How many bytes parts of a log take, without reading it.

use klamm_protocol::Offset;

use super::Log;

impl Log {
    /// An estimate: within a segment, all records count as equally large.
    pub fn bytes_from(&self, offset: Offset) -> u64 {
        let later = self.state.segments().filter(|segment| segment.end > offset.max(segment.base));
        let shares = later.map(|segment| {
            let share = (segment.end - offset.max(segment.base)) as f64 / (segment.end - segment.base) as f64;
            (segment.size() as f64 * share) as u64
        });
        shares.sum()
    }

    /// The bytes in finished segments that no pass of compaction has covered.
    pub fn uncompacted_bytes(&self) -> u64 {
        let below = self.compacted_below();
        self.state.rolled.iter().filter(|segment| segment.end > below).map(|segment| segment.size()).sum()
    }
}
