//! `kubectl` in one namespace, whose cluster is called `main`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{eventually, pipe, run, variable};

pub const BROKERS: &str = "--selector klamm.io/cluster=main";

pub struct Namespace {
    pub name: String,
}

/// As a client sees it.
#[derive(Debug)]
pub struct Partition {
    pub leader: i64,
    pub replicas: Vec<i64>,
    pub in_sync: Vec<i64>,
}

impl Namespace {
    /// Fails if it exists, so the suite only ever deletes its own. `level` is its Pod Security level.
    pub fn create(name: &str, level: &str) -> Result<Namespace> {
        let metadata = json!({"name": name, "labels": {"pod-security.kubernetes.io/enforce": level}});
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        pipe(&manifest.to_string(), "kubectl create --filename -")?;
        Ok(Namespace { name: name.into() })
    }

    pub fn kubectl(&self, arguments: &str) -> Result<String> {
        self.pipe("", arguments)
    }

    pub fn pipe(&self, input: &str, arguments: &str) -> Result<String> {
        pipe(input, &format!("kubectl --namespace {} {arguments}", self.name))
    }

    pub fn get(&self, object: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.kubectl(&format!("get {object} --output json"))?)?)
    }

    pub fn list(&self, kind: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(kind)?["items"].take())?)
    }

    pub fn apply(&self, manifest: &Value) -> Result<()> {
        self.pipe(&manifest.to_string(), "apply --server-side --force-conflicts --filename -").map(drop)
    }

    /// Merges `spec` into an object's, where null removes a field.
    pub fn patch_object(&self, object: &str, spec: Value, flags: &str) -> Result<String> {
        let arguments = format!("patch {object} --type merge --patch-file /dev/stdin {flags}");
        self.pipe(&json!({"spec": spec}).to_string(), &arguments)
    }

    pub fn patch(&self, spec: Value) -> Result<()> {
        self.patch_object("kafkacluster/main", spec, "").map(drop)
    }

    pub fn status(&self) -> Result<Value> {
        Ok(self.get("kafkacluster/main")?["status"].take())
    }

    /// Waits until an object's condition has this reason for the current spec, and returns its message.
    pub fn await_reason(&self, object: &str, kind: &str, reason: &str) -> Result<String> {
        eventually(&format!("{object} to be {kind} with reason {reason}"), || {
            // A watch costs far less than polling.
            let path = format!(r#"{{.status.conditions[?(@.type=="{kind}")].reason}}"#);
            drop(self.kubectl(&format!("wait {object} --for=jsonpath={path}={reason} --timeout=20s")));
            let object = self.get(object)?;
            let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
            let condition =
                conditions.find(|condition| condition["type"] == kind).context("no conditions yet")?;
            let is_current = condition["observedGeneration"] == object["metadata"]["generation"];
            ensure!(is_current && condition["reason"] == reason, "it is {condition}");
            Ok(condition["message"].as_str().unwrap_or_default().to_owned())
        })
    }

    pub fn await_condition(&self, kind: &str, reason: &str) -> Result<String> {
        self.await_reason("kafkacluster/main", kind, reason)
    }

    pub fn await_message(&self, kind: &str, reason: &str, text: &str) -> Result<()> {
        eventually(&format!("a message with {text:?}"), || {
            let message = self.await_condition(kind, reason)?;
            ensure!(message.contains(text), "it is {message:?}");
            Ok(())
        })
    }

    /// Waits for the pods first: just after a kill, the cluster's status may not have noticed it yet.
    pub fn await_healthy(&self) -> Result<()> {
        eventually("every pod to be ready", || {
            let replicas = self.get("kafkacluster/main")?["spec"]["replicas"].as_u64().unwrap_or_default();
            let pods: String = (0..replicas).map(|ordinal| format!(" pod/main-kafka-{ordinal}")).collect();
            self.kubectl(&format!("wait --for=condition=Ready --timeout=10s{pods}"))
        })?;
        self.await_condition("Ready", "Serving")?;
        self.await_condition("Degraded", "InSync").map(drop)
    }

    pub fn bootstrap(&self) -> String {
        format!("main-bootstrap.{}.svc:9092", self.name)
    }

    /// Each broker pod's UID and number of restarts, by name. Equal before and after, no broker has restarted.
    pub fn lives(&self) -> Result<BTreeMap<String, String>> {
        let life = |pod: Value| {
            let restarts = &pod["status"]["containerStatuses"][0]["restartCount"];
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            (name.to_owned(), format!("{} {restarts}", pod["metadata"]["uid"]))
        };
        Ok(self.list(&format!("pods {BROKERS}"))?.into_iter().map(life).collect())
    }

    /// The messages of the operator's Events with this reason, oldest first.
    pub fn events(&self, reason: &str) -> Result<Vec<String>> {
        let mut events = self.list(&format!("events --field-selector reason={reason}"))?;
        events.retain(|event| event["reportingComponent"] == "klamm.io/operator");
        events.sort_by_key(|event| event["eventTime"].to_string());
        Ok(events.iter().map(|event| event["message"].as_str().unwrap_or_default().to_owned()).collect())
    }

    pub fn await_event(&self, reason: &str) -> Result<String> {
        eventually(&format!("an Event {reason}"), || self.events(reason)?.pop().context("there is none"))
    }

    /// DNS and the Service's rules follow readiness a moment later.
    pub fn partitions(&self, topic: &str) -> Result<Vec<Partition>> {
        let line = format!("kcat -L -J -b {} -t {topic}", self.bootstrap());
        let metadata: Value = serde_json::from_str(&eventually("the bootstrap Service", || run(&line))?)?;
        let ids =
            |list: &Value| list.as_array().into_iter().flatten().filter_map(|it| it["id"].as_i64()).collect();
        let partition = |it: &Value| Partition {
            leader: it["leader"].as_i64().unwrap_or(-1),
            replicas: ids(&it["replicas"]),
            in_sync: ids(&it["isrs"]),
        };
        let partitions = metadata["topics"][0]["partitions"].as_array().filter(|all| !all.is_empty());
        Ok(partitions.with_context(|| format!("there is no topic {topic}"))?.iter().map(partition).collect())
    }

    /// Sends SIGKILL to a pod's container, from its node: even a forced delete begins with SIGTERM.
    /// `tools` must admit a privileged pod.
    pub fn kill(&self, pod: &str, tools: &Namespace) -> Result<()> {
        let (node, container) = eventually("the container to run", || {
            let pod = self.get(pod)?;
            let status = &pod["status"]["containerStatuses"][0];
            ensure!(status["state"]["running"].is_object(), "{status}");
            Ok((pod["spec"]["nodeName"].clone(), status["containerID"].clone()))
        })?;
        let (_, id) =
            container.as_str().and_then(|id| id.split_once("://")).context("the pod has no container")?;
        let script = format!("kill -KILL $(grep -ls {id} /proc/[0-9]*/cgroup | cut -d/ -f3)");
        let killer = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"generateName": "kill-"},
            "spec": {
                "nodeName": node,
                "hostPID": true,
                "restartPolicy": "Never",
                "containers": [{"name": "kill", "image": variable("KLAMM_TEST_BUSYBOX")?, "command": ["sh", "-c", script]}],
            },
        });
        tools.pipe(&killer.to_string(), "create --filename -")?;
        eventually("the container to die of SIGKILL", || {
            let status = self.get(pod)?["status"]["containerStatuses"][0].take();
            let exits = [&status["state"]["terminated"], &status["lastState"]["terminated"]];
            ensure!(
                exits.iter().any(|exit| exit["containerID"] == container && exit["exitCode"] == 137),
                "{status}"
            );
            Ok(())
        })
    }

    /// For a test that has failed.
    pub fn show(&self) {
        for arguments in [
            "get klamm --output yaml",
            "get pods,pvc,pdb --output wide",
            "events --for kafkacluster/main",
            "logs --selector app.kubernetes.io/name=klamm-operator --tail 40",
            "logs --selector klamm.io/cluster --prefix --tail 40",
        ] {
            eprintln!("{}", self.kubectl(arguments).unwrap_or_else(|error| error.to_string()));
        }
    }
}
