//! What a setting is, and how its text becomes a value.

use std::fmt;
use std::time::Duration;

use crate::live::per_address;
use crate::{InvalidSetting, Secret, Warning};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    pub default: Option<&'static str>,
    pub effect: Effect,
    /// Whether it may change without a restart.
    pub live: bool,
    /// Whether `listener.name.NAME.` may come before its name.
    pub per_listener: bool,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Acts,
    /// Checked and stored for a feature that is still to be built.
    NotYet,
    /// Tunes something that only Kafka has.
    None,
}

/// A type with the values that it allows. Bounds are inclusive.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Boolean,
    Short(i16, i16),
    Int(i32, i32),
    Long(i64, i64),
    Double(f64, f64),
    Text,
    OneOf(&'static [&'static str]),
    Class,
    List,
    ListOf(&'static [&'static str]),
    GzipLevel,
    /// `*`, or a list of `PARTITION:BROKER`.
    Replicas,
    /// A list of `IP_ADDRESS:COUNT`.
    AddressLimits,
    Secret,
}

/// A setting's type, numbered as in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum ValueType {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Class = 8,
    Password = 9,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Boolean(bool),
    Integer(i64),
    Double(f64),
    Text(String),
    List(Vec<String>),
    Secret(Secret),
}

impl Setting {
    pub fn parse(&self, text: &str) -> Result<Value, InvalidSetting> {
        let refusal = || InvalidSetting::value(self, text, format!("expected {}", self.kind));
        self.kind.parse(text.trim()).ok_or_else(refusal)
    }

    /// What to tell someone who sets this.
    pub fn warning(&self) -> Option<Warning> {
        match self.effect {
            Effect::Acts => None,
            Effect::NotYet => Some(Warning::NotYet { key: self.name }),
            Effect::None => Some(Warning::NoEffect { key: self.name }),
        }
    }

    /// Neither a properties file nor a variable has quotes, or comments after a value.
    pub fn warning_about(&self, text: &str) -> Option<Warning> {
        let is_quoted = ['"', '\''].into_iter().any(|quote| text.starts_with(quote) && text.ends_with(quote));
        let has_comment = text.contains(" #") || text.contains("\t#");
        let what = is_quoted.then_some("pair of quotation marks").or(has_comment.then_some("# comment"));
        self.warning().or(what.map(|what| Warning::Literal { key: self.name, what }))
    }

    pub fn default_value(&self) -> Option<Value> {
        self.kind.parse(self.default?)
    }

    /// How many milliseconds one of this setting's units lasts. Kafka's names end in their unit.
    pub fn milliseconds_per_unit(&self) -> i64 {
        match self.name.rsplit('.').next() {
            Some("hours") => 3_600_000,
            Some("minutes") => 60_000,
            Some("seconds") => 1000,
            _ => 1,
        }
    }
}

impl Kind {
    fn parse(self, text: &str) -> Option<Value> {
        let integer =
            |allowed: &dyn Fn(i64) -> bool| text.parse().ok().filter(|&n| allowed(n)).map(Value::Integer);
        let between = |min: i64, max: i64| integer(&|number| (min..=max).contains(&number));
        let list = |allowed: &dyn Fn(&str) -> bool| {
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            items.clone().all(allowed).then(|| Value::List(items.map(str::to_owned).collect()))
        };
        match self {
            Kind::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Boolean),
            Kind::Short(min, max) => between(min.into(), max.into()),
            Kind::Int(min, max) => between(min.into(), max.into()),
            Kind::Long(min, max) => between(min, max),
            Kind::GzipLevel => integer(&|level| matches!(level, -1 | 1..=9)),
            Kind::Double(min, max) => {
                text.parse().ok().filter(|n| (min..=max).contains(n)).map(Value::Double)
            }
            Kind::Text | Kind::Class => Some(Value::Text(text.to_owned())),
            Kind::Secret => Some(Value::Secret(Secret::new(text))),
            Kind::AddressLimits => list(&|item| per_address::parse_override(item).is_some()),
            Kind::OneOf(choices) => choices.contains(&text).then(|| Value::Text(text.to_owned())),
            Kind::List => list(&|_| true),
            Kind::ListOf(choices) => list(&|item| choices.contains(&item)),
            Kind::Replicas => list(&|item| {
                let is_id = |id: &str| id.parse::<u32>().is_ok();
                text == "*" || item.split_once(':').is_some_and(|(left, right)| is_id(left) && is_id(right))
            }),
        }
    }

    pub fn value_type(self) -> ValueType {
        match self {
            Kind::Boolean => ValueType::Boolean,
            Kind::Short(..) => ValueType::Short,
            Kind::Int(..) | Kind::GzipLevel => ValueType::Int,
            Kind::Long(..) => ValueType::Long,
            Kind::Double(..) => ValueType::Double,
            Kind::Text | Kind::OneOf(_) | Kind::AddressLimits => ValueType::String,
            Kind::Class => ValueType::Class,
            Kind::List | Kind::ListOf(_) | Kind::Replicas => ValueType::List,
            Kind::Secret => ValueType::Password,
        }
    }
}

