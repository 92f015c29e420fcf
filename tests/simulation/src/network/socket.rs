//! The network as a process sees it.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Buf;
use futures::future::BoxFuture;
use klamm_host::net::{Listener, Network, Stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{Backlog, Ending, Packet, Place, SharedWires, Socket};

#[derive(Clone)]
pub struct Interface {
    pub wires: SharedWires,
    pub place: Place,
}

struct Port {
    interface: Interface,
    number: u16,
}

struct Connection {
    wires: SharedWires,
    socket: usize,
}

fn address(place: Place, port: u16) -> SocketAddr {
    SocketAddr::from(([192, 0, 2, place as u8], port))
}

impl Network for Interface {
    fn listen<'a>(&'a self, _: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            self.wires.lock().listeners.insert((self.place, port), Backlog::default());
            Ok(Box::new(Port { interface: self.clone(), number: port }) as Box<dyn Listener>)
        })
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        Box::pin(async move {
            let peer =
                host.strip_prefix("node-").and_then(|id| id.parse().ok()).ok_or(ErrorKind::NotFound)?;
            let connection = {
                let mut wires = self.wires.lock();
                let socket = wires.sockets.len();
                wires.sockets.push(Socket { place: self.place, port, open: true, ..Socket::default() });
                wires.sockets.push(Socket { place: peer, port, ..Socket::default() });
                wires.send(socket, Packet::Connect);
                Connection { wires: self.wires.clone(), socket }
            };
            poll_fn(|cx| connection.poll_accepted(cx)).await?;
            Ok(Box::new(connection) as Box<dyn Stream>)
        })
    }
}

impl Listener for Port {
    fn accept(&self) -> BoxFuture<'_, io::Result<(Box<dyn Stream>, SocketAddr)>> {
        Box::pin(poll_fn(|cx| {
            let mut wires = self.interface.wires.lock();
            let backlog = wires.listeners.get_mut(&(self.interface.place, self.number));
            let backlog = backlog.ok_or(ErrorKind::NotConnected)?;
            let Some(socket) = backlog.sockets.pop_front() else {
                backlog.acceptor = Some(cx.waker().clone());
                return Poll::Pending;
            };
            let stream: Box<dyn Stream> =
                Box::new(Connection { wires: self.interface.wires.clone(), socket });
            Poll::Ready(Ok((stream, address(wires.sockets[socket ^ 1].place, socket as u16))))
        }))
    }

    fn local_address(&self) -> io::Result<SocketAddr> {
        Ok(address(self.interface.place, self.number))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        let mut wires = self.interface.wires.lock();
        let backlog = wires.listeners.remove(&(self.interface.place, self.number));
        backlog.into_iter().flat_map(|backlog| backlog.sockets).for_each(|socket| wires.close(socket));
    }
}

impl Connection {
    fn poll_accepted(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let socket = &mut self.wires.lock().sockets[self.socket];
        if socket.accepted {
            Poll::Ready(Ok(()))
        } else if socket.ending.is_some() {
            Poll::Ready(Err(ErrorKind::ConnectionRefused.into()))
        } else {
            socket.reader = Some(cx.waker().clone());
            Poll::Pending
        }
    }
}

impl Stream for Connection {}

impl AsyncRead for Connection {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let socket = &mut self.wires.lock().sockets[self.socket];
        match (socket.inbox.len(), socket.ending) {
            (0, None) => {
                socket.reader = Some(cx.waker().clone());
                Poll::Pending
            }
            (0, Some(Ending::Reset)) => Poll::Ready(Err(ErrorKind::ConnectionReset.into())),
            (waiting, _) => {
                let taken = waiting.min(out.remaining());
                out.put_slice(&socket.inbox[..taken]);
                socket.inbox.advance(taken);
                Poll::Ready(Ok(()))
            }
        }
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut wires = self.wires.lock();
        let socket = &wires.sockets[self.socket];
        if !socket.open || socket.ending == Some(Ending::Reset) {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let mut bytes = Vec::new();
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        let written = bytes.len();
        wires.send(self.socket, Packet::Data(bytes));
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.wires.lock().send(self.socket, Packet::End(Ending::Finished));
        Poll::Ready(Ok(()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.wires.lock().close(self.socket);
    }
}
