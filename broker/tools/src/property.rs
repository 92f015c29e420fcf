//! `--property NAME=VALUE`, with which Kafka's console tools say what our flags say.

use crate::key_and_value;

pub const KEY_SEPARATOR: &str = "key.separator";

#[derive(Clone)]
pub enum Property {
    Flag(String, bool),
    Text(String, String),
}

/// `flags` name the properties that are true or false, and `texts` the others.
pub fn parse(argument: &str, flags: &[&str], texts: &[&str]) -> Result<Property, String> {
    let (name, value) = key_and_value(argument)?;
    if flags.contains(&&*name) {
        let flag = value.trim().to_ascii_lowercase().parse().map_err(|_| "expected true or false")?;
        Ok(Property::Flag(name, flag))
    } else if name == KEY_SEPARATOR && value.is_empty() {
        Err("the separator cannot be empty".into())
    } else if texts.contains(&&*name) {
        Ok(Property::Text(name, value))
    } else {
        Err(format!("expected one of: {}", [flags, texts].concat().join(", ")))
    }
}

pub fn is_on(properties: &[Property], wanted: &str) -> bool {
    let last = properties.iter().rfind(|it| matches!(it, Property::Flag(name, _) if name == wanted));
    matches!(last, Some(Property::Flag(_, true)))
}

pub fn text<'a>(properties: &'a [Property], wanted: &str) -> Option<&'a str> {
    properties.iter().rev().find_map(|property| match property {
        Property::Text(name, value) if name == wanted => Some(value.as_str()),
        _ => None,
    })
}
