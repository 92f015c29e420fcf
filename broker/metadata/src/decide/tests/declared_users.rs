use klamm_security::{Acl, AclFilter, Entry, Operation, Pattern, Permission, Rates, Resource, ResourceKind};

use super::*;
use crate::decide::UserOutcome::*;

fn acl(user: &str, topic: &str, permission: Permission) -> Acl {
    Acl {
        resource: Resource { kind: ResourceKind::Topic, pattern: Pattern::Prefixed, name: topic.into() },
        entry: Entry {
            principal: format!("User:{user}"),
            host: "*".into(),
            operation: Operation::Read,
            permission,
        },
    }
}

fn scram(salt: &'static str, with_password: bool) -> Login {
    Login::Scram { salt: salt.into(), salted_password: with_password.then(|| vec![7; 64].into()) }
}

fn claim(owner: &str, login: Login, topics: &[&str]) -> UserDeclaration {
    let acls = topics.iter().map(|topic| acl("u", topic, Permission::Allow)).collect();
    UserDeclaration {
        owner: owner.into(),
        name: "u".into(),
        login,
        acls,
        rates: Rates { produce: Some(5), fetch: None },
    }
}

impl Cluster {
    /// Also checks that saying the same again writes nothing.
    fn declare_users(&mut self, declarations: &[UserDeclaration], paused: bool) -> Vec<UserOutcome> {
        let command = DeclareUsers { declarations: declarations.to_vec(), paused };
        let (outcomes, offset) = (self.decide(command.clone()).outcomes, self.image.offset());
        assert_eq!((self.decide(command).outcomes, self.image.offset()), (outcomes.clone(), offset));
        outcomes.unwrap()
    }

    /// Whether the user has a password and a quota, and the topics of everybody's ACLs.
    fn grants(&self) -> (bool, bool, Vec<String>) {
        let tables = self.image.access();
        let topics = tables.acls.matching(&AclFilter::default()).into_iter().map(|acl| acl.resource.name);
        (tables.users.named("u").is_some(), tables.quotas.count() > 0, topics.collect())
    }

    fn grant_by_hand(&mut self, acl: Acl) {
        self.decider.add_acl(acl).unwrap();
        self.decide(Tick);
    }
}

#[test]
fn an_owner_has_all_of_its_user_and_nothing_of_another() {
    let mut cluster = Cluster::of(1);
    cluster.grant_by_hand(acl("u", "bank", Permission::Allow));
    cluster.grant_by_hand(acl("v", "other", Permission::Allow));
    let (mine, rival) =
        (claim("a", scram("one", true), &["shop"]), claim("b", scram("two", true), &["till"]));
    assert_eq!(cluster.declare_users(&[mine.clone(), rival.clone()], false), [Done, Conflict("a".into())]);
    assert_eq!(cluster.grants(), (true, true, vec!["other".into(), "shop".into()]));
    cluster.replace_controller(None);
    assert_eq!(cluster.declare_users(&[rival.clone(), mine], false), [Conflict("a".into()), Done]);

    let since = |cluster: &Cluster| cluster.image.access().users.named("u").unwrap().since;
    let before = since(&cluster);
    assert_eq!(cluster.declare_users(&[rival], false), [Done]);
    assert_eq!(cluster.grants(), (true, true, vec!["other".into(), "till".into()]));
    assert_ne!(since(&cluster), before);
    cluster.declare_users(&[], true);
    assert!(cluster.grants().0);
    cluster.declare_users(&[], false);
    assert_eq!(cluster.grants(), (false, false, vec!["other".into()]));
    assert!(cluster.image.user_owners().is_empty());
}

#[test]
fn a_password_is_asked_for_only_when_its_salt_is_new() {
    let mut cluster = Cluster::of(1);
    for (case, login, topic, paused, outcome, granted) in [
        ("new", scram("one", false), "a", false, NeedsPassword, None),
        ("new and unknown", Login::Unknown, "a", false, NeedsPassword, None),
        ("paused", scram("one", true), "a", true, Paused, None),
        ("given", scram("one", true), "a", false, Done, Some("a")),
        ("the same", scram("one", false), "b", false, Done, Some("b")),
        ("unknown for now", Login::Unknown, "c", false, Done, Some("c")),
        ("changed", scram("two", false), "d", false, NeedsPassword, Some("c")),
        (
            "a bad ACL",
            scram("one", false),
            "",
            false,
            Invalid("The resource name must have 1 to 512 bytes.".into()),
            Some("c"),
        ),
    ] {
        assert_eq!(cluster.declare_users(&[claim("a", login, &[topic])], paused), [outcome], "{case}");
        let (has_password, _, topics) = cluster.grants();
        assert_eq!(
            (has_password, topics.first().map(String::as_str)),
            (granted.is_some(), granted),
            "{case}"
        );
    }
}

#[test]
fn a_change_narrows_before_it_widens() {
    let mut cluster = Cluster::of(1);
    let with = |allowed: &str, denied: &str| {
        let acls = [acl("u", allowed, Permission::Allow), acl("u", denied, Permission::Deny)].into();
        UserDeclaration { acls, ..claim("a", Login::NoPassword, &[]) }
    };
    cluster.declare_users(&[with("a", "ab")], false);
    let change = DeclareUsers { declarations: vec![with("x", "xy")], paused: false };
    let want = [
        Record::Acl(acl("u", "xy", Permission::Deny)),
        Record::RemoveAcl(acl("u", "a", Permission::Allow)),
        Record::Acl(acl("u", "x", Permission::Allow)),
        Record::RemoveAcl(acl("u", "ab", Permission::Deny)),
    ];
    assert_eq!(cluster.decider.decide(change, cluster.now).records, want);
}
