//! Turns a properties file, environment variables and overrides into one set of keys and values.

use std::collections::BTreeMap;

use encoding_rs::{UTF_8, WINDOWS_1252};
use java_properties::PropertiesIter;

use crate::{SettingsError, Warning, fixed, table};

/// Where a node's settings come from. Overrides beat the environment, which beats the file.
/// Not `Debug`: any of it may be a secret.
#[derive(Clone, Default)]
pub struct Sources {
    /// The bytes of a `server.properties`.
    pub file: Vec<u8>,
    /// All of the process's variables. `KAFKA_NODE_ID` sets `node.id`, and so on.
    pub environment: Vec<(String, String)>,
    pub overrides: Vec<(String, String)>,
    /// What an empty advertised host stands for.
    pub host_name: String,
}

impl Sources {
    pub(crate) fn merge(
        &self,
        warnings: &mut Vec<Warning>,
    ) -> Result<BTreeMap<String, String>, SettingsError> {
        let mut pairs = read_properties(&self.file)?;
        for (variable, value) in &self.environment {
            let Some(key) = key_of(variable) else { continue };
            if table::broker_setting(&key).is_some() || fixed::is_alarming(&key) {
                pairs.insert(key, value.clone());
            } else if let Some(meant) = table::suggest_broker_setting(key.trim_start_matches("cfg.")) {
                // Anything further from a setting is meant for a script or a JVM, as KAFKA_OPTS is.
                warnings.push(Warning::Unknown { key: variable.clone(), suggestion: Some(meant) });
            }
        }
        pairs.extend(self.overrides.iter().map(|(key, value)| (key.trim().to_owned(), value.clone())));
        Ok(pairs)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.environment.iter().find(|(variable, _)| variable == name)?.1.trim();
        (!value.is_empty()).then_some(value)
    }
}

pub(crate) fn read_properties(file: &[u8]) -> Result<BTreeMap<String, String>, SettingsError> {
    // A byte-order mark overrules the guess.
    let guess = if str::from_utf8(file).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, ..) = guess.decode(file);
    let mut tidy: String = text.replace("\r\n", "\n").split(['\r', '\n']).map(tidy_line).collect();
    // A backslash on the last line needs a line to continue on.
    tidy.push('\n');

    let mut pairs = BTreeMap::new();
    PropertiesIter::new_with_encoding(tidy.as_bytes(), UTF_8)
        .read_into(|key, value| drop(pairs.insert(key, value)))
        .map_err(|error| SettingsError::MalformedFile { line: error.line_number().unwrap_or(1) })?;
    // Each line of a private key would pass for an unknown setting, and be logged as one.
    let is_tail = |text: &String| text.contains("-----END") && !text.contains("-----BEGIN");
    if pairs.iter().any(|(key, value)| is_tail(key) || is_tail(value)) {
        return Err(SettingsError::BrokenPem);
    }
    Ok(pairs)
}

fn tidy_line(line: &str) -> String {
    // Unseen spaces after a backslash would keep it from continuing its line. Files that were joined
    // have a byte-order mark in the middle.
    let line = line.trim_start_matches('\u{feff}').trim();
    // The parser looks for escapes even in comments, and would trip over C:\users.
    if line.starts_with(['#', '!']) { line.replace('\\', "") + "\n" } else { format!("{line}\n") }
}

/// One underscore stands for a dot, two for an underscore and three for a dash.
fn key_of(variable: &str) -> Option<String> {
    let name = variable.strip_prefix("KAFKA_")?.to_ascii_lowercase();
    let key = name.replace('_', ".").replace("...", "-").replace("..", "_");
    // Kubernetes adds these for every Service whose name starts with "kafka".
    let is_service_link = key.ends_with("service.host") || key.split('.').any(|word| word == "port");
    (!is_service_link).then_some(key)
}
