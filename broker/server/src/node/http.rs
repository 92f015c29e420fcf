//! The HTTP listener: `/livez`, `/readyz` and `/metrics`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use klamm_host::net::{Listener, Stream};
use tokio::task::{AbortHandle, JoinSet};
use tracing::{debug, warn};

use super::{Node, Readiness};
use crate::metrics::Scraper;

const MAX_CONNECTIONS: usize = 64;
const MAX_HEADER_BYTES: usize = 32 << 10;
/// For all of a connection's life, which is one request.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Serves the listener until this future is dropped, which closes its connections too.
pub async fn serve(node: Arc<Node>, listener: Box<dyn Listener>) {
    let routes = Router::new()
        .route("/livez", get(|| async { "alive\n" }))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape).with_state(Arc::new(Scraper::new(Arc::clone(&node)))))
        .fallback(|| async { (StatusCode::NOT_FOUND, "try /livez, /readyz or /metrics\n") })
        .with_state(node);
    let mut connections = JoinSet::new();
    let mut by_age: VecDeque<AbortHandle> = VecDeque::new();
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) => by_age.push_back(connections.spawn(answer(stream, routes.clone()))),
            Err(error) => {
                warn!(%error, "cannot accept an HTTP connection");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        by_age.retain(|connection| !connection.is_finished());
        // The oldest gives way, so that idle connections cannot fail a probe and get the node killed.
        if by_age.len() > MAX_CONNECTIONS
            && let Some(oldest) = by_age.pop_front()
        {
            oldest.abort();
        }
    }
}

async fn answer(stream: Box<dyn Stream>, routes: Router) {
    let exchange = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    if let Ok(Err(error)) = tokio::time::timeout(TIME_LIMIT, exchange).await {
        debug!(%error, "an HTTP exchange failed");
    }
}

async fn readiness(State(node): State<Arc<Node>>) -> impl IntoResponse {
    match node.readiness() {
        Readiness::Ready => (StatusCode::OK, "ready\n".to_owned()),
        reason => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {reason}\n")),
    }
}

async fn scrape(State(scraper): State<Arc<Scraper>>) -> impl IntoResponse {
    match scraper.scrape().await {
        Some(page) => Ok(([(CONTENT_TYPE, klamm_metrics::CONTENT_TYPE)], page)),
        None => Err((StatusCode::SERVICE_UNAVAILABLE, "too many scrapes at once\n")),
    }
}

#[cfg(test)]
mod tests {
    use klamm_host::Host;
    use klamm_host::net::{Network, OsNetwork};
    use klamm_settings::NodeSettings;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    async fn start() -> std::net::SocketAddr {
        let listener = OsNetwork.listen("127.0.0.1", 0).await.unwrap();
        let address = listener.local_address().unwrap();
        let settings = NodeSettings::from_pairs([
            ("process.roles", "broker"),
            ("node.id", "2"),
            ("controller.listener.names", "CONTROLLER"),
            ("controller.quorum.voters", "1@localhost:9093"),
        ]);
        // The node is never run, so it stays as it is before recovery.
        tokio::spawn(serve(Node::new(settings.unwrap(), Host::real()), listener));
        address
    }

    async fn exchange(address: std::net::SocketAddr, request: &str) -> String {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn a_node_that_is_not_ready_is_alive_and_says_why() {
        let address = start().await;
        for (request, status, body) in [
            ("GET /livez", "200", "alive\n"),
            ("GET /readyz", "503", "not ready: recovering logs\n"),
            ("GET /", "404", "/metrics\n"),
            ("\0\0\0\x10", "400", ""),
        ] {
            let response = exchange(address, &format!("{request} HTTP/1.1\r\n\r\n")).await;
            assert!(
                response.starts_with(&format!("HTTP/1.1 {status}")) && response.ends_with(body),
                "{response}"
            );
        }
        let metrics = exchange(address, "GET /metrics HTTP/1.1\r\n\r\n").await;
        assert!(metrics.starts_with("HTTP/1.1 200") && metrics.contains("\nklamm_ready 0\n"), "{metrics}");
    }

    #[tokio::test]
    async fn idle_connections_make_way_for_a_probe() {
        let address = start().await;
        let mut idle = Vec::new();
        for _ in 0..MAX_CONNECTIONS {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        assert!(exchange(address, "GET /livez HTTP/1.1\r\n\r\n").await.ends_with("alive\n"));
        let closed = tokio::time::timeout(TIME_LIMIT / 2, idle[0].read_u8()).await;
        assert!(closed.is_ok_and(|read| read.is_err()));
    }
}