/// Reads well after "expected".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Kind::Boolean => f.write_str("true or false"),
            Kind::Int(i32::MIN, i32::MAX) => f.write_str("a 32-bit integer"),
            Kind::Int(min, i32::MAX) => write!(f, "a 32-bit integer of at least {min}"),
            Kind::Long(i64::MIN, i64::MAX) => f.write_str("an integer"),
            Kind::Long(min, i64::MAX) => write!(f, "an integer of at least {min}"),
            Kind::Short(min, max) => write!(f, "an integer from {min} to {max}"),
            Kind::Int(min, max) => write!(f, "an integer from {min} to {max}"),
            Kind::Long(min, max) => write!(f, "an integer from {min} to {max}"),
            Kind::GzipLevel => f.write_str("-1, or an integer from 1 to 9"),
            Kind::Double(f64::MIN, f64::MAX) => f.write_str("a number"),
            Kind::Double(min, max) => write!(f, "a number from {min} to {max}"),
            Kind::Text | Kind::Secret => f.write_str("text"),
            Kind::Class => f.write_str("a class name"),
            Kind::OneOf([only]) => f.write_str(only),
            Kind::OneOf(choices) => write!(f, "one of: {}", choices.join(", ")),
            Kind::List => f.write_str("a list"),
            Kind::ListOf(choices) => write!(f, "a list of: {}", choices.join(", ")),
            Kind::AddressLimits => f.write_str("a list of IP_ADDRESS:COUNT"),
            Kind::Replicas => f.write_str("* or a list of PARTITION:BROKER"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Boolean(flag) => flag.fmt(f),
            Value::Integer(number) => number.fmt(f),
            // As Java prints it: 1.0 and 1.5E300.
            Value::Double(number) => f.write_str(&format!("{number:?}").to_ascii_uppercase()),
            Value::Text(text) => text.fmt(f),
            Value::List(items) => items.join(",").fmt(f),
            Value::Secret(secret) => write!(f, "{secret:?}"),
        }
    }
}

/// A checked value as the type that its reader wants. An unset one reads as zero, false or empty.
pub(crate) struct Reading {
    pub value: Option<Value>,
    pub milliseconds_per_unit: i64,
}

impl Reading {
    pub fn flag(self) -> bool {
        self.value == Some(Value::Boolean(true))
    }

    /// Also zero where it does not fit, which the table's bounds rule out.
    pub fn number<T: TryFrom<i64> + Default>(self) -> T {
        match self.value {
            Some(Value::Integer(number)) => T::try_from(number).unwrap_or_default(),
            _ => T::default(),
        }
    }

    pub fn duration(self) -> Duration {
        let scale = self.milliseconds_per_unit;
        Duration::from_millis(self.number::<i64>().saturating_mul(scale).max(0).unsigned_abs())
    }

    pub fn fraction(self) -> f64 {
        match self.value {
            Some(Value::Double(fraction)) => fraction,
            _ => 0.0,
        }
    }

    pub fn text(self) -> Option<String> {
        self.value.map(|value| value.to_string())
    }

    pub fn secret(self) -> Option<Secret> {
        match self.value {
            Some(Value::Secret(secret)) => Some(secret),
            _ => None,
        }
    }

    pub fn list(self) -> Vec<String> {
        match self.value {
            Some(Value::List(items)) => items,
            _ => Vec::new(),
        }
    }
}
