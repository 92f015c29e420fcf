//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name.

use regex::Regex;

use crate::TlsError;

pub(crate) struct Rules(Vec<Rule>);

enum Rule {
    Keep,
    Rewrite { pattern: Regex, replacement: String, case: fn(&str) -> String },
}

impl Rules {
    pub fn parse(text: &str) -> Result<Rules, TlsError> {
        let refuse = |problem| TlsError::Setting { key: "ssl.principal.mapping.rules", problem };
        let (mut rules, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let malformed =
                || refuse(format!("has {rest:?} where DEFAULT or RULE:pattern/replacement/ belongs"));
            let after = if let Some(after) = rest.strip_prefix("DEFAULT") {
                rules.push(Rule::Keep);
                after
            } else {
                let (pattern, after) =
                    rest.strip_prefix("RULE:").and_then(up_to_slash).ok_or_else(malformed)?;
                let (replacement, after) = up_to_slash(after).ok_or_else(malformed)?;
                let (case, after): (fn(&str) -> String, _) = match after.split_at_checked(1) {
                    Some(("L", after)) => (str::to_lowercase, after),
                    Some(("U", after)) => (str::to_uppercase, after),
                    _ => (str::to_owned, after),
                };
                let pattern = Regex::new(&format!("^(?:{pattern})$")).map_err(|error| {
                    refuse(format!("has the unusable pattern {pattern:?}: {:?}", error.to_string()))
                })?;
                rules.push(Rule::Rewrite { pattern, replacement: from_java(replacement), case });
                after
            };
            let after = after.trim_start();
            rest = after
                .strip_prefix(',')
                .or(after.is_empty().then_some(""))
                .ok_or_else(malformed)?
                .trim_start();
        }
        Ok(Rules(if rules.is_empty() { vec![Rule::Keep] } else { rules }))
    }

    /// By the first rule that matches the whole subject.
    pub fn user_of(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|rule| match rule {
            Rule::Keep => Some(subject.to_owned()),
            Rule::Rewrite { pattern, replacement, case } => {
                let mut name = String::new();
                pattern.captures(subject)?.expand(replacement, &mut name);
                Some(case(&name))
            }
        })
    }
}

/// Splits at the first slash that no backslash escapes.
fn up_to_slash(text: &str) -> Option<(&str, &str)> {
    let mut escaped = false;
    text.split_once(|character| {
        let ends = character == '/' && !escaped;
        escaped = character == '\\' && !escaped;
        ends
    })
}

/// In Java `$1x` is a group and a letter, and a backslash escapes.
fn from_java(replacement: &str) -> String {
    let (mut ours, mut characters) = (String::new(), replacement.chars().peekable());
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('\\', Some('$')) => ours.extend(characters.next().into_iter().chain(['$'])),
            ('\\', _) => ours.extend(characters.next()),
            ('$', Some('0'..='9')) => {
                ours.extend(['$', '{'].into_iter().chain(characters.next()).chain(['}']))
            }
            _ => ours.push(character),
        }
    }
    ours
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_names_the_user() {
        let rules = r"RULE:^CN=(.*?),OU=Apps.*$/$1/L, RULE:CN=(\w+),OU=(\w+)/$1_at\/$2\$/U ,DEFAULT";
        for (rules, subject, user) in [
            (rules, "CN=Shop,OU=Apps,O=Example", Some("shop")),
            (rules, "CN=ann,OU=ops", Some("ANN_AT/OPS$")),
            (rules, "CN=ann,OU=ops,C=DE", Some("CN=ann,OU=ops,C=DE")),
            ("RULE:CN=(a)/$1/", "CN=ab", None),
            ("", "CN=a", Some("CN=a")),
        ] {
            assert_eq!(Rules::parse(rules).unwrap().user_of(subject).as_deref(), user, "{subject}");
        }
    }

    #[test]
    fn a_malformed_rule_is_refused_by_the_settings_name() {
        for rules in ["default", "RULE:a/b", "RULE:a/b/X", "RULE:(/b/", "DEFAULT DEFAULT", "RULE:a/b/é"] {
            let message = Rules::parse(rules).err().expect(rules).to_string();
            assert!(message.starts_with("ssl.principal.mapping.rules has "), "{message}");
        }
    }
}
