//! Points in time, as arguments.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use klamm_protocol::Timestamp;

/// A time without a zone is in UTC, as for Kafka's tools.
pub fn parse(text: &str) -> Result<Timestamp, &'static str> {
    let zoned = || text.parse::<jiff::Timestamp>().ok();
    let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let millis = text.parse().ok().or_else(|| Some(zoned().or_else(civil)?.as_millisecond()));
    millis
        .map(Timestamp)
        .and_then(Timestamp::known)
        .ok_or("expected a time since 1970, such as 2026-01-31T08:00:00Z or 2026-01-31, or milliseconds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        for text in [
            "86400000",
            "1970-01-02",
            "1970-01-02T00:00:00.000",
            "1970-01-02 00:00",
            "1970-01-02T02:00+02:00",
        ] {
            assert_eq!(parse(text), Ok(Timestamp(86_400_000)), "{text}");
        }
        assert!(["-1", "1969-12-31", "yesterday", ""].iter().all(|text| parse(text).is_err()));
    }
}
