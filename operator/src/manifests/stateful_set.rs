use k8s_openapi::api::apps::v1::{
    StatefulSet, StatefulSetPersistentVolumeClaimRetentionPolicy, StatefulSetSpec, StatefulSetUpdateStrategy,
};
use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, ConfigMapVolumeSource, Container, ContainerPort, EnvVar, EnvVarSource,
    HTTPGetAction, ObjectFieldSelector, PersistentVolumeClaim, PersistentVolumeClaimSpec, PodAffinityTerm,
    PodAntiAffinity, PodSecurityContext, PodSpec, PodTemplateSpec, Probe, ResourceRequirements,
    SeccompProfile, SecurityContext, TopologySpreadConstraint, Volume, VolumeMount,
    VolumeResourceRequirements, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::ports::Ports;
use super::properties::{Properties, properties_text};
use super::{CONFIG_FILE, CONFIG_FOLDER, HTTP_PORT, Names, VOLUME_FOLDER, fingerprint};
use crate::resource::{PodTemplate, Storage, ZONE_LABEL};

pub const CONTAINER: &str = "kafka";
/// How many voters the cluster began with. It is on the claims so that it lives as long as the data.
pub const FIRST_VOTERS_ANNOTATION: &str = "klamm.io/first-voters";
/// Copied from the resource to the pods, so that a new value restarts them.
pub const RESTART_ANNOTATION: &str = "klamm.io/restart";
const SETTINGS_ANNOTATION: &str = "klamm.io/settings-hash";
/// The image's user.
const USER_ID: i64 = 65532;

/// All that a pod is made from. A change to any of it needs a restart.
pub struct Broker<'a> {
    pub image: &'a str,
    pub ports: Ports<'a>,
    pub resources: &'a ResourceRequirements,
    pub settings: &'a Properties,
    pub topology_key: &'a str,
    pub restart: Option<&'a str>,
    pub template: PodTemplate,
}

pub fn stateful_set(
    names: &Names,
    replicas: i32,
    template: PodTemplateSpec,
    claim: PersistentVolumeClaim,
) -> StatefulSet {
    let spec = StatefulSetSpec {
        replicas: Some(replicas),
        selector: names.selector(),
        service_name: Some(names.headless_service()),
        // The first pod is ready only once a quorum runs, so pods cannot start in order.
        pod_management_policy: Some("Parallel".into()),
        // A rolling update would see only readiness, not what each partition can spare.
        update_strategy: Some(StatefulSetUpdateStrategy {
            type_: Some("OnDelete".into()),
            rolling_update: None,
        }),
        persistent_volume_claim_retention_policy: Some(StatefulSetPersistentVolumeClaimRetentionPolicy {
            when_deleted: Some("Retain".into()),
            when_scaled: Some("Retain".into()),
        }),
        template,
        volume_claim_templates: Some(vec![claim]),
        ..Default::default()
    };
    StatefulSet { metadata: names.metadata(names.workload()), spec: Some(spec), status: None }
}

/// Has no owner, so that nothing collects the data along with the cluster.
pub fn claim_template(names: &Names, storage: &Storage, voters: i32) -> PersistentVolumeClaim {
    PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some("data".into()),
            labels: Some(names.labels()),
            annotations: Some([(FIRST_VOTERS_ANNOTATION.into(), voters.to_string())].into()),
            ..Default::default()
        },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            storage_class_name: storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".into(), Quantity(storage.size.clone()))].into()),
                limits: None,
            }),
            ..Default::default()
        }),
        status: None,
    }
}

pub fn pod_template(names: &Names, broker: Broker) -> PodTemplateSpec {
    let (secrets, mounts): (Vec<_>, _) = broker.ports.volumes(names).into_iter().unzip();
    let container = container(names, &broker, mounts);
    let template = broker.template;
    let mut labels = names.labels();
    labels.extend(template.labels);
    labels.extend(names.selector_labels());
    let mut annotations = template.annotations;
    annotations.insert(SETTINGS_ANNOTATION.into(), fingerprint(&properties_text(broker.settings)));
    annotations.extend(broker.restart.map(|value| (RESTART_ANNOTATION.into(), value.into())));
    let config = Volume {
        name: "config".into(),
        config_map: Some(ConfigMapVolumeSource { name: names.workload(), ..Default::default() }),
        ..Default::default()
    };
    PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: Some(labels),
            annotations: Some(annotations),
            ..Default::default()
        }),
        spec: Some(PodSpec {
            containers: vec![container],
            volumes: Some([vec![config], secrets].concat()),
            automount_service_account_token: Some(false),
            // A Service called `kafka` would inject KAFKA_PORT and the like, which read as settings.
            enable_service_links: Some(false),
            termination_grace_period_seconds: Some(120),
            security_context: Some(pod_security(template.security_context)),
            affinity: Some(spread_over_hosts(names, template.affinity.unwrap_or_default())),
            topology_spread_constraints: template
                .topology_spread_constraints
                .or_else(|| Some(vec![spread_over_zones(names, broker.topology_key)])),
            node_selector: template.node_selector,
            tolerations: template.tolerations,
            priority_class_name: template.priority_class_name,
            image_pull_secrets: template.image_pull_secrets,
            ..Default::default()
        }),
    }
}

