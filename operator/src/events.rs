//! Kubernetes Events. They tell of what was done or has changed, so an idle operator writes none.

use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Resource, ResourceExt};

use crate::conditions::shorten;
use crate::context::Context;

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Note {
    pub fn normal(reason: impl Into<String>, message: impl Into<String>) -> Note {
        Note { is_warning: false, reason: reason.into(), message: message.into() }
    }

    pub fn warning(reason: impl Into<String>, message: impl Into<String>) -> Note {
        Note { is_warning: true, ..Note::normal(reason, message) }
    }
}

impl Context {
    /// Logs the note and makes an Event of it. A failure only costs the Event.
    // Not kube's recorder, which folds notes of one reason into the first and so drops their text.
    pub async fn announce<K: Resource<DynamicType = ()>>(&self, resource: &K, note: Note) {
        let (namespace, name) = (resource.namespace().unwrap_or_default(), resource.name_any());
        tracing::info!(kind = %K::kind(&()), namespace, name, reason = note.reason, detail = note.message, "event");
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{name}-")), ..Default::default() },
            regarding: Some(resource.object_ref(&())),
            type_: Some(if note.is_warning { "Warning" } else { "Normal" }.into()),
            action: Some("Reconcile".into()),
            reason: Some(note.reason),
            note: Some(shorten(&note.message)),
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_controller: Some("klamm.io/operator".into()),
            reporting_instance: Some("klamm-operator".into()),
            ..Default::default()
        };
        let events = Api::namespaced(self.client.clone(), &namespace);
        if let Err(error) = events.create(&PostParams::default(), &event).await {
            tracing::debug!(namespace, name, %error, "cannot create an Event");
        }
    }
}
