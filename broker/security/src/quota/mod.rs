//! Byte rates by user and client id. As in Kafka, each broker applies them on its own.

mod meter;
#[cfg(test)]
mod tests;

use imbl::OrdMap;
use klamm_protocol::Wire;

pub use meter::Meter;

use crate::Invalid;
use crate::error::check_name;

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Produce,
    Fetch,
}

impl Direction {
    pub const BOTH: [Direction; 2] = [Direction::Produce, Direction::Fetch];

    /// The quota's name in Kafka's tools.
    pub fn key(self) -> &'static str {
        match self {
            Direction::Produce => "producer_byte_rate",
            Direction::Fetch => "consumer_byte_rate",
        }
    }
}

/// Whom a quota is set for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Wire)]
pub struct QuotaEntity {
    pub user: Selector,
    pub client_id: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Wire)]
pub enum Selector {
    /// All values share the quota.
    #[default]
    #[wire(code = 0)]
    Absent,
    /// Each value that has no quota by name gets one of this size.
    #[wire(code = 1)]
    Default,
    #[wire(code = 2)]
    Named(String),
}

impl QuotaEntity {
    /// From the types and names of Kafka's requests, where no name stands for the default.
    pub fn from_parts<'a>(
        parts: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<QuotaEntity, Invalid> {
        let mut entity = QuotaEntity::default();
        for (kind, name) in parts {
            let selector = match kind {
                USER => &mut entity.user,
                CLIENT_ID => &mut entity.client_id,
                _ => {
                    return Err(Invalid(format!(
                        "Klamm has quotas by {USER} and {CLIENT_ID}, not by {kind:?}."
                    )));
                }
            };
            if *selector != Selector::Absent {
                return Err(Invalid(format!("The entity has more than one {kind}.")));
            }
            name.map_or(Ok(()), |name| check_name(kind, name))?;
            *selector = name.map_or(Selector::Default, |name| Selector::Named(name.to_owned()));
        }
        if entity == QuotaEntity::default() {
            return Err(Invalid::because("The entity names neither a user nor a client id."));
        }
        Ok(entity)
    }

    pub fn parts(&self) -> impl Iterator<Item = (&'static str, Option<&str>)> {
        [(USER, &self.user), (CLIENT_ID, &self.client_id)].into_iter().filter_map(|(kind, it)| match it {
            Selector::Absent => None,
            Selector::Default => Some((kind, None)),
            Selector::Named(name) => Some((kind, Some(name.as_str()))),
        })
    }
}

/// Bytes a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Wire)]
pub struct Rates {
    pub produce: Option<u64>,
    pub fetch: Option<u64>,
}

impl Rates {
    pub fn of(self, direction: Direction) -> Option<u64> {
        match direction {
            Direction::Produce => self.produce,
            Direction::Fetch => self.fetch,
        }
    }

    /// Sets the quota that Kafka's tools call `key`, or with `None` removes it.
    pub fn change(&mut self, key: &str, value: Option<f64>) -> Result<(), Invalid> {
        let [produce, fetch] = Direction::BOTH.map(Direction::key);
        let rate = match key {
            _ if key == produce => &mut self.produce,
            _ if key == fetch => &mut self.fetch,
            // Tools that manage users remove each quota that is not declared.
            "request_percentage" | "controller_mutation_rate" if value.is_none() => return Ok(()),
            _ => return Err(Invalid(format!("Klamm's quotas are {produce} and {fetch}, not {key:?}."))),
        };
        if value.is_some_and(|value| !(1.0..=i64::MAX as f64).contains(&value) || value.fract() != 0.0) {
            return Err(Invalid(format!("{key} must be a whole number of at least 1.")));
        }
        *rate = value.map(|value| value as u64);
        Ok(())
    }
}

/// A clone shares nearly everything with its original.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quotas(OrdMap<QuotaEntity, Rates>);

/// The quota that applies to one client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub bytes_per_second: u64,
    /// Clients with the same value here draw on the same allowance.
    pub shared_by: QuotaEntity,
}

impl Quotas {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&QuotaEntity, Rates)> {
        self.0.iter().map(|(entity, rates)| (entity, *rates))
    }

    pub fn of(&self, entity: &QuotaEntity) -> Rates {
        self.0.get(entity).copied().unwrap_or_default()
    }

    pub fn set(&mut self, entity: QuotaEntity, rates: Rates) {
        if rates == Rates::default() {
            self.0.remove(&entity);
        } else {
            self.0.insert(entity, rates);
        }
    }

    /// The most specific quota wins, and the user counts for more than the client id.
    pub fn allowance(&self, direction: Direction, user: &str, client_id: &str) -> Option<Allowance> {
        let choices = |name: &str| [Selector::Named(name.to_owned()), Selector::Default, Selector::Absent];
        let own = |selector: &Selector, name: &str| match selector {
            Selector::Absent => Selector::Absent,
            // Clients choose their ids, and each different one is remembered.
            _ => Selector::Named(name[..name.floor_char_boundary(crate::MAX_NAME_BYTES)].to_owned()),
        };
        let mut entities = choices(user).into_iter().flat_map(|user| {
            choices(client_id).map(|client_id| QuotaEntity { user: user.clone(), client_id })
        });
        entities.find_map(|entity| {
            let bytes_per_second = self.of(&entity).of(direction)?;
            let (user, client_id) = (own(&entity.user, user), own(&entity.client_id, client_id));
            Some(Allowance { bytes_per_second, shared_by: QuotaEntity { user, client_id } })
        })
    }
}
