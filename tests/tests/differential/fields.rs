//! Turns an answer into paths and values, without what must differ between two clusters.

use std::collections::BTreeMap;
use std::fmt::Debug;

pub type Fields = BTreeMap<String, String>;

/// The first of these that an item of a list has is its name. Kafka lists most things in hash order.
const NAMES: [&str; 14] = [
    "member_id",
    "api_key",
    "resource_name",
    "name",
    "topic",
    "topic_name",
    "group_id",
    "transactional_id",
    "key",
    "index",
    "partition",
    "partition_index",
    "partition_id",
    "topic_id",
];

/// Clocks, disks and each cluster's own Raft log: only whether a value is positive is compared.
const OWN: [&str; 12] = [
    "port",
    "producer_id",
    "session_id",
    "log_append_time_ms",
    "transaction_start_time_ms",
    "last_timestamp",
    "last_fetch_timestamp",
    "last_caught_up_timestamp",
    "total_bytes",
    "usable_bytes",
    "log_end_offset",
    "finalized_features_epoch",
];

enum Value {
    Text(String),
    Parts(Vec<(String, Value)>),
}

/// `aliases` pairs the ids that this cluster made up with names that both clusters share.
pub fn of(answer: &impl Debug, aliases: &[(String, String)]) -> Fields {
    let text = aliases.iter().fold(format!("{answer:#?}"), |text, (id, alias)| text.replace(id, alias));
    let mut fields = Fields::new();
    flatten("", &parse(&mut text.lines().skip(1)), &mut fields);
    fields
}

/// Reads `{:#?}` up to the line that closes the current value.
fn parse<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Vec<(String, Value)> {
    let mut parts = Vec::new();
    while let Some(line) = lines.next().map(str::trim).filter(|line| !line.starts_with(['}', ']', ')'])) {
        let named = line.split_once(": ").filter(|(name, _)| !name.contains('"'));
        let (name, rest) = named.unwrap_or(("", line));
        let value = match rest.strip_suffix(',') {
            Some("[]") => Value::Parts(Vec::new()),
            Some(text) => Value::Text(text.trim_matches('"').to_owned()),
            None if rest.ends_with('(') => parse(lines).remove(0).1,
            None => Value::Parts(parse(lines)),
        };
        parts.push((name.to_owned(), value));
    }
    parts
}

fn text<'a>(parts: &'a [(String, Value)], field: &str) -> Option<&'a str> {
    parts.iter().find_map(|(name, value)| match value {
        Value::Text(text) if name == field && !["", "None"].contains(&&**text) => Some(&**text),
        _ => None,
    })
}

fn flatten(parent: &str, parts: &[(String, Value)], fields: &mut Fields) {
    let failed = text(parts, "error_code").is_some_and(|code| code != "NONE (0)");
    for (position, (field, value)) in parts.iter().enumerate() {
        let name = match value {
            _ if !field.is_empty() => Some(&**field),
            // Synonyms come in order of precedence.
            Value::Parts(item) if !parent.ends_with("synonyms/") => {
                NAMES.iter().find_map(|it| text(item, it))
            }
            _ => None,
        };
        let mut path = format!("{parent}{}", name.map_or(position.to_string(), str::to_owned));
        while fields.contains_key(&path) {
            path.push('+');
        }
        match value {
            Value::Text(text) => _ = fields.insert(path, normal(field, text, failed)),
            Value::Parts(inner) => {
                fields.insert(path.clone(), "present".to_owned());
                flatten(&format!("{path}/"), inner, fields);
            }
        }
    }
}

fn normal(field: &str, value: &str, failed: bool) -> String {
    match (field, value) {
        // Each explains an error in its own words, and "NONE" is Kafka's wording for success.
        ("error_message", _) if failed => "wording",
        ("error_message", "" | "None" | "NONE") => "no message",
        ("batch_index_error_message" | "documentation", _) if value != "None" => "wording",
        ("producer_id", "0") => "positive",
        _ if OWN.contains(&field) && value.parse::<i64>().is_ok_and(|number| number > 0) => "positive",
        _ => value,
    }
    .to_owned()
}
