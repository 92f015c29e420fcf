//! Logs on standard error, for people or as JSON.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub const HELP: &str = "\
Environment:
  KLAMM_LOG         What to log, such as `debug` or `info,openraft=debug` [default: info]
  KLAMM_LOG_FORMAT  `text` or `json` [default: text]";

pub fn start() -> Result<()> {
    let variable = |name| std::env::var(name).unwrap_or_default().trim().to_owned();
    let logs = tracing_subscriber::registry().with(filter(&variable("KLAMM_LOG"))?);
    // A failed write would be reported on standard error, and that panics if it is closed.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    match variable("KLAMM_LOG_FORMAT").to_ascii_lowercase().as_str() {
        "" | "text" => {
            let colour = io::stderr().is_terminal() && variable("NO_COLOR").is_empty();
            logs.with(lines.with_ansi(colour).with_target(false)).init();
        }
        "json" => logs.with(lines.json().flatten_event(true).with_span_list(false)).init(),
        other => bail!("KLAMM_LOG_FORMAT is {other:?}, but must be text or json"),
    }
    Ok(())
}

/// A bare level is Klamm's own. Libraries say more than warnings only when they are named.
fn filter(directives: &str) -> Result<Targets> {
    let directives: Vec<_> = directives.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
    let asked = match directives.join(",").as_str() {
        "" => Targets::new(),
        text => text.parse().with_context(|| format!("KLAMM_LOG is {text:?}"))?,
    };
    let own = asked.default_level().unwrap_or(LevelFilter::INFO);
    let usual = Targets::new().with_default(own.min(LevelFilter::WARN)).with_target("klamm", own);
    // openraft reports each failed call to a peer as an error; the quorum says it once.
    Ok(usual.with_target("openraft", LevelFilter::OFF).with_targets(asked))
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn libraries_are_quiet_unless_they_are_named() {
        for (directives, target, level, logged) in [
            ("", "klamm_server::network", Level::INFO, true),
            ("", "klamm_server", Level::DEBUG, false),
            ("", "openraft::replication", Level::ERROR, false),
            ("debug", "klamm_log", Level::DEBUG, true),
            ("debug", "h2", Level::INFO, false),
            ("warn, openraft=debug", "openraft::core", Level::DEBUG, true),
            ("warn, openraft=debug", "klamm", Level::INFO, false),
        ] {
            assert_eq!(
                filter(directives).unwrap().would_enable(target, &level),
                logged,
                "{directives} {target}"
            );
        }
    }
}
