//! The operator and the example cluster, installed as a user would.

use std::sync::LazyLock;

use anyhow::{Context, Result};

use crate::namespace::Namespace;
use crate::shell::{run, variable};

/// Holds the operator and the cluster. The script `tests/kubernetes` knows this name too.
pub const NAMESPACE: &str = "klamm-test";
/// Holds the pods that kill brokers, which the `restricted` level would refuse.
const TOOLS_NAMESPACE: &str = "klamm-test-tools";
pub const BOOTSTRAP: &str = "main-bootstrap.klamm-test.svc:9092";
pub static HOME: LazyLock<Namespace> = LazyLock::new(|| Namespace { name: NAMESPACE.into() });
pub const EXAMPLE: &str = "deploy/examples/cluster.yaml";

/// Removes what it installed when dropped, but for the custom resource definition.
pub struct Installation {
    pub passed: bool,
}

impl Installation {
    pub fn new() -> Result<Installation> {
        let image = variable("KLAMM_TEST_IMAGE")?;
        let (repository, tag) = image.rsplit_once(':').context("KLAMM_TEST_IMAGE needs a tag")?;
        Namespace::create(NAMESPACE, "restricted")?;
        Namespace::create(TOOLS_NAMESPACE, "privileged")?;
        let installation = Installation { passed: false };
        run(&format!(
            "helm install klamm charts/klamm-operator --namespace {NAMESPACE} --wait --timeout 3m \
             --take-ownership --force-conflicts \
             --set image.repository={repository} --set image.tag={tag}"
        ))?;
        Ok(installation)
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        if !self.passed {
            HOME.show();
        }
        let outcomes = [
            // The operator must outlive any finalizer.
            HOME.kubectl("delete klamm --all"),
            run(&format!("helm uninstall klamm --namespace {NAMESPACE}")),
            run(&format!("kubectl delete namespace {NAMESPACE} {TOOLS_NAMESPACE} --wait=false")),
        ];
        outcomes.into_iter().filter_map(Result::err).for_each(|error| eprintln!("{error:#}"));
    }
}

/// With SIGKILL. Then removes the pod, so that it comes back at another address.
pub fn kill_broker(ordinal: i64) -> Result<()> {
    let pod = format!("pod/main-kafka-{ordinal}");
    HOME.kill(&pod, &Namespace { name: TOOLS_NAMESPACE.into() })?;
    HOME.kubectl(&format!("delete {pod}")).map(drop)
}
