//! The SASL conversation of one connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use klamm_protocol::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
use klamm_protocol::{ApiKey, ErrorCode, MetadataOffset, RequestFrame};
use klamm_security::{LoginError, Mechanism, PlainClaim, Principal, ScramChallenge, ScramClaim, ScramHash};
use klamm_settings::SaslSettings;

use crate::api::{self, Client, Context, Hangup};
use crate::broker::Broker;

/// A SCRAM login keeps its first message, and a second login has no small limit on its frames.
const MAX_MESSAGE_BYTES: usize = 16 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum LoginFault {
    #[error("it sent API key {} instead of logging in; is its security.protocol right?", .0.0)]
    Unexpected(ApiKey),
    #[error("it asked for a SASL mechanism that this listener does not offer")]
    Mechanism,
    #[error("its {0} login failed: {1}")]
    Refused(Mechanism, LoginError),
    #[error("it did not log in again within connections.max.reauth.ms")]
    Expired,
    #[error("its user has been deleted")]
    Revoked,
}

/// What may end a login.
#[derive(Clone, Copy)]
pub struct LoggedIn {
    /// Tells the stored user from a later one of the same name. Users from the settings file have none.
    pub(super) user_since: Option<MetadataOffset>,
    pub(super) expires: Option<Instant>,
}

#[derive(Default)]
pub struct Login {
    /// Set by the handshake.
    mechanism: Option<Mechanism>,
    /// After a handshake of version 0, frames hold the mechanism's messages and nothing else.
    bare: bool,
    challenge: Option<(ScramChallenge, MetadataOffset)>,
}

/// The mechanism's next message, and who the client is if that was its last.
struct Step {
    reply: String,
    proven: Option<(Principal, Option<MetadataOffset>)>,
}

impl Login {
    /// Tells whether the client is now logged in. `output` is owed to the client even after an error.
    pub async fn on_frame(
        &mut self,
        broker: &Arc<Broker>,
        client: &mut Client,
        frame: Bytes,
        output: &mut BytesMut,
    ) -> Result<bool, Hangup> {
        let Some(mechanism) = self.mechanism.filter(|_| self.bare) else {
            return self.on_request(broker, client, &RequestFrame::parse(frame)?, output).await;
        };
        let (reply, done) = self.advance(broker, client, mechanism, &frame).await?;
        output.put_u32(reply.len() as u32);
        output.put(reply);
        Ok(done)
    }

    pub(super) async fn on_request(
        &mut self,
        broker: &Arc<Broker>,
        client: &mut Client,
        request: &RequestFrame,
        output: &mut BytesMut,
    ) -> Result<bool, Hangup> {
        let header = &request.header;
        match (header.api_key, self.mechanism) {
            (ApiKey::SASL_HANDSHAKE, None) => {
                let asked = Mechanism::named(&request.body::<SaslHandshakeRequest>()?.mechanism);
                let offered = settings(broker, client).map_or(&[][..], |it| &it.mechanisms);
                self.mechanism = asked.filter(|asked| offered.contains(asked));
                self.bare = header.api_version == 0;
                let error_code =
                    self.mechanism.map_or(ErrorCode::UNSUPPORTED_SASL_MECHANISM, |_| ErrorCode::NONE);
                let mechanisms = offered.iter().map(Mechanism::to_string).collect();
                Context { broker, client, header }
                    .reply(output, &SaslHandshakeResponse { error_code, mechanisms })?;
                self.mechanism.map(|_| false).ok_or(LoginFault::Mechanism.into())
            }
            (ApiKey::SASL_AUTHENTICATE, Some(mechanism)) => {
                let message = request.body::<SaslAuthenticateRequest>()?.auth_bytes;
                let outcome = self.advance(broker, client, mechanism, &message).await;
                let lifetime = settings(broker, client).and_then(|it| it.lifetime).unwrap_or_default();
                Context { broker, client, header }
                    .reply(output, &authenticate_response(&outcome, lifetime))?;
                Ok(outcome?.1)
            }
            // Out of turn, the handlers of the two SASL APIs answer that they are.
            (key @ (ApiKey::API_VERSIONS | ApiKey::SASL_HANDSHAKE | ApiKey::SASL_AUTHENTICATE), chosen) => {
                api::answer(&Context { broker, client, header }, request.clone(), output).await?;
                let in_turn = key == ApiKey::API_VERSIONS && chosen.is_none();
                if in_turn { Ok(false) } else { Err(LoginFault::Unexpected(key).into()) }
            }
            (key, _) => Err(LoginFault::Unexpected(key).into()),
        }
    }

