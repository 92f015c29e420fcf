//! Loopback ports that nothing else can be given.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, getsockname, socket_with, sockopt};

/// A socket that is bound but never listens. Linux then gives its number to no other test and to
/// no outgoing connection, while a broker can still listen on it, restarts included.
pub struct Port {
    address: SocketAddr,
    _holder: OwnedFd,
}

impl Port {
    pub fn reserve() -> Self {
        Self::try_reserve().expect("a free loopback port")
    }

    fn try_reserve() -> io::Result<Self> {
        let holder = socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        sockopt::set_socket_reuseaddr(&holder, true)?;
        bind(&holder, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
        Ok(Self { address: getsockname(&holder)?.try_into()?, _holder: holder })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
