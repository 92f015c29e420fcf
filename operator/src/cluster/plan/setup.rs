//! What the controller is told: each broker's zone, the live settings, and the cluster's size.

use klamm_rpc::admin::plan_request::Change;
use klamm_rpc::admin::{ClusterState, ConfigureRequest, Nothing, PlanRequest, SetZoneRequest};

use super::settings::{Checked, sized_defaults};
use super::step::Action;
use super::{Plan, Situation, Wait};
use crate::admin::Order;
use crate::conditions::Finding;
use crate::events::Note;
use crate::resource::{KafkaCluster, OperationKind};

/// Why no replica should be placed yet. A topic that is placed too early misses a broker or a zone for good.
pub fn placement_hold(cluster: &KafkaCluster, state: &ClusterState) -> Option<String> {
    let configured_for = state.shape.as_ref()?.brokers;
    unplaced_broker(state, cluster.spec.replicas).or_else(|| {
        let replicas = cluster.spec.replicas;
        (configured_for < replicas).then(|| format!("the cluster is not yet set up for {replicas} brokers"))
    })
}

/// The first of the brokers that has not joined, or whose zone the controller does not know.
pub fn unplaced_broker(state: &ClusterState, replicas: i32) -> Option<String> {
    (0..replicas).find_map(|id| match state.brokers.iter().find(|broker| broker.id == id) {
        None => Some(format!("broker {id} has not joined yet")),
        Some(broker) => broker.zone.is_none().then(|| format!("the zone of broker {id} is not known yet")),
    })
}

pub fn report_zones(it: &Situation, plan: &mut Plan) {
    let Some((report, _)) = it.shape() else { return };
    for broker in &report.cluster.brokers {
        let node = broker.id;
        if let Some(zone) = it.observed.zones.get(&node).filter(|zone| broker.zone.as_ref() != Some(*zone)) {
            let place = if zone.is_empty() { "no zone".into() } else { format!("zone {zone}") };
            let order = Order::SetZone(SetZoneRequest { node, zone: zone.clone() });
            plan.tell(order, "Placed", format!("broker {node} is in {place}"));
        }
    }
}

/// Returns whether the controller already has the settings that it should.
pub fn configure(it: &Situation, checked: &Checked, plan: &mut Plan) -> bool {
    let Some((report, shape)) = it.shape() else {
        if it.report().is_some() {
            let message = "the active controller is too old to be scaled or configured; set a newer image";
            plan.blockers.push(Finding::new("ImageTooOld", message));
        }
        return false;
    };
    let wanted = it.spec.replicas;
    let is_draining = |id: i32| report.moves.draining.contains_key(&id);
    // Defaults for brokers that are not there yet would make every new topic fail.
    let has_that_size = unplaced_broker(&report.cluster, wanted).is_none()
        && (shape.brokers..wanted).all(|id| it.is_active(id) && (shape.brokers == 0 || it.is_advertised(id)))
        && (0..plan.replicas).all(|id| it.broker(id).is_none() || is_draining(id) == (id >= wanted));
    let brokers = if has_that_size { wanted } else { shape.brokers };
    let mut settings = sized_defaults(if brokers == 0 { plan.replicas } else { brokers });
    settings.extend(checked.live.clone());

    if brokers < wanted && brokers > 0 {
        let cause = (brokers..wanted).find_map(|id| it.trouble(id));
        let cause = cause.or_else(|| unplaced_broker(&report.cluster, wanted));
        let cause = cause.unwrap_or_else(|| "the new brokers are not all up".into());
        plan.wait(OperationKind::Scaling, Wait::Pods, format!("growing to {wanted} brokers: {cause}"));
    }
    let differing = settings.iter().filter(|(key, value)| shape.settings.get(*key) != Some(value));
    let dropped = shape.managed.iter().filter(|key| !settings.contains_key(*key));
    let changed: Vec<_> = differing.map(|(key, _)| key).chain(dropped).cloned().collect();
    if changed.is_empty() && brokers == shape.brokers && shape.managed.iter().eq(settings.keys()) {
        return true;
    }

    let mut message = format!("set up for {} broker(s)", if brokers == 0 { plan.replicas } else { brokers });
    let mut orders = Vec::new();
    // The rebalance goes first: once the controller has the new size, nothing says that one is due.
    if (1..brokers).contains(&shape.brokers) && it.spec.rebalance.on_scale_up {
        orders.push(moves(it, Some(Change::Rebalance(Nothing {}))));
        message += "; spreading replicas over the new ones";
    }
    if !changed.is_empty() {
        message += &format!("; changing {} with no restart", changed.join(", "));
    }
    orders.push(Order::Configure(ConfigureRequest { settings, brokers }));
    plan.take(Action::Tell(orders), Note::normal("Configured", message));
    false
}

pub fn moves(it: &Situation, change: Option<Change>) -> Order {
    Order::Plan(PlanRequest { change, max_moves: None, bytes_per_second: Some(it.spec.throttle()) })
}
