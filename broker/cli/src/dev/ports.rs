//! A local cluster's ports. All are bound before any node starts, so that each node can be told the
//! others' and none can be lost to another process in between.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail};
use futures::future::BoxFuture;
use klamm_host::net::{Listener, Network, OsNetwork, Stream};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};

pub const LOOPBACK: Ipv4Addr = Ipv4Addr::LOCALHOST;
const BACKLOG: u32 = 4096;

#[derive(Clone, Copy)]
pub struct Ports {
    pub clients: u16,
    pub controller: u16,
    pub http: u16,
}

/// The machine's network, where listening hands over a port that is already bound.
#[derive(Default)]
pub struct Reserved(Mutex<BTreeMap<u16, std::net::TcpListener>>);

impl Reserved {
    /// Client ports count up from `first`, unless that is 0. The others are free ones.
    pub fn bind(first: u16, nodes: u16) -> Result<(Reserved, Vec<Ports>)> {
        let reserved = Reserved::default();
        let mut client_ports = Vec::new();
        for place in 0..nodes {
            let port = if first == 0 { Some(0) } else { first.checked_add(place) };
            let port = port.with_context(|| format!("--port {first} leaves no room for {nodes} nodes"))?;
            client_ports.push(reserved.add(port)?);
        }
        let mut cluster = Vec::new();
        for clients in client_ports {
            cluster.push(Ports { clients, controller: reserved.add(0)?, http: reserved.add(0)? });
        }
        Ok((reserved, cluster))
    }

    fn add(&self, port: u16) -> Result<u16> {
        let listener = match bind(port) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                bail!("port {port} is already in use; stop what listens there, or choose another with --port")
            }
            bound => bound.with_context(|| format!("cannot listen on {LOOPBACK}:{port}"))?,
        };
        let port = listener.local_addr()?.port();
        self.0.lock().insert(port, listener);
        Ok(port)
    }
}

fn bind(port: u16) -> io::Result<std::net::TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((LOOPBACK, port).into())?;
    socket.listen(BACKLOG)?.into_std()
}

impl Network for Reserved {
    fn listen<'a>(&'a self, _host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let listener = self.0.lock().remove(&port).ok_or(ErrorKind::AddrNotAvailable)?;
            // Only now does it join a runtime: the controller has its own.
            Ok(Box::new(TcpListener::from_std(listener)?) as Box<dyn Listener>)
        })
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        OsNetwork.connect(host, port)
    }
}
