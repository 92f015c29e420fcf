//! What is asked of a connection after its login: that the login still holds, and that it keeps to its quotas.
//!
//! A client that is over a quota gets its answer at once, with the time that it should pause. Its connection is
//! not read for that long, so that a client which ignores the advice is slowed just the same.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::messages::produce::ProduceRequest;
use klamm_protocol::{ApiKey, RequestFrame};
use klamm_security::Direction;

use super::meters::SharedMeter;
use super::{Login, LoginFault, Permissions, rules};
use crate::api::fetch::FetchReply;
use crate::api::produce::{self, PendingReply};
use crate::api::{Client, Context, Hangup};
use crate::broker::Broker;

#[derive(Default)]
pub struct Standing {
    /// Of the users and quotas that the rest was worked out from.
    version: u64,
    relogin: Option<Box<Login>>,
    is_metered: bool,
    /// The client id that `accounts` are for. Each request names its own.
    client_id: Option<String>,
    /// By direction.
    accounts: [Option<Account>; 2],
    has_fetched: bool,
    pause_until: Option<Instant>,
}

struct Account {
    meter: SharedMeter,
    bytes_per_second: u64,
}

impl Account {
    /// Gives the pause that is due, in milliseconds.
    fn charge(&self, broker: &Broker, bytes: usize) -> i32 {
        let (burst, now) = (broker.settings.access.quota_burst, broker.host.clock.now());
        let pause = self.meter.lock().charge(bytes, self.bytes_per_second, burst, now);
        pause.min(broker.settings.network.max_idle).as_millis().try_into().unwrap_or(i32::MAX)
    }
}

impl Standing {
    /// Comes before each request, and tells whether it is part of a new login.
    pub fn review(
        &mut self,
        broker: &Broker,
        client: &Client,
        request: &RequestFrame,
    ) -> Result<bool, Hangup> {
        let version = broker.access.version();
        if std::mem::replace(&mut self.version, version) != version {
            let image = broker.image();
            let since = client.login.and_then(|login| login.user_since);
            let stored = image.access().users.named(client.principal.name());
            if since.is_some() && since != stored.map(|user| user.since) {
                return Err(LoginFault::Revoked.into());
            }
            (self.is_metered, self.client_id) = (image.access().quotas.count() > 0, None);
        }
        let Some(login) = client.login else { return Ok(false) };
        let is_handshake = request.header.api_key == ApiKey::SASL_HANDSHAKE && request.header.api_version > 0;
        if is_handshake || self.relogin.is_some() {
            return Ok(true);
        }
        match login.expires {
            Some(expires) if expires <= broker.host.clock.now() => Err(LoginFault::Expired.into()),
            _ => Ok(false),
        }
    }

    pub async fn log_in_again(
        &mut self,
        broker: &Arc<Broker>,
        client: &mut Client,
        request: &RequestFrame,
        output: &mut BytesMut,
    ) -> Result<(), Hangup> {
        if self.relogin.get_or_insert_default().on_request(broker, client, request, output).await? {
            (self.relogin, self.version) = (None, 0);
        }
        Ok(())
    }

    /// Runs a Produce of `bytes` under the client's ACLs and quota.
    pub async fn produce(
        &mut self,
        cx: &Context<'_>,
        mut request: ProduceRequest,
        bytes: usize,
    ) -> Result<Option<PendingReply>, Hangup> {
        let denied = Permissions::of(cx).map(|may| rules::take_denied_writes(&mut request, &may));
        let throttle_time_ms = self.charge(cx, Direction::Produce, bytes);
        let mut reply = produce::handle(cx, request).await?;
        if let Some(reply) = &mut reply {
            reply.response().throttle_time_ms = throttle_time_ms;
        }
        for topic in denied.into_iter().flatten() {
            match (&mut reply, topic.partition_responses.first()) {
                (Some(reply), _) => reply.response().responses.push(topic),
                (None, Some(partition)) => return Err(Hangup::SilentWriteFailed(partition.error_code)),
                (None, None) => {}
            }
        }
        Ok(reply)
    }

    /// Fits a fetch to the client's quota. A new connection gets nothing while others have it overdrawn.
    pub fn admits_fetch(&mut self, cx: &Context<'_>, request: &mut FetchRequest) -> bool {
        let is_first = !std::mem::replace(&mut self.has_fetched, true);
        let Some(account) = self.account(cx, Direction::Fetch) else { return true };
        let window =
            account.bytes_per_second.saturating_mul(cx.broker.settings.access.quota_window.as_secs());
        request.max_bytes = request.max_bytes.min(window.try_into().unwrap_or(i32::MAX));
        !is_first || account.charge(cx.broker, 0) == 0
    }

    pub fn charge_fetch(&mut self, cx: &Context<'_>, reply: &mut FetchReply) {
        if self.is_metered {
            let bytes = reply.slices.iter().map(|slice| slice.len).sum();
            reply.response.throttle_time_ms = self.charge(cx, Direction::Fetch, bytes);
        }
    }

    /// Until when the connection must not be read.
    pub fn take_pause(&mut self) -> Option<Instant> {
        self.pause_until.take()
    }

    /// Imposes the pause that is due, and gives it in milliseconds.
    fn charge(&mut self, cx: &Context<'_>, direction: Direction, bytes: usize) -> i32 {
        let pause_ms = self.account(cx, direction).map_or(0, |account| account.charge(cx.broker, bytes));
        if let Ok(pause_ms @ 1..) = u64::try_from(pause_ms) {
            cx.broker.counters.quota_pause_ms[direction as usize].add(pause_ms);
            self.pause_until = Some(cx.broker.host.clock.now() + Duration::from_millis(pause_ms));
        }
        pause_ms
    }

    fn account(&mut self, cx: &Context<'_>, direction: Direction) -> Option<&Account> {
        if !self.is_metered || cx.client.is_broker {
            return None;
        }
        let client_id = cx.header.client_id.as_deref().unwrap_or_default();
        if self.client_id.as_deref() != Some(client_id) {
            let (image, now) = (cx.broker.image(), cx.broker.host.clock.now());
            self.accounts = Direction::BOTH.map(|direction| {
                let allowance =
                    image.access().quotas.allowance(direction, cx.client.principal.name(), client_id)?;
                let meter = cx.broker.access.meters.of(direction, allowance.shared_by, now);
                Some(Account { meter, bytes_per_second: allowance.bytes_per_second })
            });
            self.client_id = Some(client_id.to_owned());
        }
        self.accounts[direction as usize].as_ref()
    }
}
