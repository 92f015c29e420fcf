//! A real Prometheus, and the dashboards and rules that the operator's chart ships.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Page, Port, Process, eventually, input_of};

/// Scrapes, and evaluates its rules, once a second.
pub struct Prometheus {
    _process: Process,
    port: Port,
    _folder: TempDir,
}

#[derive(Debug)]
pub struct Sample {
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Prometheus {
    /// A file below `charts/klamm-operator/files`.
    pub fn shipped(file: &str) -> String {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../charts/klamm-operator/files");
        fs::read_to_string(folder.join(file)).expect("a file of the chart")
    }

    /// Fails unless `promtool check metrics` has nothing to say of the page.
    #[track_caller]
    pub fn lint(page: &str) {
        let output = Command::new("promtool").args(["check", "metrics"]).stdin(input_of(page)).output();
        let output = output.expect("running promtool");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// `rules` holds the text of each rule file.
    pub fn start(scrape_configs: Value, rules: &[String]) -> Prometheus {
        let (folder, port) = (tempfile::tempdir().expect("a temporary folder"), Port::reserve());
        let write =
            |name: &str, text: &str| fs::write(folder.path().join(name), text).expect("writing a file");
        rules.iter().enumerate().for_each(|(number, text)| write(&format!("{number}.rules"), text));
        let global = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
        let config = json!({"global": global, "rule_files": ["*.rules"], "scrape_configs": scrape_configs});
        write("config", &config.to_string());
        let mut command = Command::new("prometheus");
        command.current_dir(folder.path()).stdin(Stdio::null());
        command.args(["--config.file=config", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={}", port.address()));
        let process = Process::start(&mut command, &folder.path().join("output"));
        process.wait_for_output("Server is ready");
        Prometheus { _process: process, port, _folder: folder }
    }

    pub fn query(&self, expression: &str) -> Result<Vec<Sample>> {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let page = Page::get(self.port.address(), &format!("/api/v1/query?query={encoded}"))?;
        ensure!(page.status == 200, "{expression} gives {page:?}");
        let answer: Value = serde_json::from_str(&page.body)?;
        let sample = |series: &Value| {
            let value = series["value"][1].as_str().context("no value")?.parse()?;
            Ok(Sample { labels: serde_json::from_value(series["metric"].clone())?, value })
        };
        list(&answer["data"]["result"]).iter().map(sample).collect()
    }

    /// The values of one label in a query's result.
    pub fn values(&self, expression: &str, label: &str) -> Result<BTreeSet<String>> {
        Ok(self.query(expression)?.into_iter().filter_map(|mut sample| sample.labels.remove(label)).collect())
    }

    /// Waits until each of a shipped dashboard's variables has a value, and each of its queries a number.
    #[track_caller]
    pub fn assert_fills(&self, dashboard: &str) {
        let dashboard: Value =
            serde_json::from_str(&Self::shipped(&format!("dashboards/{dashboard}.json"))).expect("JSON");
        let mut variables = vec![("$__rate_interval".to_owned(), "1m".to_owned())];
        let fill = |text: &Value, variables: &[(String, String)]| {
            let text = text.as_str().expect("a query").to_owned();
            variables.iter().fold(text, |text, (name, value)| text.replace(name, value))
        };
        for variable in list(&dashboard["templating"]["list"]).iter().filter(|it| it["type"] == "query") {
            let query = fill(&variable["query"], &variables);
            let arguments = query.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(')'));
            let (series, label) = arguments.and_then(|both| both.rsplit_once(", ")).expect("label_values");
            let first =
                eventually(&query, || self.values(series, label)?.pop_first().context("it has no value"));
            let chosen = variable["allValue"].as_str().map_or(first, str::to_owned);
            variables.push((format!("${}", variable["name"].as_str().expect("a name")), chosen));
        }
        let targets: Vec<_> =
            list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"])).collect();
        assert!(targets.len() > 5, "the dashboard's queries were not found");
        for query in targets.iter().map(|target| fill(&target["expr"], &variables)) {
            eventually(&format!("{query} gives a number"), || {
                let samples = self.query(&query)?;
                ensure!(samples.iter().any(|sample| sample.value.is_finite()), "it gives {samples:?}");
                Ok(())
            });
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
