//! Java's properties format, in which brokers and clients read their settings.

use std::collections::BTreeMap;

pub type Properties = BTreeMap<String, String>;

/// With everything escaped that could end a key or a line.
pub fn properties_text(properties: &Properties) -> String {
    let line = |(key, value): (&String, &String)| format!("{}={}\n", escape(key, " =:#!"), escape(value, ""));
    properties.iter().map(line).collect()
}

fn escape(text: &str, special: &str) -> String {
    let escape_one = |c: char| match c {
        _ if c == '\\' || special.contains(c) => format!("\\{c}"),
        _ if c.is_control() || (c.is_whitespace() && c != ' ') => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(escape_one).collect()
}
