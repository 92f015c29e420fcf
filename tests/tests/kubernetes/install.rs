//! The operator and the example cluster, installed as a user would.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{eventually, pipe, run};

/// Holds the operator and the cluster. The script `tests/kubernetes` knows this name too.
pub const NAMESPACE: &str = "klamm-test";
/// Holds the pods that kill brokers, which the `restricted` level would refuse.
const TOOLS_NAMESPACE: &str = "klamm-test-tools";
pub const BOOTSTRAP: &str = "main-bootstrap.klamm-test.svc:9092";
pub const EXAMPLE: &str = "deploy/examples/cluster.yaml";

/// Removes what it installed when dropped, but for the custom resource definition.
pub struct Installation {
    pub passed: bool,
}

impl Installation {
    pub fn new() -> Result<Installation> {
        let image = variable("KLAMM_TEST_IMAGE")?;
        let (repository, tag) = image.rsplit_once(':').context("KLAMM_TEST_IMAGE needs a tag")?;
        // These fail if the namespaces exist, so the suite only ever deletes its own.
        run(&format!("kubectl create namespace {NAMESPACE}"))?;
        run(&format!("kubectl create namespace {TOOLS_NAMESPACE}"))?;
        let installation = Installation { passed: false };
        for (namespace, level) in [(NAMESPACE, "restricted"), (TOOLS_NAMESPACE, "privileged")] {
            run(&format!("kubectl label namespace {namespace} pod-security.kubernetes.io/enforce={level}"))?;
        }
        run(&format!(
            "helm install klamm charts/klamm-operator --namespace {NAMESPACE} --wait --timeout 3m \
             --set image.repository={repository} --set image.tag={tag}"
        ))?;
        Ok(installation)
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        let show =
            |outcome: Result<String>| eprintln!("{}", outcome.unwrap_or_else(|error| error.to_string()));
        if !self.passed {
            show(kubectl("get kafkaclusters --output yaml"));
            show(kubectl("get pods,pvc --output wide"));
            show(kubectl("logs deployment/klamm-operator --tail 40"));
            show(kubectl("logs --selector klamm.io/cluster --prefix --tail 80"));
        }
        show(run(&format!("helm uninstall klamm --namespace {NAMESPACE}")));
        show(run(&format!("kubectl delete namespace {NAMESPACE} {TOOLS_NAMESPACE}")));
    }
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("{name} is not set; run this suite with tests/kubernetes"))
}

pub fn kubectl(arguments: &str) -> Result<String> {
    run(&format!("kubectl --namespace {NAMESPACE} {arguments}"))
}

pub fn get(object: &str) -> Result<Value> {
    Ok(serde_json::from_str(&kubectl(&format!("get {object} --output json"))?)?)
}

/// Merges `spec` into the example cluster's.
pub fn patch(spec: Value, flags: &str) -> Result<String> {
    let line = format!(
        "kubectl -n {NAMESPACE} patch kafkacluster main --type merge --patch-file /dev/stdin {flags}"
    );
    pipe(&json!({"spec": spec}).to_string(), &line)
}

pub fn status() -> Result<Value> {
    Ok(get("kafkacluster/main")?["status"].take())
}

/// Waits until the condition has this reason for the current spec, and returns its message.
pub fn await_condition(kind: &str, reason: &str) -> Result<String> {
    eventually(&format!("{kind} with reason {reason}"), || {
        let cluster = get("kafkacluster/main")?;
        let mut conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
        let condition =
            conditions.find(|condition| condition["type"] == kind).context("no conditions yet")?;
        let is_current = condition["observedGeneration"] == cluster["metadata"]["generation"];
        ensure!(is_current && condition["reason"] == reason, "it is {condition}");
        Ok(condition["message"].as_str().unwrap_or_default().to_owned())
    })
}

/// Waits for the pods first: just after a kill, the cluster's status may not have noticed it yet.
pub fn await_healthy() -> Result<()> {
    eventually("every pod to be ready", || {
        kubectl("wait --for=condition=Ready --timeout=10s pod/main-kafka-0 pod/main-kafka-1 pod/main-kafka-2")
    })?;
    await_condition("Ready", "Serving")?;
    await_condition("Degraded", "InSync").map(drop)
}

/// Sends SIGKILL to a broker, from its node: even a forced delete begins with SIGTERM. Then removes the
/// pod, so that it comes back at another address.
pub fn kill_broker(ordinal: i64) -> Result<()> {
    let name = format!("pod/main-kafka-{ordinal}");
    let pod = get(&name)?;
    let container = pod["status"]["containerStatuses"][0]["containerID"].clone();
    let (_, id) =
        container.as_str().and_then(|id| id.split_once("://")).context("the pod has no container")?;
    let script = format!("kill -KILL $(grep -ls {id} /proc/[0-9]*/cgroup | cut -d/ -f3)");
    let killer = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "kill-", "namespace": TOOLS_NAMESPACE},
        "spec": {
            "nodeName": pod["spec"]["nodeName"],
            "hostPID": true,
            "restartPolicy": "Never",
            "containers": [{"name": "kill", "image": variable("KLAMM_TEST_BUSYBOX")?, "command": ["sh", "-c", script]}],
        },
    });
    pipe(&killer.to_string(), "kubectl create --filename -")?;
    eventually("the broker to die of SIGKILL", || {
        let status = get(&name)?["status"]["containerStatuses"][0].take();
        let exits = [&status["state"]["terminated"], &status["lastState"]["terminated"]];
        ensure!(
            exits.iter().any(|exit| exit["containerID"] == container && exit["exitCode"] == 137),
            "{status}"
        );
        Ok(())
    })?;
    kubectl(&format!("delete {name}")).map(drop)
}
