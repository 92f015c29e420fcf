//! A cooperative client of the classic protocol, which reads `orders`.

use std::collections::BTreeSet;

use bytes::{Buf, BufMut, Bytes};
use klamm_protocol::PartitionId;
use klamm_protocol::messages::join_group::JoinGroupResponse;
use klamm_protocol::messages::sync_group::Assignment;

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Doing {
    Joining,
    Waiting(Ticket),
    Reading,
}

pub struct Veteran {
    pub who: Who,
    pub reading: BTreeSet<PartitionId>,
    doing: Doing,
}

/// A list of one topic with its partitions.
fn put(bytes: &mut Vec<u8>, partitions: &[i32]) {
    bytes.put_slice(b"\0\0\0\x01\0\x06orders");
    bytes.put_i32(partitions.len() as i32);
    partitions.iter().for_each(|index| bytes.put_i32(*index));
}

fn get(mut list: &[u8]) -> Vec<i32> {
    if list.get_i32() == 0 {
        return Vec::new();
    }
    list.advance(b"\0\x06orders".len());
    (0..list.get_i32()).map(|_| list.get_i32()).collect()
}

pub fn assignment_of(partitions: &[i32], user_data: &[u8]) -> Bytes {
    let mut bytes = vec![0, 1];
    put(&mut bytes, partitions);
    bytes.put_i32(user_data.len() as i32);
    bytes.put_slice(user_data);
    bytes.into()
}

impl Veteran {
    pub fn new(who: Who) -> Veteran {
        Veteran { who, reading: BTreeSet::new(), doing: Doing::Joining }
    }

    pub fn is_reading(&self) -> bool {
        self.doing == Doing::Reading
    }

    pub fn lose_connection(&mut self) {
        if !self.is_reading() {
            self.doing = Doing::Joining;
        }
    }

    /// Sends its next request, unless it waits for an answer.
    pub fn act(&mut self, rig: &mut Rig) {
        self.listen(rig);
        match self.doing {
            Doing::Joining => {
                let mut metadata = [&[0, 1], &subscription("orders")[2..]].concat();
                put(&mut metadata, &Vec::from_iter(self.reading.iter().map(|it| it.index.0)));
                let mut request = self.who.join();
                request.protocols[0].metadata = metadata.into();
                self.doing = Doing::Waiting(rig.join_at(9, request));
            }
            Doing::Reading => self.on_error(rig.heartbeat(&self.who)),
            Doing::Waiting(_) => {}
        }
        self.listen(rig);
    }

    pub fn listen(&mut self, rig: &mut Rig) {
        let Doing::Waiting(ticket) = self.doing else { return };
        if rig.is_waiting(ticket) {
            return;
        }
        self.doing = Doing::Joining;
        match rig.reply(ticket) {
            Ok(Reply::Joined(joined)) if joined.member_id.is_empty() => self.on_error(joined.error_code),
            Ok(Reply::Joined(joined)) => {
                self.who = self.who.told(&joined);
                if !joined.error_code.is_error() {
                    let mut request = self.who.sync(&[]);
                    request.assignments = assign(&joined, rig.topics.by_name("orders").unwrap().partitions);
                    self.doing = Doing::Waiting(rig.send(Command::Sync(request)));
                }
            }
            Ok(reply) => {
                let topic = rig.topics.by_name("orders").unwrap().id;
                let told = get(&assignment(reply)[2..]).into_iter();
                let told = told.map(|index| PartitionId { topic, index: PartitionIndex(index) }).collect();
                if std::mem::replace(&mut self.reading, told).is_subset(&self.reading) {
                    self.doing = Doing::Reading;
                }
            }
            Err(error) => self.on_error(error),
        }
    }

    fn on_error(&mut self, error: E) {
        if error == E::UNKNOWN_MEMBER_ID {
            self.who.id.clear();
        }
        if [E::UNKNOWN_MEMBER_ID, E::ILLEGAL_GENERATION].contains(&error) {
            self.reading.clear();
        }
        if error.is_error() {
            self.doing = Doing::Joining;
        }
    }
}

/// Everybody keeps what it has, and the rest goes round.
fn assign(joined: &JoinGroupResponse, partitions: usize) -> Vec<Assignment> {
    let owned = |metadata: &Bytes| get(&metadata[subscription("orders").len()..]);
    let mut shares: Vec<_> = joined.members.iter().map(|member| owned(&member.metadata)).collect();
    for index in 0..partitions as i32 {
        if !shares.iter().any(|share| share.contains(&index)) {
            shares.iter_mut().min_by_key(|share| share.len()).into_iter().for_each(|share| share.push(index));
        }
    }
    let members = joined.members.iter().map(|member| member.member_id.clone());
    members
        .zip(shares)
        .map(|(member_id, it)| Assignment { member_id, assignment: assignment_of(&it, b"") })
        .collect()
}
