//! Writes `docs/settings.md` from the table, and keeps it from going stale.

use std::fmt::Write;

use crate::setting::{Effect, Setting};
use crate::table::{self, node, topic};

const INTRODUCTION: &str = include_str!("reference.md");

fn page() -> Result<String, std::fmt::Error> {
    let mut page = INTRODUCTION.to_owned();
    writeln!(page, "\n## Node settings\n\nA change needs a restart, unless the row says otherwise.\n")?;
    writeln!(page, "| Setting | Default | Values | Meaning |\n| --- | --- | --- | --- |")?;
    for setting in node::ALL
        .iter()
        .chain(table::group::ALL)
        .chain(table::tls::ALL)
        .chain(table::access::ALL)
        .filter(|setting| setting.effect != Effect::None)
    {
        let live = if setting.live { " May change while running." } else { "" };
        let own = if setting.per_listener { " May be set per listener." } else { "" };
        writeln!(page, "| `{}` | {}{live}{own} |", setting.name, columns(setting))?;
    }

    writeln!(page, "\n## Topic settings\n")?;
    writeln!(
        page,
        "A topic's own value wins, then one set while running for this broker, then one set for all brokers, then\nthe node's file, then the default. `kafka-configs` changes all but the last two."
    )?;
    for (effect, heading) in [
        (Effect::Acts, ""),
        (Effect::NotYet, "\n### Stored, but not acted on yet\n"),
        (Effect::None, "\n### Accepted, with no effect\n"),
    ] {
        writeln!(page, "{heading}")?;
        writeln!(
            page,
            "| On a topic | On a node | Default | Values | Meaning |\n| --- | --- | --- | --- | --- |"
        )?;
        for topic in topic::ALL.iter().filter(|topic| topic.own.effect == effect) {
            let names: Vec<_> =
                topic.broker_settings().map(|setting| format!("`{}`", setting.name)).collect();
            let own = Setting { effect: Effect::Acts, ..topic.own };
            writeln!(page, "| `{}` | {} | {} |", own.name, names.join(", "), columns(&own))?;
        }
    }

    writeln!(page, "\n## Group settings\n")?;
    writeln!(
        page,
        "`kafka-configs --entity-type groups` sets these for one group of the consumer protocol.\n"
    )?;
    writeln!(page, "| On a group | In place of | At least | At most |\n| --- | --- | --- | --- |")?;
    for it in &table::group::OF_GROUP {
        writeln!(page, "| `{}` | `{}` | `{}` | `{}` |", it.own.name, it.node.name, it.min.name, it.max.name)?;
    }

    writeln!(page, "\n## Kafka's other settings\n")?;
    let idle = table::broker_settings().filter(|setting| setting.effect == Effect::None).count();
    writeln!(
        page,
        "Kafka's thread counts, buffer sizes and settings for features that Klamm lacks, {idle} in all, are"
    )?;
    writeln!(
        page,
        "checked and described as in Kafka. They change nothing, and each one that is set gets a warning."
    )?;
    Ok(page)
}

fn columns(setting: &Setting) -> String {
    let default = setting.default.filter(|default| !default.is_empty()).map(|default| format!("`{default}`"));
    let note = if setting.effect == Effect::NotYet { " Not acted on yet." } else { "" };
    format!("{} | {} | {}{note}", default.unwrap_or_default(), setting.kind, setting.about)
}

#[test]
fn the_reference_page_matches_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
    let page = page().unwrap();
    if std::env::var_os("KLAMM_REGENERATE").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/settings.md is stale: run KLAMM_REGENERATE=1 cargo test -p klamm-settings"
    );
}
