//! All ACLs of a cluster, kept so that a decision costs a few look-ups however many there are.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use imbl::OrdMap;
use ipnet::IpNet;

use super::{Acl, AclFilter, EVERY_USER, Entry, NameMatch, Pattern, Resource, ResourceKind, WILDCARD};

/// A clone shares nearly everything with its original.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Acls {
    shelves: BTreeMap<(ResourceKind, Pattern), OrdMap<String, Entries>>,
    count: usize,
}

/// The entries of one resource, sorted, and so by principal. Never empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Entries(Arc<Vec<Arc<Parsed>>>);

#[derive(Debug, PartialEq)]
struct Parsed {
    entry: Entry,
    network: Option<IpNet>,
}

impl Entries {
    /// Those that speak of this client.
    pub fn about<'a>(&'a self, principal: &'a str, address: IpAddr) -> impl Iterator<Item = &'a Entry> {
        let of = |principal: &'a str| {
            let first = self.0.partition_point(|it| it.entry.principal.as_str() < principal);
            self.0[first..].iter().take_while(move |it| it.entry.principal == principal)
        };
        let from_there = move |it: &&Arc<Parsed>| {
            it.entry.host == WILDCARD || it.network.is_some_and(|network| network.contains(&address))
        };
        of(principal).chain(of(EVERY_USER)).filter(from_there).map(|it| &it.entry)
    }

    fn find(&self, entry: &Entry) -> Result<usize, usize> {
        self.0.binary_search_by(|it| it.entry.cmp(entry))
    }
}

impl Acls {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn contains(&self, Acl { resource, entry }: &Acl) -> bool {
        self.entries(resource.kind, resource.pattern, &resource.name).is_some_and(|it| it.find(entry).is_ok())
    }

    pub fn insert(&mut self, Acl { resource, entry }: Acl) {
        let shelf = self.shelves.entry((resource.kind, resource.pattern)).or_default();
        let entries = shelf.entry(resource.name).or_default();
        if let Err(place) = entries.find(&entry) {
            let address = || entry.host.parse::<IpAddr>().ok().map(|it| it.to_canonical().into());
            let network = entry.host.parse().ok().or_else(address);
            Arc::make_mut(&mut entries.0).insert(place, Arc::new(Parsed { entry, network }));
            self.count += 1;
        }
    }

    pub fn remove(&mut self, Acl { resource, entry }: &Acl) {
        let key = (resource.kind, resource.pattern);
        let Some(shelf) = self.shelves.get_mut(&key) else { return };
        let Some(entries) = shelf.get_mut(&resource.name) else { return };
        let Ok(place) = entries.find(entry) else { return };
        Arc::make_mut(&mut entries.0).remove(place);
        self.count -= 1;
        if entries.0.is_empty() {
            shelf.remove(&resource.name);
        }
        if shelf.is_empty() {
            self.shelves.remove(&key);
        }
    }

    /// In order, so those of one resource are together.
    pub fn matching(&self, filter: &AclFilter) -> Vec<Acl> {
        let mut found = Vec::new();
        for (&(kind, pattern), shelf) in &self.shelves {
            if !filter.takes_shelf(kind, pattern) {
                continue;
            }
            let resources: BTreeMap<&str, &Entries> = match (&filter.name, filter.names) {
                (None, _) => self.shelf(kind, pattern).collect(),
                (Some(name), NameMatch::Covering) => self.covering(kind, pattern, name).collect(),
                (Some(name), _) => shelf.get(name).map(|it| (name.as_str(), it)).into_iter().collect(),
            };
            for (name, entries) in resources {
                let taken = entries.0.iter().filter(|it| filter.takes_entry(&it.entry));
                found.extend(taken.map(|it| Acl {
                    resource: Resource { kind, pattern, name: name.to_owned() },
                    entry: it.entry.clone(),
                }));
            }
        }
        found
    }

    pub(super) fn entries(&self, kind: ResourceKind, pattern: Pattern, name: &str) -> Option<&Entries> {
        self.shelves.get(&(kind, pattern))?.get(name)
    }

    pub(super) fn shelf(
        &self,
        kind: ResourceKind,
        pattern: Pattern,
    ) -> impl Iterator<Item = (&str, &Entries)> {
        self.shelves.get(&(kind, pattern)).into_iter().flatten().map(|(name, it)| (name.as_str(), it))
    }

    /// The resources of this pattern that stand for `name`: itself and the wildcard, or its prefixes.
    pub(super) fn covering<'a>(
        &'a self,
        kind: ResourceKind,
        pattern: Pattern,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Entries)> {
        let shelf = self.shelves.get(&(kind, pattern));
        let literals = shelf.filter(|_| pattern == Pattern::Literal).into_iter().flat_map(move |shelf| {
            [name, WILDCARD].into_iter().filter_map(move |name| Some((name, shelf.get(name)?)))
        });
        let prefixed = shelf.filter(|_| pattern == Pattern::Prefixed);
        literals.chain(prefixed.into_iter().flat_map(move |shelf| prefixes(shelf, name)))
    }
}

/// Each step finds the key before what is left of the name. No prefix is longer than what those two share.
fn prefixes<'a>(
    shelf: &'a OrdMap<String, Entries>,
    mut name: &'a str,
) -> impl Iterator<Item = (&'a str, &'a Entries)> {
    std::iter::from_fn(move || {
        while !name.is_empty() {
            let (key, entries) = shelf.get_prev(name)?;
            let shared = key.bytes().zip(name.bytes()).take_while(|(one, other)| one == other).count();
            let is_prefix = shared == key.len();
            name = &name[..name.floor_char_boundary(shared.saturating_sub(is_prefix.into()))];
            if is_prefix {
                return Some((key.as_str(), entries));
            }
        }
        None
    })
}
