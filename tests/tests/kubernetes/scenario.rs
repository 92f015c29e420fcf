//! A test with namespaces and an operator of its own, so that any number can share one Kubernetes cluster.

use std::ops::Deref;
use std::sync::{OnceLock, RwLock};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use crate::load;
use crate::namespace::Namespace;
use crate::shell::{eventually, run, variable};

pub const OPERATOR: &str = "--selector app.kubernetes.io/name=klamm-operator";

/// Held for writing by a test that acts on nodes or on all namespaces.
pub static TURN: RwLock<()> = RwLock::new(());

/// Stands for the namespace of its cluster.
pub struct Scenario {
    home: Namespace,
    /// A second namespace that the operator watches.
    pub tenant: Namespace,
    /// The operator's own.
    pub operator: Namespace,
}

impl Deref for Scenario {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.home
    }
}

/// Installs the chart, runs `body`, shows the state of things if that fails, and removes everything.
pub fn scenario(name: &str, body: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    let _shared = TURN.read();
    play(name, body)
}

/// A [`scenario`] that no other runs beside.
pub fn scenario_alone(name: &str, body: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    let _alone = TURN.write();
    play(name, body)
}

/// Installs the resource definitions, once.
pub fn define() -> Result<()> {
    static DEFINITIONS: OnceLock<Result<String>> = OnceLock::new();
    let defined = DEFINITIONS.get_or_init(|| {
        run("kubectl apply --server-side --force-conflicts --filename crds")?;
        eventually("the definitions", || run("kubectl wait --for=condition=Established --filename crds"))
    });
    defined.as_ref().map(drop).map_err(|error| anyhow!("{error:#}"))
}

fn play(name: &str, body: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    define()?;
    let name = format!("klamm-{name}-{}", std::process::id());
    let scenario = Scenario {
        home: Namespace::create(&name, "restricted")?,
        tenant: Namespace::create(&format!("{name}-tenant"), "restricted")?,
        operator: Namespace::create(&format!("{name}-operator"), "privileged")?,
    };
    scenario.helm(&image()?, "").and_then(|()| body(&scenario)).inspect_err(|_| {
        [&scenario.home, &scenario.tenant, &scenario.operator].into_iter().for_each(Namespace::show);
    })
}

pub fn image() -> Result<String> {
    variable("KLAMM_TEST_IMAGE")
}

/// The same image under another name, which to the operator and to a StatefulSet is another image.
pub fn next_image() -> Result<String> {
    Ok(format!("docker.io/library/{}", image()?))
}

/// Three brokers and the load's topic. `fields` is merged into that spec, where null removes a field.
pub fn cluster(fields: Value) -> Value {
    let mut spec = json!({
        "replicas": 3,
        "storage": {"size": "1Gi"},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "config": {"offsets.topic.num.partitions": 3, "group.initial.rebalance.delay.ms": 0},
        "rollout": {"minReadySeconds": 1},
        "topics": [{"name": load::TOPIC, "partitions": load::PARTITIONS}],
    });
    merge(&mut spec, fields);
    json!({"apiVersion": "klamm.io/v1alpha1", "kind": "KafkaCluster", "metadata": {"name": "main"}, "spec": spec})
}

fn merge(into: &mut Value, patch: Value) {
    match (into, patch) {
        (Value::Object(into), Value::Object(patch)) => {
            for (key, value) in patch {
                match value {
                    Value::Null => drop(into.remove(&key)),
                    value => merge(into.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (into, patch) => *into = patch,
    }
}

impl Scenario {
    /// Applies [`cluster`], and waits until it is ready.
    pub fn start(&self, fields: Value) -> Result<()> {
        self.apply(&cluster(fields))?;
        self.await_condition("Ready", "Serving").map(drop)
    }

    /// Installs or upgrades the operator. `flags` are Helm's, such as `--set replicas=2`.
    pub fn helm(&self, image: &str, flags: &str) -> Result<()> {
        let (repository, tag) = image.rsplit_once(':').context("the image needs a tag")?;
        let Scenario { home, tenant, operator } = self;
        run(&format!(
            "helm upgrade --install {0} charts/klamm-operator --namespace {1} --wait --timeout 3m \
             --set crds.install=false --set watchNamespaces={{{0},{2}}} \
             --set image.repository={repository} --set image.tag={tag} {flags}",
            home.name, operator.name, tenant.name
        ))
        .map(drop)
    }

    /// With SIGKILL. The kubelet starts it again.
    pub fn kill_operator(&self) -> Result<()> {
        let pods = self.operator.kubectl(&format!("get pods {OPERATOR} --output name"))?;
        pods.lines().try_for_each(|pod| self.operator.kill(pod, &self.operator))
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        let Scenario { home, tenant, operator } = self;
        // The operator must outlive any finalizer.
        let outcomes = [
            home.kubectl("delete klamm --all"),
            tenant.kubectl("delete klamm --all"),
            run(&format!("helm uninstall {} --namespace {} --ignore-not-found", home.name, operator.name)),
            run(&format!(
                "kubectl delete namespace {} {} {} --ignore-not-found --wait=false",
                home.name, tenant.name, operator.name
            )),
        ];
        outcomes.into_iter().filter_map(Result::err).for_each(|error| eprintln!("{error:#}"));
    }
}
