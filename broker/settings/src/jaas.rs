//! The one-line JAAS entry in which Kafka's files keep passwords.

use std::collections::BTreeMap;

use klamm_security::Password;

const PLAIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";
const SCRAM_MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";

/// The `user_NAME` options of a PLAIN module. An error says what is wrong, and quotes nothing.
pub(crate) fn plain_users(entry: &str) -> Result<BTreeMap<String, Password>, &'static str> {
    let (module, options) = options(entry)?;
    let users = options.iter().filter(|_| module == PLAIN_MODULE);
    Ok(users
        .filter_map(|(key, value)| Some((key.strip_prefix("user_")?.to_owned(), value.as_str().into())))
        .collect())
}

/// An entry's module, and its options.
pub(crate) fn options(entry: &str) -> Result<(String, BTreeMap<String, String>), &'static str> {
    let mut rest = entry;
    let module = word(&mut rest)?;
    if module != PLAIN_MODULE && module != SCRAM_MODULE {
        return Err("it must begin with the full name of Kafka's PlainLoginModule or ScramLoginModule");
    }
    if !["required", "requisite", "sufficient", "optional"].contains(&&*word(&mut rest)?.to_ascii_lowercase())
    {
        return Err("the word required must follow the module's name");
    }
    let mut options = BTreeMap::new();
    while !matches!(rest.trim(), ";" | "") {
        let key = word(&mut rest)?;
        rest = rest.trim_start().strip_prefix('=').ok_or("each option must be KEY=\"VALUE\"")?;
        options.insert(key, word(&mut rest)?);
    }
    // Without it, the lines that were meant to follow have probably been lost.
    if rest.trim().is_empty() {
        return Err("it must end with a semicolon, and each line before its last with a backslash");
    }
    Ok((module, options))
}

/// Takes a quoted text or a bare word off the front.
fn word(rest: &mut &str) -> Result<String, &'static str> {
    let text = rest.trim_start();
    let mut characters = text.chars();
    let Some(quote @ ('"' | '\'')) = characters.next() else {
        let end = text.find(|c: char| c.is_whitespace() || "=;".contains(c)).unwrap_or(text.len());
        *rest = &text[end..];
        return if end == 0 {
            Err("it must be one MODULE required KEY=\"VALUE\"...;")
        } else {
            Ok(text[..end].into())
        };
    };
    let mut word = String::new();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character == quote => {
                *rest = characters.as_str();
                return Ok(word);
            }
            _ => word.push(character),
        }
    }
    Err("a quotation mark is not closed")
}
