//! What each API needs, as in Kafka. The dispatch takes only APIs that have a rule.
//!
//! Produce and Fetch run in stages, so the connection applies [`take_denied_writes`] to the one, and a fetch
//! session checks each partition when it is about to read it.

mod cluster;
mod groups;
mod offsets;
mod records;
mod security;
mod settings;
mod topics;
mod transactions;

use klamm_protocol::{ErrorCode, Request};

pub use records::take_denied_writes;

use super::Permissions;
use crate::api::Context;

const DENIAL: &str = "Authorization failed.";

pub trait Guarded: Request {
    /// Takes what the client may not ask for out of the request.
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response>;
}

type Amendment<T> = Box<dyn FnOnce(&mut T, &Permissions<'_>) + Send>;

pub enum Ruling<T> {
    Allow,
    /// The handler does not run.
    Refuse(T),
    /// The handler runs, and its response is then added to or censored.
    Amend(Amendment<T>),
}

/// Has `handle` answer as much of the request as the client may ask.
pub async fn guarded<R: Guarded, F: Future<Output = R::Response>>(
    cx: &Context<'_>,
    mut request: R,
    handle: impl FnOnce(R) -> F,
) -> R::Response {
    let amendment = match Permissions::of(cx).map(|may| request.rule(&may)) {
        None | Some(Ruling::Allow) => None,
        Some(Ruling::Refuse(response)) => return response,
        Some(Ruling::Amend(amendment)) => Some(amendment),
    };
    let mut response = handle(request).await;
    if let Some(amend) = amendment
        && let Some(may) = Permissions::of(cx)
    {
        amend(&mut response, &may);
    }
    response
}

impl<T: Default + 'static> Ruling<T> {
    /// All or nothing.
    fn whole(check: Result<(), ErrorCode>, refuse: impl FnOnce(ErrorCode) -> T) -> Ruling<T> {
        check.map_or_else(|code| Ruling::Refuse(refuse(code)), |()| Ruling::Allow)
    }

    /// Moves each item for which `refuse` has an answer from the request to the response's `answers`.
    fn itemized<I, A: Send + 'static>(
        items: &mut Vec<I>,
        answers: fn(&mut T) -> &mut Vec<A>,
        refuse: impl FnMut(&I) -> Option<A>,
    ) -> Ruling<T> {
        let denied = take_denied(items, refuse);
        if denied.is_empty() {
            return Ruling::Allow;
        }
        if !items.is_empty() {
            return Ruling::amend(move |response, _| answers(response).extend(denied));
        }
        let mut response = T::default();
        *answers(&mut response) = denied;
        Ruling::Refuse(response)
    }

    fn amend(amend: impl FnOnce(&mut T, &Permissions<'_>) + Send + 'static) -> Ruling<T> {
        Ruling::Amend(Box::new(amend))
    }

    /// Has `censor` see the handler's response before any refusals join it.
    fn censored(self, censor: impl FnOnce(&mut T, &Permissions<'_>) + Send + 'static) -> Ruling<T> {
        match self {
            Ruling::Allow => Ruling::amend(censor),
            Ruling::Refuse(response) => Ruling::Refuse(response),
            Ruling::Amend(add_refusals) => Ruling::amend(move |response, may| {
                censor(response, may);
                add_refusals(response, may);
            }),
        }
    }
}

fn take_denied<I, A>(items: &mut Vec<I>, mut refuse: impl FnMut(&I) -> Option<A>) -> Vec<A> {
    let mut denied = Vec::new();
    items.retain(|item| refuse(item).map(|answer| denied.push(answer)).is_none());
    denied
}

fn denial_message() -> Option<String> {
    Some(DENIAL.to_owned())
}

macro_rules! open_to_all {
    ($($request:ty,)*) => {$(
        impl Guarded for $request {
            fn rule(&mut self, _: &Permissions<'_>) -> Ruling<Self::Response> {
                Ruling::Allow
            }
        }
    )*};
}

/// For responses with one error code, and perhaps a field for its message.
macro_rules! on_the_cluster {
    ($($request:ty: $operation:ident $(, $message:ident)?;)*) => {$(
        impl Guarded for $request {
            fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
                Ruling::whole(may.check_cluster($operation), |error_code| Self::Response {
                    error_code,
                    $($message: denial_message(),)?
                    ..Default::default()
                })
            }
        }
    )*};
}

use {on_the_cluster, open_to_all};
