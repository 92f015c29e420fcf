//! What docs/compatibility.md claims.

use std::collections::BTreeSet;
use std::fs;

fn rows(heading: &str) -> Vec<Vec<String>> {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/compatibility.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix('|')).skip(2);
    rows.map(|row| row.split('|').map(|cell| cell.trim().to_owned()).collect()).collect()
}

/// Each as `KEY | MIN to MAX`.
pub fn apis() -> BTreeSet<String> {
    rows("APIs").iter().map(|row| row[1..].join(" | ")).collect()
}

/// The code spans in the last column of the tables of differences.
pub fn patterns(sections: &[&str]) -> Vec<String> {
    let rows = sections.iter().flat_map(|heading| rows(heading));
    let spans = |cell: &String| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    rows.flat_map(|row| spans(row.last().unwrap())).collect()
}

/// A `*` stands for any text.
pub fn matches(pattern: &str, line: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == line };
    line.strip_prefix(head)
        .is_some_and(|rest| (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|rest| matches(tail, rest))))
}