fn container(names: &Names, broker: &Broker, secrets: Vec<VolumeMount>) -> Container {
    let overrides = broker.ports.protection_settings().into_iter();
    let overrides: Vec<_> = overrides.map(|(key, value)| format!("--override={key}={value}")).collect();
    let ports =
        broker.ports.all().map(|(name, number, _)| (name, number)).chain([("metrics", HTTP_PORT.into())]);
    let ports = ports.map(|(name, container_port)| ContainerPort {
        name: Some(name.into()),
        container_port,
        protocol: Some("TCP".into()),
        ..Default::default()
    });
    let mount = |name: &str, path: &str| VolumeMount {
        name: name.into(),
        mount_path: path.into(),
        ..Default::default()
    };
    Container {
        name: CONTAINER.into(),
        image: Some(broker.image.into()),
        image_pull_policy: Some("IfNotPresent".into()),
        command: Some(vec!["/klamm".into(), "serve".into(), format!("{CONFIG_FOLDER}/{CONFIG_FILE}")]),
        args: (!overrides.is_empty()).then_some(overrides),
        env: Some(environment(names, broker.ports)),
        ports: Some(ports.collect()),
        resources: Some(broker.resources.clone()),
        volume_mounts: Some(
            [vec![mount("data", VOLUME_FOLDER), mount("config", CONFIG_FOLDER)], secrets].concat(),
        ),
        readiness_probe: Some(probe("/readyz", 2, 3)),
        liveness_probe: Some(probe("/livez", 10, 6)),
        // Puts the reason for a refused start into the pod's status, and from there into the cluster's.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn environment(names: &Names, ports: Ports) -> Vec<EnvVar> {
    let literal = |name: String, value: String| EnvVar { name, value: Some(value), value_from: None };
    let from_pod = |name: &str, path: &str| {
        let field = ObjectFieldSelector { api_version: Some("v1".into()), field_path: path.into() };
        let source = EnvVarSource { field_ref: Some(field), ..Default::default() };
        EnvVar { name: name.into(), value: None, value_from: Some(source) }
    };
    let mut environment = vec![
        from_pod("POD_NAME", "metadata.name"),
        from_pod("KAFKA_NODE_ID", "metadata.labels['apps.kubernetes.io/pod-index']"),
        literal("KLAMM_LOG_FORMAT".into(), "json".into()),
    ];
    for (key, value) in ports.listener_settings(names, "$(POD_NAME)") {
        environment.push(literal(format!("KAFKA_{}", key.to_uppercase().replace('.', "_")), value));
    }
    environment
}

fn probe(path: &str, period_seconds: i32, failure_threshold: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::String("metrics".into()),
            ..Default::default()
        }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(5),
        failure_threshold: Some(failure_threshold),
        ..Default::default()
    }
}

fn pod_security(given: Option<PodSecurityContext>) -> PodSecurityContext {
    let mut context = given.unwrap_or(PodSecurityContext {
        run_as_user: Some(USER_ID),
        run_as_group: Some(USER_ID),
        fs_group: Some(USER_ID),
        ..Default::default()
    });
    context.run_as_non_root.get_or_insert(true);
    context
        .seccomp_profile
        .get_or_insert(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None });
    // Otherwise every start changes the owner of every segment.
    context.fs_group_change_policy.get_or_insert("OnRootMismatch".into());
    context
}

/// Not a second spread constraint: the scheduler ignores all of those on nodes that lack a zone.
fn spread_over_hosts(names: &Names, mut affinity: Affinity) -> Affinity {
    let pod_affinity_term = PodAffinityTerm {
        label_selector: Some(names.selector()),
        topology_key: "kubernetes.io/hostname".into(),
        ..Default::default()
    };
    affinity.pod_anti_affinity.get_or_insert(PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(vec![WeightedPodAffinityTerm {
            weight: 100,
            pod_affinity_term,
        }]),
        required_during_scheduling_ignored_during_execution: None,
    });
    affinity
}

fn spread_over_zones(names: &Names, key: &str) -> TopologySpreadConstraint {
    TopologySpreadConstraint {
        label_selector: Some(names.selector()),
        max_skew: 1,
        topology_key: if key.is_empty() { ZONE_LABEL } else { key }.into(),
        when_unsatisfiable: "ScheduleAnyway".into(),
        ..Default::default()
    }
}
