//! Asking a cluster about its consumer groups.

use anyhow::{Context, Result};
use klamm_protocol::messages::consumer_group_describe::{self, ConsumerGroupDescribeRequest};
use klamm_protocol::messages::describe_groups::{DescribeGroupsRequest, DescribedGroup};
use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::{NodeId, Offset};

use super::{Cluster, Node};
use crate::raw::{Partition, only, succeeded};

impl Cluster {
    /// Waits until a live broker coordinates the group, and has loaded it.
    #[track_caller]
    pub fn coordinator(&self, group: &str) -> NodeId {
        self.eventually("the group has a coordinator", || {
            self.describe_group(group)?;
            Ok(self.find_coordinator(group)?.id)
        })
    }

    fn find_coordinator(&self, group: &str) -> Result<&Node> {
        let request = FindCoordinatorRequest { key: group.to_owned(), ..Default::default() };
        let found = self.connect().call(3, &request)?;
        succeeded(found.error_code)?;
        self.live_brokers().find(|node| node.id == found.node_id).context("the coordinator is down")
    }

    pub fn describe_group(&self, group: &str) -> Result<DescribedGroup> {
        let request = DescribeGroupsRequest { groups: vec![group.to_owned()], ..Default::default() };
        let described = only(self.find_coordinator(group)?.try_connect()?.call(5, &request)?.groups)?;
        succeeded(described.error_code)?;
        Ok(described)
    }

    /// For a group of the consumer protocol.
    pub fn describe_consumers(&self, group: &str) -> Result<consumer_group_describe::DescribedGroup> {
        let request =
            ConsumerGroupDescribeRequest { group_ids: vec![group.to_owned()], ..Default::default() };
        let described = only(self.find_coordinator(group)?.try_connect()?.call(1, &request)?.groups)?;
        succeeded(described.error_code)?;
        Ok(described)
    }

    /// The first answer that a coordinator gives without an error.
    #[track_caller]
    pub fn committed(&self, group: &str, partition: &Partition) -> Offset {
        self.eventually("the coordinator tells the committed offset", || {
            self.find_coordinator(group)?.try_connect()?.committed(group, partition)
        })
    }

    /// For a group without members.
    #[track_caller]
    pub fn commit(&self, group: &str, partition: &Partition, offset: i64) {
        self.eventually("the offset is committed", || {
            self.node(self.coordinator(group)).try_connect()?.commit(group, partition, offset)
        });
    }
}
