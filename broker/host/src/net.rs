//! The network seam: named addresses, listeners and byte streams.

use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::BorrowedFd;

use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

pub trait Network: Send + Sync + 'static {
    /// An empty `host` listens on every interface.
    fn listen<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>>;

    /// Resolves `host` anew on every call, since pods change their addresses.
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>>;

    /// Learns whether anything listens there, without saying a word to it.
    fn knock<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move { self.connect(host, port).await.map(drop) })
    }
}

pub trait Listener: Send + Sync + 'static {
    /// Safe to cancel.
    fn accept(&self) -> BoxFuture<'_, io::Result<(Box<dyn Stream>, SocketAddr)>>;

    fn local_address(&self) -> io::Result<SocketAddr>;
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin + 'static {
    /// `None` where the bytes must pass through this process.
    fn zero_copy(&self) -> Option<&dyn ZeroCopy> {
        None
    }
}

/// Sends from the page cache straight to a socket.
pub trait ZeroCopy: Sync {
    /// While corked, short writes wait for what follows them instead of leaving as packets of their own.
    fn cork(&self, corked: bool) -> io::Result<()>;

    fn send_file<'a>(&'a self, file: BorrowedFd<'a>, range: Range<u64>) -> BoxFuture<'a, io::Result<()>>;
}

pub struct OsNetwork;

impl Network for OsNetwork {
    fn listen<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let listener = if host.is_empty() {
                // The IPv6 wildcard takes IPv4 too, but not every kernel has IPv6.
                let wildcards = [SocketAddr::from(([0u8; 16], port)), SocketAddr::from(([0u8; 4], port))];
                TcpListener::bind(&wildcards[..]).await?
            } else {
                TcpListener::bind((host, port)).await?
            };
            // A thousand clients may reconnect at once; the default backlog would drop most.
            rustix::net::listen(&listener, 4096)?;
            Ok(Box::new(listener) as Box<dyn Listener>)
        })
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        Box::pin(async move { without_delay(TcpStream::connect((host, port)).await?) })
    }
}

impl Listener for TcpListener {
    fn accept(&self) -> BoxFuture<'_, io::Result<(Box<dyn Stream>, SocketAddr)>> {
        Box::pin(async move {
            let (stream, peer) = TcpListener::accept(self).await?;
            Ok((without_delay(stream)?, SocketAddr::new(peer.ip().to_canonical(), peer.port())))
        })
    }

    fn local_address(&self) -> io::Result<SocketAddr> {
        self.local_addr()
    }
}

impl Stream for TcpStream {
    #[cfg(target_os = "linux")]
    fn zero_copy(&self) -> Option<&dyn ZeroCopy> {
        Some(self)
    }
}

#[cfg(target_os = "linux")]
impl ZeroCopy for TcpStream {
    fn cork(&self, corked: bool) -> io::Result<()> {
        Ok(rustix::net::sockopt::set_tcp_cork(self, corked)?)
    }

    fn send_file<'a>(&'a self, file: BorrowedFd<'a>, mut range: Range<u64>) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            while !range.is_empty() {
                let left = usize::try_from(range.end - range.start).unwrap_or(usize::MAX);
                let send = || Ok(rustix::fs::sendfile(self, file, Some(&mut range.start), left)?);
                if self.async_io(tokio::io::Interest::WRITABLE, send).await? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            Ok(())
        })
    }
}

fn without_delay(stream: TcpStream) -> io::Result<Box<dyn Stream>> {
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}
