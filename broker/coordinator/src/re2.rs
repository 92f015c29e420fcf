//! Regular expressions as Kafka reads them: in RE2's syntax, and matched against a whole name.

use regex::bytes::{Regex, RegexBuilder};

pub(crate) struct Dialect {
    /// Without it, classes compile to far less.
    unicode: bool,
    max_bytes: usize,
    max_compiled_bytes: usize,
}

/// For the states that a search builds as it goes.
const MAX_CACHE_BYTES: usize = 1 << 20;

impl Dialect {
    pub const TOPIC_NAMES: Dialect =
        Dialect { unicode: false, max_bytes: 8 << 10, max_compiled_bytes: 256 << 10 };
    pub const TRANSACTIONAL_IDS: Dialect =
        Dialect { unicode: true, max_bytes: 4 << 10, max_compiled_bytes: 1 << 20 };

    /// The error is one line for the client to show.
    pub fn compile(&self, pattern: &str) -> Result<Regex, String> {
        if pattern.len() > self.max_bytes {
            return Err(format!("A regular expression has at most {} bytes.", self.max_bytes));
        }
        let build = |text: &str| {
            let mut builder = RegexBuilder::new(text);
            builder.unicode(self.unicode).size_limit(self.max_compiled_bytes).dfa_size_limit(MAX_CACHE_BYTES);
            builder.build().map_err(|error| {
                let error = error.to_string();
                // The lines before the last repeat the pattern.
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("The regular expression is not valid: {cause}")
            })
        };
        let pattern = translate(pattern);
        // On its own first, or `a)|(b` would pass.
        build(&pattern).and_then(|_| build(&format!("^(?:{pattern})$")))
    }
}

/// Rewrites what RE2 reads and the `regex` crate refuses: `\Q…\E`, which Java's `Pattern.quote` makes,
/// and the hyphen in `[\w-.]`.
fn translate(pattern: &str) -> String {
    let (mut plain, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match (character == '\\').then(|| rest.next()).flatten() {
            Some('Q') => {
                let (literal, after) = rest.as_str().split_once("\\E").unwrap_or((rest.as_str(), ""));
                plain.push_str(&regex::escape(literal));
                rest = after.chars();
            }
            Some(class @ ('w' | 'W' | 'd' | 'D' | 's' | 'S')) if rest.as_str().starts_with('-') => {
                plain.extend(['\\', class, '\\']);
            }
            escaped => plain.extend([character].into_iter().chain(escaped)),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIALECTS: [Dialect; 2] = [Dialect::TOPIC_NAMES, Dialect::TRANSACTIONAL_IDS];

    #[test]
    fn a_pattern_must_match_the_whole_name() {
        for (pattern, name, matches) in [
            ("ord.*", "orders", true),
            ("ord", "orders", false),
            ("a|orders", "a.orders", false),
            ("(^ord.*)|(^ref.*)", "refunds", true),
            (r"(?i)ORDERS-\d+", "orders-12", true),
            (r"\Qeu.orders\E-[[:digit:]]", "eu.orders-1", true),
            (r"\Qeu.orders", "eu_orders", false),
            (r"a\\Q", "a", false),
            (r"[\w-.]+", "eu.new-orders", true),
            (r"[\d-z]+", "1-a", false),
            (r"\d-+\d", "1--2", true),
        ] {
            for dialect in DIALECTS {
                assert_eq!(dialect.compile(pattern).unwrap().is_match(name.as_bytes()), matches, "{pattern}");
            }
        }
    }

    #[test]
    fn topic_names_are_ascii_and_transactional_ids_any_text() {
        assert!(Dialect::TOPIC_NAMES.compile(r"[^.]+\.\w{1,200}").unwrap().is_match(b"eu.orders"));
        assert!(Dialect::TRANSACTIONAL_IDS.compile("caf.").unwrap().is_match("café".as_bytes()));
    }

    #[test]
    fn what_is_malformed_or_costly_is_refused_in_one_short_line() {
        for dialect in DIALECTS {
            let (long, deep) = ("a".repeat(dialect.max_bytes + 1), "(".repeat(2000) + &")".repeat(2000));
            let huge = "((a{1000}){1000}){1000}";
            for pattern in ["[", "*", "a)|(b", r"(a)\1", "(?=a)", "a\\", huge, &long, &deep] {
                let reason = dialect.compile(pattern).unwrap_err();
                assert!(reason.len() < 200 && !reason.contains('\n'), "{reason}");
            }
        }
    }
}
