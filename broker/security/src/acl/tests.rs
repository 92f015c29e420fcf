use proptest::prelude::*;

use super::Operation::*;
use super::*;
use crate::Principal;

/// As in `allow User:alice Read orders`. A name that ends in `..` is a prefix, and a host may follow.
fn acl(text: &str) -> Acl {
    let words: Vec<_> = text.split(' ').collect();
    let named = |code| Operation::try_from(code).ok().filter(|it| format!("{it:?}") == words[2]);
    let prefix = words[3].strip_suffix("..");
    Acl {
        resource: Resource {
            kind: ResourceKind::Topic,
            pattern: if prefix.is_some() { Pattern::Prefixed } else { Pattern::Literal },
            name: prefix.unwrap_or(words[3]).to_owned(),
        },
        entry: Entry {
            principal: words[1].to_owned(),
            host: words.get(4).unwrap_or(&"*").to_string(),
            operation: (0..20).find_map(named).unwrap(),
            permission: if words[0] == "allow" { Permission::Allow } else { Permission::Deny },
        },
    }
}

fn table(texts: &[&str]) -> Acls {
    let mut acls = Acls::default();
    texts.iter().for_each(|text| acls.insert(acl(text)));
    acls
}

fn as_alice<T>(acls: &Acls, open_without_acls: bool, ask: impl FnOnce(Subject<'_>) -> T) -> T {
    // As a listener on every interface sees 10.1.2.3.
    let address = "::ffff:10.1.2.3".parse().unwrap();
    ask(Subject { acls, principal: &Principal::user("alice"), address, open_without_acls })
}

#[test]
fn alice_and_the_topic_orders() {
    let cases: &[(&[&str], Operation, bool)] = &[
        (&[], Describe, false),
        (&["allow User:alice Read orders"], Read, true),
        (&["allow User:alice Read orders"], Write, false),
        (&["allow User:alice All orders"], AlterConfigs, true),
        (&["allow User:alice Read order"], Read, false),
        (&["allow User:alice Read ord.."], Read, true),
        (&["allow User:alice Read orders.."], Read, true),
        (&["allow User:alice Read orders2.."], Read, false),
        (&["allow User:alice Read *"], Read, true),
        (&["allow User:alice Read *.."], Read, false),
        (&["allow User:alice Read ord*"], Read, false),
        (&["allow User:* Read orders"], Read, true),
        (&["allow User:bob Read orders", "allow user:alice Read orders"], Read, false),
        (&["allow User:alice Read orders 10.1.2.3"], Read, true),
        (&["allow User:alice Read orders 10.1.2.4"], Read, false),
        (&["allow User:alice Read orders 10.1.0.0/16"], Read, true),
        (&["allow User:alice Read orders 10.2.0.0/16"], Read, false),
        (&["allow User:alice Read orders localhost"], Read, false),
        (&["allow User:alice Read orders", "deny User:alice Read o.."], Read, false),
        (&["allow User:alice Read o..", "deny User:* All orders"], Read, false),
        (&["allow User:alice Read orders", "deny User:alice All * 10.0.0.0/8"], Read, false),
        (&["allow User:alice Read orders", "deny User:alice Read orders 10.9.9.9"], Read, true),
        (&["allow User:alice Read orders"], Describe, true),
        (&["allow User:alice Write orders"], Describe, true),
        (&["allow User:alice Delete orders"], Describe, true),
        (&["allow User:alice Alter orders"], Describe, true),
        (&["allow User:alice Create orders"], Describe, false),
        (&["allow User:alice AlterConfigs orders"], DescribeConfigs, true),
        (&["allow User:alice AlterConfigs orders"], Describe, false),
        (&["allow User:alice Describe orders", "deny User:alice Read orders"], Describe, true),
        (&["allow User:alice Read orders", "deny User:alice Describe orders"], Read, true),
    ];
    for (texts, operation, want) in cases {
        let got =
            as_alice(&table(texts), false, |alice| alice.may(*operation, ResourceKind::Topic, "orders"));
        assert_eq!(got, *want, "{operation:?} under {texts:?}");
    }
    let acls = table(&["allow User:alice All *"]);
    assert!(!as_alice(&acls, false, |alice| alice.may(Read, ResourceKind::Group, "orders")));
}

#[test]
fn an_open_cluster_closes_each_resource_that_any_acl_covers() {
    for (text, want) in [
        ("allow User:bob Write other", true),
        ("allow User:bob Write orders", false),
        ("deny User:bob Write o..", false),
        ("allow User:bob Write *", false),
    ] {
        let got = as_alice(&table(&[text]), true, |alice| alice.may(Read, ResourceKind::Topic, "orders"));
        assert_eq!(got, want, "{text}");
    }
}

#[test]
fn writing_somewhere_needs_an_allowance_that_no_denial_swallows() {
    let cases: &[(&[&str], bool, bool)] = &[
        (&[], false, false),
        (&[], true, true),
        (&["allow User:bob Write a"], true, true),
        (&["allow User:bob Write *"], true, false),
        (&["allow User:alice Read a", "allow User:bob Write a"], false, false),
        (&["allow User:alice Write a"], false, true),
        (&["allow User:alice Write *", "deny User:alice Write a.."], false, true),
        (&["allow User:alice Write ab", "deny User:alice Write a.."], false, false),
        (&["allow User:alice Write ab..", "deny User:alice Write a.."], false, false),
        (&["allow User:alice Write ab..", "deny User:alice Write ab"], false, true),
        (&["allow User:alice Write ab..", "deny User:* All *"], false, false),
    ];
    for (texts, open, want) in cases {
        let got = as_alice(&table(texts), *open, |alice| alice.may_on_some(Write, ResourceKind::Topic));
        assert_eq!(got, *want, "{texts:?}, open: {open}");
    }
}

#[test]
fn filters_select_as_in_kafka() {
    let texts = [
        "allow User:a Read *",
        "deny User:b Write orders 10.0.0.1",
        "allow User:a Read o..",
        "allow User:a Read orders..",
    ];
    let named = |names| AclFilter { name: Some("orders".into()), names, ..Default::default() };
    for (filter, want) in [
        (AclFilter::default(), vec![0, 1, 2, 3]),
        (named(NameMatch::Equal), vec![1, 3]),
        (named(NameMatch::EqualAs(Pattern::Literal)), vec![1]),
        (named(NameMatch::Covering), vec![0, 1, 2, 3]),
        (AclFilter { name: Some("other".into()), ..named(NameMatch::Covering) }, vec![0, 2]),
        (AclFilter { kind: Some(ResourceKind::Group), ..Default::default() }, vec![]),
        (AclFilter { principal: Some("User:b".into()), ..Default::default() }, vec![1]),
        (AclFilter { host: Some("*".into()), ..Default::default() }, vec![0, 2, 3]),
        (AclFilter { operation: Some(All), ..Default::default() }, vec![]),
        (AclFilter { permission: Some(Permission::Deny), ..Default::default() }, vec![1]),
    ] {
        let want: Vec<_> = want.into_iter().map(|place| acl(texts[place])).collect();
        assert_eq!(table(&texts).matching(&filter), want, "{filter:?}");
    }
}

#[test]
fn what_could_never_be_meant_is_refused() {
    assert_eq!(acl("allow User:a Read x ::1/128").check(), Ok(()));
    let mut cluster = acl("allow User:a Alter mine");
    cluster.resource.kind = ResourceKind::Cluster;
    let long = acl(&format!("allow User:a Read {}", "x".repeat(513)));
    let texts = ["allow alice Read x", "allow User:a Read ..", "allow User:a Read x 10.0.0.0/33"];
    for acl in texts.map(acl).into_iter().chain([cluster, long]) {
        assert!(acl.check().is_err(), "{acl:?}");
    }
}

proptest! {
    #[test]
    fn the_search_finds_exactly_the_prefixes(
        prefixes in prop::collection::btree_set("[aéè]{1,5}", 0..200),
        name in "[aéè]{0,7}",
    ) {
        let mut acls = Acls::default();
        let all: Vec<_> = prefixes.iter().map(|prefix| acl(&format!("allow User:a Read {prefix}.."))).collect();
        all.iter().chain(&all).for_each(|acl| acls.insert(acl.clone()));
        prop_assert_eq!(acls.count(), all.len());
        let want: Vec<_> = all.iter().filter(|acl| name.starts_with(&acl.resource.name)).cloned().collect();
        let filter = AclFilter { name: Some(name), names: NameMatch::Covering, ..Default::default() };
        prop_assert_eq!(acls.matching(&filter), want);
        all.iter().chain(&all).for_each(|acl| acls.remove(acl));
        prop_assert_eq!(acls, Acls::default());
    }
}
