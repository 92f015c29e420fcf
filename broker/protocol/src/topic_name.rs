//! Kafka's rules for the names of topics. They also make a name safe to use in a path.

pub const MAX_TOPIC_NAME_LENGTH: usize = 249;
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTopicName {
    #[error("a topic name cannot be empty")]
    Empty,
    #[error("a topic name cannot be \".\" or \"..\"")]
    Dots,
    #[error("a topic name has at most {MAX_TOPIC_NAME_LENGTH} characters, and this one has {0}")]
    TooLong(usize),
    #[error("a topic name holds only ASCII letters, digits, '.', '_' and '-', and this one has {0:?}")]
    Character(char),
}

pub fn check_topic_name(name: &str) -> Result<(), InvalidTopicName> {
    if let Some(other) = name.chars().find(|c| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '_' | '-')) {
        return Err(InvalidTopicName::Character(other));
    }
    match name {
        "" => Err(InvalidTopicName::Empty),
        "." | ".." => Err(InvalidTopicName::Dots),
        _ if name.len() > MAX_TOPIC_NAME_LENGTH => Err(InvalidTopicName::TooLong(name.len())),
        _ => Ok(()),
    }
}

/// Whether only brokers write to this topic.
pub fn is_internal_topic(name: &str) -> bool {
    matches!(name, OFFSETS_TOPIC | TRANSACTIONS_TOPIC)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_kafkas_rules() {
        for (name, want) in [
            ("Orders.v2_eu-1", Ok(())),
            ("...", Ok(())),
            (&"x".repeat(249), Ok(())),
            (&"x".repeat(250), Err(InvalidTopicName::TooLong(250))),
            ("", Err(InvalidTopicName::Empty)),
            (".", Err(InvalidTopicName::Dots)),
            ("..", Err(InvalidTopicName::Dots)),
            ("../etc", Err(InvalidTopicName::Character('/'))),
            ("orders ", Err(InvalidTopicName::Character(' '))),
            ("bücher", Err(InvalidTopicName::Character('ü'))),
        ] {
            assert_eq!(check_topic_name(name), want, "{name:?}");
        }
    }
}
