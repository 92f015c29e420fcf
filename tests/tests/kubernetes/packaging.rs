//! The charts, the plain manifests and Argo CD's health check. These need helm, kubectl and lua5.1, and no cluster.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{expect_refusal, pipe, run};

const TEMPLATE: &str = "helm template main --kube-version 1.34.0 --values -";

fn objects(yaml: &str) -> Result<Vec<Value>> {
    let text = pipe(yaml, "kubectl patch --local --type merge --patch {} --output json --filename -")?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
}

fn render(chart: &str, values: Value) -> Result<Vec<Value>> {
    objects(&pipe(&values.to_string(), &format!("{TEMPLATE} charts/{chart}"))?)
}

#[test]
#[ignore = "needs helm; run tests/kubernetes"]
fn the_plain_manifests_are_the_chart_with_its_defaults() -> Result<()> {
    ensure!(
        run("cat deploy/operator.yaml")? == run("deploy/generate operator")?,
        "stale; run deploy/generate"
    );
    let names = |objects: Vec<Value>| {
        let name = |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]);
        std::collections::BTreeSet::from_iter(objects.iter().filter(|it| it["kind"] != "Namespace").map(name))
    };
    let chart = run("helm template klamm charts/klamm-operator --kube-version 1.34.0")?;
    assert_eq!(names(objects(&run("kubectl kustomize deploy")?)?), names(objects(&chart)?));
    Ok(())
}

#[test]
#[ignore = "needs helm; run tests/kubernetes"]
fn the_charts_refuse_what_they_do_not_know() -> Result<()> {
    for (chart, values, named) in [
        ("klamm-operator", json!({"watchNamespace": ["a"]}), "watchNamespace"),
        ("klamm-operator", json!({"watchNamespaces": "a,b"}), "watchNamespaces"),
        ("klamm-operator", json!({"watchNamespaces": ["a,b"]}), "watchNamespaces"),
        ("klamm-cluster", json!({"replica": 3}), "replica"),
        ("klamm-cluster", json!({"controllers": 2}), "controllers"),
        ("klamm-cluster", json!({"topics": [{"name": "a", "partitions": 1, "replicas": 3}]}), "replicas"),
        ("klamm-cluster", json!({"config": {"log": {"retention.ms": 1}}}), "config"),
    ] {
        expect_refusal(render(chart, values).map(|_| String::new()), named)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs helm; run tests/kubernetes"]
fn the_cluster_chart_has_every_field_of_the_spec_and_passes_it_on() -> Result<()> {
    let keys =
        |object: &Value| Vec::from_iter(object.as_object().into_iter().flat_map(|it| it.keys().cloned()));
    let definition = objects(&run("cat crds/kafkaclusters.yaml")?)?.remove(0);
    let fields = keys(
        &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"],
    );
    let schema: Value = serde_json::from_str(&run("cat charts/klamm-cluster/values.schema.json")?)?;
    let missing: Vec<_> = fields.iter().filter(|field| schema["properties"].get(field).is_none()).collect();
    ensure!(fields.len() > 10 && missing.is_empty(), "the chart lacks {missing:?} of {fields:?}");

    let spec = |values| Ok::<_, anyhow::Error>(render("klamm-cluster", values)?.remove(0)["spec"].take());
    assert_eq!(spec(json!({}))?, json!({"replicas": 3, "storage": {"size": "10Gi"}}));
    assert_eq!(spec(json!({"image": {"tag": 20260101}}))?["image"], "klamm:20260101");
    let config =
        json!({"retention.ms": 604800000000_i64, "preallocate": false, "cleanup.policy": "a: b\n- c"});
    let topics = json!([{"name": "1.0", "partitions": 1, "config": config}]);
    assert_eq!(spec(json!({"topics": topics}))?["topics"], topics);
    Ok(())
}

#[test]
#[ignore = "needs lua5.1; run tests/kubernetes"]
fn argo_cd_reads_each_state_correctly() -> Result<()> {
    let data = objects(&run("cat deploy/argocd/argocd-cm.yaml")?)?.remove(0)["data"].take();
    for definition in objects(&run("kubectl kustomize crds")?)? {
        let kind = definition["spec"]["names"]["kind"].as_str().context("no kind")?;
        let script = data[format!("resource.customizations.health.klamm.io_{kind}")].as_str();
        let script = script.with_context(|| format!("no health check for {kind}"))?;
        let state = |seen: i64, holding: &[&str], reason: &str| {
            let conditions = ["Ready", "Reconciling", "Stalled", "Paused"].map(|kind| {
                let status = if holding.contains(&kind) { "True" } else { "False" };
                format!(
                    "{{type = '{kind}', status = '{status}', reason = '{reason}', message = 'of {kind}'}}"
                )
            });
            format!("{{observedGeneration = {seen}, conditions = {{{}}}}}", conditions.join(", "))
        };
        let unseen = "Progressing: the operator has not seen this spec yet";
        for (status, want) in [
            ("nil".to_owned(), unseen),
            ("{observedGeneration = -1}".to_owned(), unseen),
            (state(1, &["Ready"], "Serving"), unseen),
            (state(1, &["Stalled"], "Conflict"), unseen),
            (state(2, &["Reconciling"], "Rolling"), "Progressing: of Ready"),
            (state(2, &["Ready"], "Serving"), "Healthy: of Ready"),
            (state(2, &["Stalled"], "Conflict"), "Degraded: of Ready"),
            (state(2, &[], "NoController"), "Degraded: of Ready"),
            (state(2, &["Ready", "Paused"], "Serving"), "Suspended: of Ready"),
            (state(2, &[], "Paused"), "Suspended: of Ready"),
        ] {
            // Argo CD gives a script next to none of Lua's libraries.
            let program = format!(
                "local check = function()\n{script}\nend\n\
                 setfenv(check, {{ipairs = ipairs, obj = {{metadata = {{generation = 2}}, status = {status}}}}})\n\
                 local health = check()\n\
                 io.write(health.status, ': ', health.message)"
            );
            assert_eq!(pipe(&program, "lua5.1 -")?, want, "{kind} with {status}");
        }
    }
    Ok(())
}
