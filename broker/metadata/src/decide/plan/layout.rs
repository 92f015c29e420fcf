//! Works out the moves that reach a plan's goals, on a copy of where every replica is.
//!
//! Racks come first, then the number of replicas on each broker. Sizes and traffic are not known here.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use klamm_protocol::{NodeId, PartitionId};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::{Image, Partition, Plan};

/// Each pass evens leaders out further, and a plan is worked out again when its moves are done.
const LEADER_PASSES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub id: PartitionId,
    /// The step is void once the partition has been given other replicas than these.
    pub from: Vec<NodeId>,
    pub to: Vec<NodeId>,
}

/// A broker's position in `Layout::brokers`.
type Seat = usize;

struct Site {
    id: NodeId,
    rack: usize,
    active: bool,
    /// Registered and not draining.
    open: bool,
    /// Its replicas must go elsewhere.
    leaving: bool,
    replicas: usize,
}

struct Row<'a> {
    id: PartitionId,
    partition: &'a Partition,
    seats: Vec<Seat>,
}

struct Layout {
    brokers: Vec<Site>,
    /// The open brokers: active ones first, and of those the emptiest.
    by_load: BTreeSet<(bool, usize, Seat)>,
    /// Those that have an open broker.
    racks: BTreeSet<usize>,
}

/// The steps come in no order, so that those which run together load many brokers and topics a little.
pub(super) fn steps(image: &Image, plan: &Plan, random: &mut StdRng) -> Vec<Step> {
    let (mut layout, seats) = Layout::of(image, plan);
    let concerned = image.partitions().filter(|(id, partition)| {
        plan.rebalance
            || plan.factors.contains_key(&id.topic)
            || partition.target().iter().any(|replica| plan.draining.contains(replica))
    });
    let row = |(id, partition): (PartitionId, _)| {
        let seats = Partition::target(partition).iter().map(|replica| seats[replica]).collect();
        Row { id, partition, seats }
    };
    let mut rows: Vec<_> = concerned.map(row).collect();
    rows.shuffle(random);
    for row in &mut rows {
        let factor = plan.factors.get(&row.id.topic).and_then(|factor| usize::try_from(*factor).ok());
        layout.fit(row, factor.unwrap_or(row.seats.len()));
    }
    if plan.rebalance {
        rows.iter_mut().for_each(|row| layout.spread_over_racks(&mut row.seats));
        layout.even_replicas(&mut rows);
        layout.even_leaders(&mut rows);
    }
    let step = |row: &Row<'_>| {
        let (from, to) = (row.partition.target(), row.seats.iter().map(|seat| layout.brokers[*seat].id));
        let differs = !to.clone().eq(from.iter().copied());
        differs.then(|| Step { id: row.id, from: from.to_vec(), to: to.collect() })
    };
    rows.iter().filter_map(step).collect()
}

impl Layout {
    fn of(image: &Image, plan: &Plan) -> (Layout, BTreeMap<NodeId, Seat>) {
        let ids: BTreeSet<_> = image.brokers().map(|broker| broker.id()).chain(image.holders()).collect();
        let mut racks = BTreeMap::new();
        let site = |id: &NodeId| {
            let (broker, draining, unused) = (image.broker(*id), plan.draining.contains(id), racks.len());
            Site {
                id: *id,
                rack: *racks.entry(broker.and_then(|broker| broker.rack())).or_insert(unused),
                active: image.is_active(*id),
                open: broker.is_some() && !draining,
                leaving: draining || (broker.is_none() && plan.rebalance),
                replicas: image.load(*id).replicas,
            }
        };
        let brokers: Vec<_> = ids.iter().map(site).collect();
        let open = || brokers.iter().enumerate().filter(|(_, site)| site.open);
        let by_load = open().map(|(seat, site)| (!site.active, site.replicas, seat)).collect();
        let racks = open().map(|(_, site)| site.rack).collect();
        (Layout { brokers, by_load, racks }, ids.into_iter().zip(0..).collect())
    }

    /// Gives a partition `factor` replicas on brokers that stay, as far as there are any.
    fn fit(&mut self, row: &mut Row<'_>, factor: usize) {
        let seats = &mut row.seats;
        while seats.len() > factor {
            let dispensable = |position: &usize| {
                let site = &self.brokers[seats[*position]];
                let lags = !row.partition.isr.contains(&site.id);
                (site.leaving, lags, self.in_rack(seats, site.rack), *position != 0, site.replicas)
            };
            let Some(position) = (0..seats.len()).max_by_key(dispensable) else { break };
            self.count(seats.remove(position), -1);
        }
        for position in 0..seats.len() {
            if self.brokers[seats[position]].leaving
                && let Some(newcomer) = self.newcomer(seats)
            {
                self.replace(seats, position, newcomer);
            }
        }
        while seats.len() < factor
            && let Some(newcomer) = self.newcomer(seats)
        {
            self.count(newcomer, 1);
            seats.push(newcomer);
        }
    }

