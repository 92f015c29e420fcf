use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A number, boolean or string. No Kubernetes schema admits just those three, so the API server
/// lets anything through and [`Scalar::text`] checks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scalar(Value);

impl Scalar {
    /// The value as a properties file would have it, or what is wrong with it.
    pub fn text(&self) -> Result<String, &'static str> {
        match &self.0 {
            Value::String(text) => Ok(text.trim().to_owned()),
            Value::Bool(flag) => Ok(flag.to_string()),
            // Helm turns every number into a float; Rust prints whole ones with no point or exponent.
            Value::Number(number) => Ok(match number.as_f64() {
                Some(float) if number.is_f64() => float.to_string(),
                _ => number.to_string(),
            }),
            Value::Null => Err("has no value"),
            Value::Array(_) => Err("is a list; write one string, with commas between the items"),
            Value::Object(_) => Err("is a map; write each setting's whole name, with dots, as one key"),
        }
    }
}

/// Each key with its value's text, or what is wrong with the first that has none.
pub fn texts(values: &BTreeMap<String, Scalar>) -> Result<BTreeMap<String, String>, String> {
    let text = |(key, value): (&String, &Scalar)| match value.text() {
        Ok(text) => Ok((key.trim().to_owned(), text)),
        Err(problem) => Err(format!("{key:?} {problem}")),
    };
    values.iter().map(text).collect()
}

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_means_the_same_however_it_is_typed() {
        for (json, want) in [
            ("604800000", "604800000"),
            ("6.048e8", "604800000"),
            ("\"604800000\"", "604800000"),
            ("9223372036854775807", "9223372036854775807"),
            ("-1", "-1"),
            ("0.5", "0.5"),
            ("true", "true"),
            ("\"compact\\n\"", "compact"),
        ] {
            assert_eq!(serde_json::from_str::<Scalar>(json).unwrap().text().as_deref(), Ok(want), "{json}");
        }
    }
}
