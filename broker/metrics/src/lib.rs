//! Counters, histograms and the page that Prometheus reads.
//!
//! There is no registry. Whoever answers a scrape writes each series from live state, so a series goes away
//! with its subject, and a hundred thousand of them cost no allocation each.

mod counter;
mod page;
mod process;

pub use counter::{Counter, Histogram};
pub use page::{CONTENT_TYPE, Family, Kind, Labels, Page};