    /// The emptiest broker in the rack that holds the fewest of these replicas.
    fn newcomer(&self, seats: &[Seat]) -> Option<Seat> {
        // Of more racks than replicas, one is sure to hold none.
        let floor = self.racks.iter().take(seats.len() + 1).map(|rack| self.in_rack(seats, *rack)).min()?;
        let mut best: Option<(usize, Seat)> = None;
        for &(_, _, seat) in self.by_load.iter().filter(|(_, _, seat)| !seats.contains(seat)) {
            let neighbours = self.in_rack(seats, self.brokers[seat].rack);
            if neighbours == floor {
                return Some(seat);
            }
            best = best.filter(|(fewest, _)| *fewest <= neighbours).or(Some((neighbours, seat)));
        }
        best.map(|(_, seat)| seat)
    }

    fn spread_over_racks(&mut self, seats: &mut [Seat]) {
        for position in (0..seats.len()).rev() {
            let crowd = self.in_rack(seats, self.brokers[seats[position]].rack);
            if self.racks.len() > 1
                && crowd > 1
                && let Some(newcomer) = self.newcomer(seats)
                && self.brokers[newcomer].active
                && self.in_rack(seats, self.brokers[newcomer].rack) + 1 < crowd
            {
                self.replace(seats, position, newcomer);
            }
        }
    }

    /// The fullest broker always gives, and the emptiest that may takes, so hardly a move is undone by another.
    fn even_replicas(&mut self, rows: &mut [Row<'_>]) {
        let mut untried = vec![Vec::new(); self.brokers.len()];
        for (number, row) in rows.iter().enumerate() {
            row.seats.iter().for_each(|seat| untried[*seat].push(number));
        }
        let active = self.by_load.iter().filter(|(inactive, ..)| !inactive);
        let mut givers: BinaryHeap<_> = active.map(|&(_, replicas, seat)| (replicas, seat)).collect();
        while let Some((_, giver)) = givers.pop() {
            while let Some(number) = untried[giver].pop() {
                let seats = &mut rows[number].seats;
                if let Some(position) = seats.iter().position(|seat| *seat == giver)
                    && let Some(taker) = self.taker(seats, giver)
                {
                    self.replace(seats, position, taker);
                    givers.push((self.brokers[giver].replicas, giver));
                    break;
                }
            }
        }
    }

    fn taker(&self, seats: &[Seat], giver: Seat) -> Option<Seat> {
        let Site { rack, replicas, .. } = self.brokers[giver];
        let crowd = self.in_rack(seats, rack);
        let emptier = self.by_load.iter().take_while(|(inactive, load, _)| !inactive && load + 1 < replicas);
        emptier.map(|(_, _, seat)| *seat).find(|seat| {
            let theirs = self.brokers[*seat].rack;
            (theirs == rack || self.in_rack(seats, theirs) < crowd) && !seats.contains(seat)
        })
    }

    /// Changes only the order of replicas, which copies nothing.
    fn even_leaders(&self, rows: &mut [Row<'_>]) {
        let mut leads = vec![0usize; self.brokers.len()];
        rows.iter().filter_map(|row| row.seats.first()).for_each(|seat| leads[*seat] += 1);
        for _ in 0..LEADER_PASSES {
            let mut changed = false;
            for Row { seats, .. } in rows.iter_mut() {
                let may_lead = |at: &usize| self.brokers[seats[*at]].open && self.brokers[seats[*at]].active;
                if let Some(position) = (1..seats.len()).filter(may_lead).min_by_key(|at| leads[seats[*at]])
                    && leads[seats[position]] + 1 < leads[seats[0]]
                {
                    leads[seats[0]] -= 1;
                    leads[seats[position]] += 1;
                    seats.swap(0, position);
                    changed = true;
                }
            }
            if !changed {
                break;
            }
        }
    }

    /// How many of these replicas will stay in `rack`.
    fn in_rack(&self, seats: &[Seat], rack: usize) -> usize {
        let sites = seats.iter().map(|seat| &self.brokers[*seat]);
        sites.filter(|site| site.rack == rack && !site.leaving).count()
    }

    fn replace(&mut self, seats: &mut [Seat], position: usize, newcomer: Seat) {
        self.count(std::mem::replace(&mut seats[position], newcomer), -1);
        self.count(newcomer, 1);
    }

    fn count(&mut self, seat: Seat, step: isize) {
        let site = &mut self.brokers[seat];
        self.by_load.remove(&(!site.active, site.replicas, seat));
        site.replicas = site.replicas.saturating_add_signed(step);
        if site.open {
            self.by_load.insert((!site.active, site.replicas, seat));
        }
    }
}
