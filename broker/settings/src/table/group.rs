//! The consumer protocol's settings: a node's, and those that one group may have instead.

use super::{entries, int, setting};
use crate::setting::Kind::{ListOf, Text};
use crate::setting::Setting;

entries! { Setting:
    SESSION = setting("group.consumer.session.timeout.ms", int(1),
        "A member of a consumer group that is silent for this long is removed.").or("45000");
    MIN_SESSION = setting("group.consumer.min.session.timeout.ms", int(1),
        "The shortest session that may be set.").or("45000");
    MAX_SESSION = setting("group.consumer.max.session.timeout.ms", int(1),
        "The longest session that may be set.").or("60000");
    HEARTBEAT = setting("group.consumer.heartbeat.interval.ms", int(1),
        "How often members of a consumer group report, which is also how soon they learn of a change.").or("5000");
    MIN_HEARTBEAT = setting("group.consumer.min.heartbeat.interval.ms", int(1),
        "The shortest heartbeat interval that may be set.").or("5000");
    MAX_HEARTBEAT = setting("group.consumer.max.heartbeat.interval.ms", int(1),
        "The longest heartbeat interval that may be set.").or("15000");
    ASSIGNMENT = setting("group.consumer.assignment.interval.ms", int(0),
        "The least time between two assignments of a consumer group.").or("1000").live();
    MIN_ASSIGNMENT = setting("group.consumer.min.assignment.interval.ms", int(0),
        "The shortest assignment interval that may be set.").or("0");
    MAX_ASSIGNMENT = setting("group.consumer.max.assignment.interval.ms", int(0),
        "The longest assignment interval that may be set.").or("15000");
    MAX_SIZE = setting("group.consumer.max.size", int(1), "The most members in a consumer group.").or("2147483647");
    ASSIGNORS = setting("group.consumer.assignors", ListOf(&["uniform", "range", UNIFORM_CLASS, RANGE_CLASS]),
        "The assignors that members may ask for. The first is the default.").or("uniform,range");
    MIGRATION = setting("group.consumer.migration.policy", Text,
        "Which way a group with members may change protocol: `upgrade`, `downgrade`, `bidirectional` or `disabled`.")
        .or("bidirectional");
}

const UNIFORM_CLASS: &str = "org.apache.kafka.coordinator.group.assignor.UniformAssignor";
pub(crate) const RANGE_CLASS: &str = "org.apache.kafka.coordinator.group.assignor.RangeAssignor";

/// A node's setting that a group may override, within the node's bounds.
pub(crate) struct GroupSetting {
    pub own: Setting,
    pub node: Setting,
    pub min: Setting,
    pub max: Setting,
}

const fn of_group(name: &'static str, node: Setting, min: Setting, max: Setting) -> GroupSetting {
    GroupSetting { own: Setting { name, ..node }.live(), node, min, max }
}

pub(crate) const OF_GROUP: [GroupSetting; 3] = [
    of_group("consumer.session.timeout.ms", SESSION, MIN_SESSION, MAX_SESSION),
    of_group("consumer.heartbeat.interval.ms", HEARTBEAT, MIN_HEARTBEAT, MAX_HEARTBEAT),
    of_group("consumer.assignment.interval.ms", ASSIGNMENT, MIN_ASSIGNMENT, MAX_ASSIGNMENT),
];
