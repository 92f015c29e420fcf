use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use klamm_host::net::{Listener, Stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::{Connected, TcpConnectInfo};

const MAX_CONNECTIONS: usize = 4096;
const MAX_CALLS_PER_CONNECTION: u32 = 1024;
/// Only frees what a vanished client holds; clients watch for a dead server themselves.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const SHUTDOWN_GRACE: Duration = Duration::from_millis(250);

/// Serves `routes` until `shutdown` resolves, then gives calls in progress a moment to finish.
///
/// Every connection is cut when this returns or is dropped, so an endless stream cannot hold up a stop.
pub async fn serve(
    listener: Box<dyn Listener>,
    routes: Routes,
    shutdown: impl Future<Output = ()>,
) -> Result<(), tonic::transport::Error> {
    let cut = CancellationToken::new();
    let _cut_at_the_end = cut.clone().drop_guard();
    let acceptor = Acceptor { listener, room: Arc::new(Semaphore::new(MAX_CONNECTIONS)), cut };
    let incoming = futures::stream::unfold(acceptor, |acceptor| async {
        Some((Ok::<_, Infallible>(acceptor.next().await), acceptor))
    });
    let shutdown = shutdown.shared();
    let serving = Server::builder()
        .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_INTERVAL))
        .add_routes(routes)
        .serve_with_incoming_shutdown(incoming, shutdown.clone());
    tokio::select! {
        biased;
        served = pin!(serving) => served,
        () = shutdown.then(|()| tokio::time::sleep(SHUTDOWN_GRACE)) => Ok(()),
    }
}

struct Acceptor {
    listener: Box<dyn Listener>,
    room: Arc<Semaphore>,
    cut: CancellationToken,
}

impl Acceptor {
    async fn next(&self) -> Connection {
        loop {
            match self.listener.accept().await {
                Ok((stream, peer)) => match Arc::clone(&self.room).try_acquire_owned() {
                    Ok(room) => {
                        let cut = Box::pin(self.cut.clone().cancelled_owned());
                        return Connection { stream, peer, cut, _room: room };
                    }
                    Err(_) => {
                        tracing::warn!(%peer, "refused a controller connection: {MAX_CONNECTIONS} are open")
                    }
                },
                // Such as running out of file descriptors, which passes.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a controller connection");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }
}

struct Connection {
    stream: Box<dyn Stream>,
    peer: SocketAddr,
    cut: Pin<Box<WaitForCancellationFutureOwned>>,
    _room: OwnedSemaphorePermit,
}

impl Connection {
    fn stream(&mut self, cx: &mut Context<'_>) -> io::Result<Pin<&mut dyn Stream>> {
        match self.cut.as_mut().poll(cx) {
            Poll::Ready(()) => Err(io::ErrorKind::ConnectionAborted.into()),
            Poll::Pending => Ok(Pin::new(&mut *self.stream)),
        }
    }
}

impl Connected for Connection {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        TcpConnectInfo { local_addr: None, remote_addr: Some(self.peer) }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream(cx)?.poll_read(cx, out)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.stream(cx)?.poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream(cx)?.poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream(cx)?.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream(cx)?.poll_shutdown(cx)
    }
}
