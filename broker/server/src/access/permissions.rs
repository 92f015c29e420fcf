//! One client before the ACLs of one moment.

use std::sync::Arc;

use klamm_coordinator::group::Visible;
use klamm_metadata::Image;
use klamm_protocol::{ErrorCode, TopicId};
use klamm_security::{CLUSTER_NAME, MAX_NAME_BYTES, Operation, ResourceKind, Subject};
use tracing::info;

use crate::api::Context;

pub struct Permissions<'a> {
    pub(super) cx: &'a Context<'a>,
    pub(super) image: Arc<Image>,
}

fn is_bound(cx: &Context<'_>) -> bool {
    let settings = &cx.broker.settings.access;
    settings.enforces_acls
        && !cx.client.is_broker
        && !settings.super_users.contains(cx.client.principal.as_str())
}

/// Tells which topics the client may describe at the time of each call. `None` stands for all.
pub fn topic_filter(cx: &Context<'_>) -> Option<Visible> {
    if !is_bound(cx) {
        return None;
    }
    // The broker's groups keep the filter.
    let broker = Arc::downgrade(cx.broker);
    let (principal, address) = (cx.client.principal.clone(), cx.client.address.ip());
    Some(Arc::new(move |topic| {
        broker.upgrade().is_some_and(|broker| {
            let (image, open_without_acls) = (broker.image(), broker.settings.access.open_without_acls);
            let subject =
                Subject { acls: &image.access().acls, principal: &principal, address, open_without_acls };
            subject.may(Operation::Describe, ResourceKind::Topic, topic)
        })
    }))
}

impl<'a> Permissions<'a> {
    /// `None` for a client that may do anything: any without an authorizer, a super user or a broker.
    pub fn of(cx: &'a Context<'a>) -> Option<Permissions<'a>> {
        is_bound(cx).then(|| Permissions { cx, image: cx.broker.image() })
    }

    /// Whether a fetch may read the topic of this name or, if there is one, this id.
    pub fn check_fetch(&self, as_follower: bool, name: &str, id: Option<TopicId>) -> Result<(), ErrorCode> {
        if as_follower {
            return self
                .check_cluster(Operation::ClusterAction)
                .or(Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED));
        }
        self.check_topic(Operation::Read, name, id)
    }

    /// An unknown id is refused here, since the handler may work from newer metadata and find it.
    pub(super) fn check_topic(
        &self,
        operation: Operation,
        name: &str,
        id: Option<TopicId>,
    ) -> Result<(), ErrorCode> {
        let name = match id {
            Some(id) => &*self.image.topic(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?.name,
            None => name,
        };
        self.check(operation, ResourceKind::Topic, name)
    }

    pub(super) fn check_cluster(&self, operation: Operation) -> Result<(), ErrorCode> {
        self.check(operation, ResourceKind::Cluster, CLUSTER_NAME)
    }

    /// For what the client asked for by name, so a denial is logged.
    pub(super) fn check(
        &self,
        operation: Operation,
        kind: ResourceKind,
        name: &str,
    ) -> Result<(), ErrorCode> {
        if self.allows(operation, kind, name) {
            return Ok(());
        }
        let Context { broker, client, .. } = self.cx;
        if broker.access.denials.admit(broker.host.clock.now()) {
            let (principal, name) =
                (client.principal.as_str(), &name[..name.floor_char_boundary(MAX_NAME_BYTES)]);
            info!(principal, address = %client.address, ?operation, resource = ?kind, name, "denied by the ACLs");
        }
        Err(match kind {
            ResourceKind::Topic => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            ResourceKind::Group => ErrorCode::GROUP_AUTHORIZATION_FAILED,
            ResourceKind::TransactionalId => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            _ => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
        })
    }

    pub(super) fn allows(&self, operation: Operation, kind: ResourceKind, name: &str) -> bool {
        self.subject().may(operation, kind, name)
    }

    pub(super) fn allows_on_cluster(&self, operation: Operation) -> bool {
        self.allows(operation, ResourceKind::Cluster, CLUSTER_NAME)
    }

    pub(super) fn sees_topic(&self, name: &str) -> bool {
        self.allows(Operation::Describe, ResourceKind::Topic, name)
    }

    /// Handlers fill an authorized-operations field with all that applies, or leave it at the minimum.
    pub(super) fn narrow(&self, operations: &mut i32, kind: ResourceKind, name: &str) {
        if *operations == i32::MIN {
            return;
        }
        let allowed = |bit: &i8| Operation::try_from(*bit).is_ok_and(|it| self.allows(it, kind, name));
        *operations =
            (0..31).filter(|bit| *operations >> bit & 1 == 1).filter(allowed).map(|bit| 1 << bit).sum();
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        Subject {
            acls: &self.image.access().acls,
            principal: &self.cx.client.principal,
            address: self.cx.client.address.ip(),
            open_without_acls: self.cx.broker.settings.access.open_without_acls,
        }
    }
}
