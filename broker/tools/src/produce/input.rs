//! Lines of standard input as keys and values.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tokio::sync::mpsc;

use crate::property::{self, KEY_SEPARATOR, Property};

const PARSE_KEY: &str = "parse.key";
const NULL_MARKER: &str = "null.marker";
const MAX_LINE_BYTES: usize = 64 << 20;
const LINES_AHEAD: usize = 64;

#[derive(clap::Args, Default)]
pub struct Splitting {
    /// Split each line at the first SEP, into a key and a value; \t is a tab
    #[arg(long, short, value_name = "SEP", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key_separator: Option<String>,

    /// A key or a value that is exactly this is null. A null value deletes its key from a compacted topic.
    #[arg(long, value_name = "TEXT")]
    null_marker: Option<String>,

    /// The same in Kafka's words: parse.key=true, key.separator=SEP or null.marker=TEXT; may be repeated
    #[arg(long, visible_alias = "reader-property", value_name = "KEY=VALUE")]
    #[arg(value_parser = |text: &str| property::parse(text, &[PARSE_KEY], &[KEY_SEPARATOR, NULL_MARKER]))]
    property: Vec<Property>,
}

#[derive(Debug, PartialEq)]
pub struct Line {
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
}

/// Reads on a thread, so that a record that has lingered can be sent while no line comes.
pub fn read(splitting: Splitting) -> mpsc::Receiver<Result<Line>> {
    let (sender, receiver) = mpsc::channel(LINES_AHEAD);
    std::thread::spawn(move || {
        splitting.lines(io::stdin().lock()).try_for_each(|line| sender.blocking_send(line))
    });
    receiver
}

impl Splitting {
    fn lines(&self, mut input: impl BufRead) -> impl Iterator<Item = Result<Line>> {
        let separator = self.separator().map(|separator| separator.replace("\\t", "\t"));
        let lines = (1_u64..).map_while(move |number| {
            let line = next_line(&mut input, number == 1).transpose()?;
            let line = line.and_then(|line| self.split(line, separator.as_deref()));
            Some(line.with_context(|| format!("stopped at line {number}, after writing those before it")))
        });
        lines.filter_map(Result::transpose)
    }

    fn separator(&self) -> Option<&str> {
        let kafkas = property::text(&self.property, KEY_SEPARATOR).unwrap_or("\t");
        self.key_separator.as_deref().or(property::is_on(&self.property, PARSE_KEY).then_some(kafkas))
    }

    /// Where lines have keys, a blank one is no record.
    fn split(&self, line: Bytes, separator: Option<&str>) -> Result<Option<Line>> {
        let null = self.null_marker.as_deref().or(property::text(&self.property, NULL_MARKER));
        let nullable = |part: Bytes| null.is_none_or(|null| *null != part).then_some(part);
        let Some(separator) = separator else { return Ok(Some(Line { key: None, value: nullable(line) })) };
        let Some(at) = line.windows(separator.len()).position(|bytes| bytes == separator.as_bytes()) else {
            ensure!(line.trim_ascii().is_empty(), "it has no {separator:?} to end its key");
            return Ok(None);
        };
        Ok(Some(Line {
            key: nullable(line.slice(..at)),
            value: nullable(line.slice(at + separator.len()..)),
        }))
    }
}

fn next_line(input: &mut impl BufRead, is_first: bool) -> Result<Option<Bytes>> {
    let mut whole = Vec::new();
    if input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut whole)? == 0 {
        return Ok(None);
    }
    ensure!(whole.len() <= MAX_LINE_BYTES, "it is over 64 MiB");
    let whole = Bytes::from(whole);
    let mut line = &whole[..];
    if is_first {
        ensure!(
            !matches!(line, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
            "the input is UTF-16; save it as UTF-8"
        );
        ensure!(
            !line.strip_suffix(b"\r").is_some_and(|rest| rest.contains(&b'\r')),
            "its lines end in CR alone; save the input with LF or CRLF"
        );
        line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if line.is_empty() {
            return Ok(None);
        }
    }
    let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    Ok(Some(whole.slice_ref(line)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(key: Option<&'static str>, value: Option<&'static str>) -> Line {
        Line { key: key.map(Bytes::from), value: value.map(Bytes::from) }
    }

    #[test]
    fn however_a_file_was_saved_it_gives_the_same_records() {
        let splitting = Splitting {
            key_separator: Some("\\t".into()),
            null_marker: Some("NULL".into()),
            property: Vec::new(),
        };
        for saved in
            ["a\tb\tc\nd\tNULL\n\t\n", "\u{feff}a\tb\tc\r\nd\tNULL\r\n\t", "\na\tb\tc\n  \nd\tNULL\n\t\n\r\n"]
        {
            let lines: Vec<_> = splitting.lines(saved.as_bytes()).map(Result::unwrap).collect();
            assert_eq!(
                lines,
                [line(Some("a"), Some("b\tc")), line(Some("d"), None), line(Some(""), Some(""))]
            );
        }
    }

    #[test]
    fn without_keys_a_blank_line_is_a_record_but_a_byte_order_mark_alone_is_not() {
        let count = |input: &str| Splitting::default().lines(input.as_bytes()).count();
        assert_eq!([count("\u{feff}\n\n"), count("\u{feff}")], [2, 0]);
    }

    #[test]
    fn a_bad_line_is_named() {
        let splitting = Splitting { key_separator: Some(":".into()), ..Splitting::default() };
        for (input, number, cause) in [
            (&b"a:b\nc\n"[..], "line 2", "no \":\""),
            (b"\xff\xfea\0:\0", "line 1", "UTF-16"),
            (b"a:b\rc:d\r", "line 1", "CR alone"),
        ] {
            let error = format!("{:#}", splitting.lines(input).find_map(Result::err).unwrap());
            assert!(error.contains(number) && error.contains(cause), "{error}");
        }
    }
}
