//! AlterClientQuotas.

use std::collections::BTreeSet;
use std::time::Instant;

use klamm_protocol::messages::alter_client_quotas::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, EntryRequest, EntryResponse,
};
use klamm_security::{QuotaEntity, Rates};

use super::{check_items, check_room};
use crate::decide::refusals::once_each;
use crate::record::QuotaRecord;
use crate::{Command, Decider, Record, Refusal};

pub(super) const MAX_QUOTAS: usize = 50_000;

impl Command for AlterClientQuotasRequest {
    type Reply = AlterClientQuotasResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let fits = check_items(self.entries.len());
        let entries = once_each(&self.entries, parts).map(|(entry, unique)| {
            let outcome =
                fits.clone().and(unique).and_then(|()| decider.alter_quota(entry, self.validate_only));
            let (error_code, error_message) = Refusal::fields(outcome);
            EntryResponse { error_code, error_message, entity: entry.entity.clone() }
        });
        AlterClientQuotasResponse { entries: entries.collect(), ..Default::default() }
    }
}

fn parts(entry: &EntryRequest) -> BTreeSet<(&str, Option<&str>)> {
    entry.entity.iter().map(|part| (part.entity_type.as_str(), part.entity_name.as_deref())).collect()
}

impl Decider {
    fn alter_quota(&mut self, entry: &EntryRequest, validate_only: bool) -> Result<(), Refusal> {
        let (entity, quotas) = (QuotaEntity::from_parts(parts(entry))?, &self.image.access().quotas);
        let before = quotas.of(&entity);
        let mut rates = before;
        for (change, unique) in once_each(&entry.ops, |change| &change.key) {
            unique?;
            rates.change(&change.key, (!change.remove).then_some(change.value))?;
        }
        if rates == before {
            return Ok(());
        }
        if before == Rates::default() {
            check_room("quotas", quotas.count(), MAX_QUOTAS)?;
        }
        if !validate_only {
            tracing::info!(?entity, ?rates, "set a quota");
            self.emit(Record::Quota(QuotaRecord { entity, rates }));
        }
        Ok(())
    }
}