    async fn advance(
        &mut self,
        broker: &Broker,
        client: &mut Client,
        mechanism: Mechanism,
        message: &[u8],
    ) -> Result<(Bytes, bool), LoginFault> {
        let step = match mechanism {
            _ if message.len() > MAX_MESSAGE_BYTES => Err(LoginError::Malformed),
            Mechanism::Plain => check_plain(broker, settings(broker, client), message).await,
            Mechanism::Scram(hash) => self.step_scram(broker, hash, message),
        };
        let is_another = |principal: &Principal| client.login.is_some() && client.principal != *principal;
        let step = step.and_then(|step| match &step.proven {
            Some((principal, _)) if is_another(principal) => Err(LoginError::Impersonation),
            _ => Ok(step),
        });
        let Step { reply, proven } = match step {
            Ok(step) => step,
            Err(error) => {
                tokio::time::sleep(broker.settings.access.failed_login_delay).await;
                return Err(LoginFault::Refused(mechanism, error));
            }
        };
        let Some((principal, user_since)) = proven else { return Ok((reply.into(), false)) };
        tracing::debug!(principal = principal.as_str(), address = %client.address, %mechanism, "logged in");
        let lifetime = settings(broker, client).and_then(|it| it.lifetime);
        let expires = lifetime.map(|lifetime| broker.host.clock.now() + lifetime);
        (client.principal, client.login) = (principal, Some(LoggedIn { user_since, expires }));
        Ok((reply.into(), true))
    }

    fn step_scram(&mut self, broker: &Broker, hash: ScramHash, message: &[u8]) -> Result<Step, LoginError> {
        if let Some((challenge, since)) = self.challenge.take() {
            let proven = Some((Principal::user(challenge.user()), Some(since)));
            return Ok(Step { reply: challenge.verify(message)?, proven });
        }
        let (claim, image) = (ScramClaim::parse(message)?, broker.image());
        let user = image.access().users.named(&claim.user).ok_or(LoginError::UnknownUser)?;
        let credential = user.credential(hash).ok_or(LoginError::UnknownUser)?;
        let nonce = format!("{:032x}", u128::from_ne_bytes(broker.host.random.id_bytes()));
        let challenge = claim.challenge(credential.clone(), &nonce);
        let reply = challenge.message().to_owned();
        self.challenge = Some((challenge, user.since));
        Ok(Step { reply, proven: None })
    }
}

/// A name in the settings file is checked against that alone.
async fn check_plain(
    broker: &Broker,
    settings: Option<&SaslSettings>,
    message: &[u8],
) -> Result<Step, LoginError> {
    let PlainClaim { user, password } = PlainClaim::parse(message)?;
    let (is_right, since) = match settings.and_then(|it| it.plain_users.get(&user)) {
        Some(known) => (*known == password, None),
        None => {
            let stored =
                broker.image().access().users.named(&user).cloned().ok_or(LoginError::UnknownUser)?;
            let check =
                move || (stored.credentials.iter().any(|it| it.accepts(&password)), Some(stored.since));
            broker.access.password_pool.run(check).await
        }
    };
    if !is_right {
        return Err(LoginError::WrongPassword(user));
    }
    Ok(Step { reply: String::new(), proven: Some((Principal::user(&user), since)) })
}

fn authenticate_response(
    outcome: &Result<(Bytes, bool), LoginFault>,
    lifetime: Duration,
) -> SaslAuthenticateResponse {
    match outcome {
        Ok((reply, done)) => SaslAuthenticateResponse {
            auth_bytes: reply.clone(),
            session_lifetime_ms: if *done { lifetime.as_millis().try_into().unwrap_or(i64::MAX) } else { 0 },
            ..Default::default()
        },
        Err(_) => SaslAuthenticateResponse {
            error_code: ErrorCode::SASL_AUTHENTICATION_FAILED,
            error_message: Some("Authentication failed: Invalid username or password".to_owned()),
            ..Default::default()
        },
    }
}

fn settings<'a>(broker: &'a Broker, client: &Client) -> Option<&'a SaslSettings> {
    broker.settings.access.sasl.get(&*client.listener)
}
