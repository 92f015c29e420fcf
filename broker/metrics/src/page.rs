//! Prometheus's text format.

use std::fmt::{self, Display, Write};

use crate::Histogram;
use crate::counter::BOUNDS_MICROS;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Clone, Copy)]
pub enum Kind {
    Counter,
    Gauge,
    /// For names taken from other exporters whose endings, such as `_sum`, Prometheus reserves for other kinds.
    Untyped,
    Histogram,
}

/// Escaped once, and used for any number of series.
#[derive(Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub const NONE: &Labels = &Labels(String::new());

    pub fn of(name: &'static str, value: impl Display) -> Labels {
        Labels::NONE.and(name, value)
    }

    pub fn and(&self, name: &'static str, value: impl Display) -> Labels {
        let mut text = String::with_capacity(self.0.len() + name.len() + 16);
        text.extend([self.0.as_str(), if self.0.is_empty() { "" } else { "," }, name, "=\""]);
        _ = write!(Escaping(&mut text), "{value}");
        text.push('"');
        Labels(text)
    }
}

struct Escaping<'a>(&'a mut String);

impl Write for Escaping<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            match character {
                '\\' => self.0.push_str("\\\\"),
                '"' => self.0.push_str("\\\""),
                '\n' => self.0.push_str("\\n"),
                other => self.0.push(other),
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Page(String);

impl Page {
    /// Each name may begin one family. A family without series leaves no trace.
    pub fn family(&mut self, kind: Kind, name: &'static str, help: &'static str) -> Family<'_> {
        Family { text: &mut self.0, name, head: Some((kind, help)) }
    }

    pub fn gauge(&mut self, name: &'static str, help: &'static str, value: impl Display) {
        self.family(Kind::Gauge, name, help).add(Labels::NONE, value);
    }

    pub fn counter(&mut self, name: &'static str, help: &'static str, value: impl Display) {
        self.family(Kind::Counter, name, help).add(Labels::NONE, value);
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

/// The series of one name. Values must be numbers.
pub struct Family<'a> {
    text: &'a mut String,
    name: &'static str,
    /// Until it is written.
    head: Option<(Kind, &'static str)>,
}

impl Family<'_> {
    pub fn add(&mut self, labels: &Labels, value: impl Display) {
        self.line("", labels, value);
    }

    pub fn add_all<'l>(&mut self, series: impl IntoIterator<Item = (&'l Labels, impl Display)>) {
        series.into_iter().for_each(|(labels, value)| self.add(labels, value));
    }

    /// In seconds.
    pub fn add_histogram(&mut self, labels: &Labels, histogram: &Histogram) {
        let seconds = |micros: u64| micros as f64 / 1e6;
        let bounds = BOUNDS_MICROS.map(|bound| labels.and("le", seconds(bound)));
        let mut count = 0;
        for (labels, bucket) in bounds.iter().chain([&labels.and("le", "+Inf")]).zip(&histogram.buckets) {
            count += bucket.get();
            self.line("_bucket", labels, count);
        }
        self.line("_sum", labels, seconds(histogram.micros.get()));
        self.line("_count", labels, count);
    }

    fn line(&mut self, ending: &str, Labels(labels): &Labels, value: impl Display) {
        let name = self.name;
        if let Some((kind, help)) = self.head.take() {
            let kind = match kind {
                Kind::Counter => "counter",
                Kind::Gauge => "gauge",
                Kind::Untyped => "untyped",
                Kind::Histogram => "histogram",
            };
            _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        }
        self.text.extend([name, ending]);
        if !labels.is_empty() {
            self.text.extend(["{", labels, "}"]);
        }
        _ = writeln!(self.text, " {value}");
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_name_cannot_leave_its_quotes() {
        let mut page = Page::default();
        page.family(Kind::Gauge, "empty", "Has no series.");
        page.family(Kind::Gauge, "lag", "Help.")
            .add(&Labels::of("group", "a\\\"} 1\nup{é").and("partition", 3), -1);
        let wanted =
            "# HELP lag Help.\n# TYPE lag gauge\nlag{group=\"a\\\\\\\"} 1\\nup{é\",partition=\"3\"} -1\n";
        assert_eq!(page.into_text(), wanted);
    }

    #[test]
    fn buckets_include_their_bound_and_all_below_it() {
        let (histogram, other, mut page) = (Histogram::default(), Histogram::default(), Page::default());
        [100, 101, 1_000_000].map(Duration::from_micros).into_iter().for_each(|took| histogram.observe(took));
        other.observe(Duration::from_secs(60));
        histogram.absorb(&other);
        page.family(Kind::Histogram, "t", "Help.").add_histogram(Labels::NONE, &histogram);
        let text = page.into_text();
        for line in [
            "t_bucket{le=\"0.0001\"} 1",
            "t_bucket{le=\"0.00025\"} 2",
            "t_bucket{le=\"0.5\"} 2",
            "t_bucket{le=\"30\"} 3",
            "t_bucket{le=\"+Inf\"} 4",
            "t_sum 61.000201",
            "t_count 4",
        ] {
            assert!(text.lines().any(|written| written == line), "no {line} in {text}");
        }
    }
}
