//! Points in time and durations, as arguments.

use std::time::Duration;

use jiff::SpanRelativeTo;
use jiff::civil::DateTime;
use jiff::fmt::temporal::SpanParser;
use jiff::tz::TimeZone;
use klamm_protocol::Timestamp;

/// A time without a zone is in UTC, as for Kafka's tools.
pub fn parse(text: &str) -> Result<Timestamp, &'static str> {
    if is_ambiguous(text) {
        return Err(
            "a bare number is milliseconds since 1970, and this one looks like a date or like seconds; \
                    write a time such as 2026-01-31T08:00:00Z",
        );
    }
    let zoned = || text.parse::<jiff::Timestamp>().ok();
    let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let millis = text.parse().ok().or_else(|| Some(zoned().or_else(civil)?.as_millisecond()));
    millis
        .map(Timestamp)
        .and_then(Timestamp::known)
        .ok_or("expected a time since 1970, such as 2026-01-31T08:00:00Z or 2026-01-31, or milliseconds")
}

/// Read as milliseconds, these would silently mean the start or the end of every log.
fn is_ambiguous(text: &str) -> bool {
    let is_date = text.starts_with("20") && matches!(text.len(), 4 | 8 | 14);
    let is_seconds = text.len() == 10;
    (is_date || is_seconds) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// ISO 8601, with days of 24 hours. Months and years have no fixed length, and are refused.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let span = SpanParser::new().parse_span(text);
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| "expected days, hours, minutes and seconds as PnDTnHnMnS, such as PT30M or P1DT12H")
}

/// No earlier than 1970: to a broker, a negative time is a code, such as that for the end of the log.
pub fn before(now: Timestamp, duration: Duration) -> Timestamp {
    let millis = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
    Timestamp(now.0.saturating_sub(millis).max(0))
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

    #[test]
    fn a_date_or_seconds_are_not_taken_for_milliseconds() {
        for text in ["2026", "20260131", "20260131080000", "1769846400"] {
            assert!(parse(text).unwrap_err().contains("milliseconds"), "{text}");
        }
        assert_eq!(parse("1769846400000"), parse("2026-01-31T08:00:00Z"));
    }
}
