//! What too many, slow and silent connections may cost a node.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use anyhow::ensure;
use klamm_tests::raw::Connection;
use klamm_tests::{Authority, Cluster, ClusterBuilder, kcat};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::A;

fn guarded(authority: &Authority) -> ClusterBuilder {
    Cluster::of(1)
        .listener("SECURE", "SSL")
        .listener("LOGIN", "SASL_PLAINTEXT")
        .protocol("CONTROLLER", "SSL")
        .set("sasl.enabled.mechanisms", "SCRAM-SHA-512")
        .set("ssl.keystore.location", authority.issue("node"))
        .set("ssl.truststore.location", authority.trust())
}

#[test]
fn a_connection_past_a_limit_is_closed_at_once_and_one_that_leaves_makes_room() {
    for (key, named) in [
        ("max.connections", ": max.connections is"),
        ("max.connections.per.ip", "max.connections.per.ip is"),
        ("listener.name.client.max.connections", "the listener's max.connections is"),
    ] {
        let cluster = Cluster::of(1).set(key, 3).start();
        let open = || {
            cluster.eventually("there is room", || {
                let mut connection = cluster.node(A).try_connect()?;
                connection.metadata(&[]).map(|_| connection)
            })
        };
        let mut held = vec![open(), open(), open()];
        cluster.connect().expect_close().unwrap();
        assert!(cluster.node(A).output().contains(named), "{key}");
        held.pop();
        held.push(open());
        Connection::open(cluster.node(A).address_of("REPLICATION")).unwrap().metadata(&[]).unwrap();
    }
}

#[test]
fn a_login_that_is_late_or_large_ends_its_connection() {
    let authority = Authority::named("ca");
    let cluster = guarded(&authority).set("connections.max.login.ms", 2000).start();
    let node = cluster.node(A);
    let silent = [node.address_of("SECURE"), node.address_of("LOGIN"), node.controller_address()]
        .map(Connection::open);
    let mut large = Connection::open(node.address_of("LOGIN")).unwrap();
    large.send_bytes(&(16 * 1024 + 1_i32).to_be_bytes()).unwrap();
    large.expect_close().unwrap();
    silent.into_iter().for_each(|connection| connection.unwrap().expect_close().unwrap());
    cluster.wait_for_log(A, "allowed 0 to 16384");
    cluster.wait_for_log(A, "within connections.max.login.ms");
}

#[test]
fn thousands_of_unfinished_logins_cost_little_and_keep_nobody_out() {
    const EACH: usize = 3000;
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let authority = Authority::named("ca");
    let cluster = guarded(&authority).set("connections.max.login.ms", 600_000).start();
    let node = cluster.node(A);
    let before = node.private_memory();

    // Each stops a little short of a 16,000-byte TLS record or request.
    let hello = [&[0x16, 3, 1, 0x3e, 0x80][..], &[1; 15_000]].concat();
    let request = [&16_000_i32.to_be_bytes()[..], &[0; 15_000]].concat();
    let mut crowds = Vec::new();
    for (address, start, kept) in [
        (node.address_of("SECURE"), &hello, 1024),
        (node.address_of("LOGIN"), &request, 1024),
        (node.controller_address(), &hello, 256),
    ] {
        let stall = |number: usize| {
            let mut stream = TcpStream::connect(address).unwrap();
            stream.write_all(if number.is_multiple_of(4) { &[] } else { start }).unwrap();
            stream.set_nonblocking(true).unwrap();
            stream
        };
        let crowd: Vec<_> = (0..EACH).map(stall).collect();
        cluster.eventually("all but the newest are closed", || {
            let is_open = |mut stream: &TcpStream| {
                stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            };
            let open = crowd.iter().filter(|stream| is_open(stream)).count();
            ensure!(open == kept, "{open} are open");
            Ok(())
        });
        crowds.push(crowd);
    }

    let settings = ["security.protocol=ssl".to_owned(), format!("ssl.ca.location={}", authority.trust())];
    kcat(node.address_of("SECURE"), &settings, "-P -t served", "a record\n").unwrap();
    let grown = node.private_memory().saturating_sub(before);
    println!("the node grew by {grown} MiB");
    assert!(grown < 150, "the node grew by {grown} MiB");
    assert!(node.output().lines().count() < 1000, "the log is flooded");
}
