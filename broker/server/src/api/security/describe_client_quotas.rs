use std::collections::BTreeSet;

use klamm_metadata::Refusal;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_client_quotas::{
    Component, DescribeClientQuotasRequest, DescribeClientQuotasResponse, Entity, Entry, Value,
};
use klamm_security::{Direction, QuotaEntity, Rates};

use crate::api::Context;

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const ANY: i8 = 2;

pub async fn handle(cx: &Context<'_>, request: DescribeClientQuotasRequest) -> DescribeClientQuotasResponse {
    let checked = check(&request.components);
    let image = cx.broker.image();
    let found = image.access().quotas.iter().filter(|(entity, _)| is_wanted(entity, &request));
    let entries = checked.is_ok().then(|| found.map(describe).collect());
    let (error_code, error_message) = Refusal::fields(checked);
    DescribeClientQuotasResponse { error_code, error_message, entries, ..Default::default() }
}

fn check(components: &[Component]) -> Result<(), Refusal> {
    let invalid = |reason| Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
    let mut kinds = BTreeSet::new();
    for component in components {
        if !matches!((component.match_type, &component.r#match), (EXACT, Some(_)) | (DEFAULT | ANY, None)) {
            return invalid("A filter has a name if, and only if, it matches exactly.");
        }
        if component.entity_type.is_empty() || !kinds.insert(&*component.entity_type) {
            return invalid("Each filter needs an entity type of its own.");
        }
        // No address has a quota, which is an answer too.
        if !["user", "client-id", "ip"].contains(&&*component.entity_type) {
            return Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, "The entity type is unknown."));
        }
    }
    if kinds.contains("ip") && kinds.len() > 1 {
        invalid("A filter by ip goes with no other.")
    } else {
        Ok(())
    }
}

fn is_wanted(entity: &QuotaEntity, request: &DescribeClientQuotasRequest) -> bool {
    let has = |wanted: &Component| {
        let is_named = |name| wanted.match_type == ANY || name == wanted.r#match.as_deref();
        entity.parts().any(|(kind, name)| kind == wanted.entity_type && is_named(name))
    };
    request.components.iter().all(has)
        && (!request.strict || entity.parts().count() == request.components.len())
}

fn describe((entity, rates): (&QuotaEntity, Rates)) -> Entry {
    let parts = entity
        .parts()
        .map(|(kind, name)| Entity { entity_type: kind.into(), entity_name: name.map(Into::into) });
    let value = |it: Direction| Some(Value { key: it.key().to_owned(), value: rates.of(it)? as f64 });
    Entry { entity: parts.collect(), values: Direction::BOTH.into_iter().filter_map(value).collect() }
}
