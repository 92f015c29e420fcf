//! Tables for people, and JSON for scripts.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use klamm_protocol::NodeId;
use serde_json::{Value, json};
use tabwriter::TabWriter;

use crate::failure::of_output;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Text for people, or JSON for scripts
    #[arg(long, short, value_enum, default_value_t, global = true)]
    pub output: Format,
}

impl Output {
    pub fn is_json(self) -> bool {
        self.output == Format::Json
    }

    /// Prints one result. `text` needs no line end.
    pub fn show(self, text: &str, json: &Value) -> Result<()> {
        let mut out = io::stdout().lock();
        if self.is_json() { writeln!(out, "{json:#}") } else { writeln!(out, "{}", text.trim_end()) }
            .map_err(of_output)
    }

    /// Each row is an object with at least these keys.
    pub fn show_table(self, columns: &[&str], rows: Vec<Value>) -> Result<()> {
        self.show(&table(columns, &rows), &rows.into())
    }

    /// Without rows there is no text, not even a heading: scripts take any line for a match.
    pub fn show_matches(self, columns: &[&str], rows: Vec<Value>) -> Result<()> {
        if rows.is_empty() && !self.is_json() { Ok(()) } else { self.show_table(columns, rows) }
    }
}

/// A line for the person at the terminal, outside the result.
pub fn remark(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn table(columns: &[&str], rows: &[Value]) -> String {
    let head = columns.iter().map(|column| column.replace('_', "-").to_uppercase()).collect();
    let rows = rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect());
    aligned([head].into_iter().chain(rows))
}

/// One line for each of these keys of `object`.
pub fn facts(keys: &[&str], object: &Value) -> String {
    let name = |key: &str| key[..1].to_uppercase() + &key[1..].replace('_', " ") + ":";
    aligned(keys.iter().map(|key| vec![name(key), cell(&object[key])]))
}

fn aligned(lines: impl Iterator<Item = Vec<String>>) -> String {
    let mut writer = TabWriter::new(Vec::new());
    lines.for_each(|cells| writeln!(writer, "{}", cells.join("\t")).expect("memory takes any write"));
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into_owned()
}

pub fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text).into_owned(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        Value::Object(pairs) => {
            let pair = |(key, value): (&String, _)| format!("{}={}", printable(key), cell(value));
            pairs.iter().map(pair).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    };
    if text.is_empty() { "-".into() } else { text }
}

/// Names that others chose must not break a table, or steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() }).collect()
}

pub fn nodes(ids: &[NodeId]) -> Value {
    ids.iter().map(|id| id.0).collect()
}

/// Text as a string, and other bytes as `{"base64": ...}`.
pub fn bytes(bytes: Option<&[u8]>) -> Value {
    bytes.map_or(Value::Null, |bytes| {
        str::from_utf8(bytes).map_or_else(|_| json!({"base64": STANDARD.encode(bytes)}), Value::from)
    })
}

pub fn record(record: &klamm_protocol::record::Record) -> Value {
    let headers =
        record.headers().map(|(key, value)| json!({"key": bytes(Some(key)), "value": bytes(value)}));
    json!({
        "offset": record.offset.0,
        "timestamp": record.timestamp.0,
        "key": bytes(record.key),
        "value": bytes(record.value),
        "headers": headers.collect::<Value>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_keeps_its_shape_whatever_the_names() {
        let rows =
            [json!({"group_id": "a\tb\n\u{1b}[2J", "lag": null}), json!({"group_id": "ü", "lag": [1, 2]})];
        assert_eq!(
            table(&["group_id", "lag"], &rows),
            "GROUP-ID         LAG\na\\tb\\n\\u{1b}[2J  -\nü                1,2\n"
        );
    }
}
