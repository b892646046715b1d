//! `/metrics`, `/healthz` and `/readyz`: one request for each connection.

use std::sync::Arc;
use std::time::Duration;

use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::Shared;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 128;
/// After a failure to accept, such as for want of file descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// Returns only if it cannot start.
pub(super) fn serve(listener: std::net::TcpListener, shared: &Arc<Shared>) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (listener, room) =
            (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        while let Ok(place) = room.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE).await;
                continue;
            };
            let shared = shared.clone();
            let service = service_fn(move |request| std::future::ready(answer(&request, &shared)));
            let mut server = http1::Builder::new();
            server.keep_alive(false).max_buf_size(MAX_REQUEST_BYTES);
            let connection = server.serve_connection(TokioIo::new(stream), service);
            // A client that leaves early is its own concern.
            tokio::spawn(async { drop((tokio::time::timeout(PATIENCE, connection).await, place)) });
        }
        Ok(())
    })
}

fn answer<B>(request: &Request<B>, shared: &Shared) -> hyper::http::Result<Response<String>> {
    let check = |holds: bool, otherwise: &str| match holds {
        true => (StatusCode::OK, "ok\n".to_owned()),
        false => (StatusCode::SERVICE_UNAVAILABLE, format!("{otherwise}\n")),
    };
    let (status, body) = match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            (StatusCode::METHOD_NOT_ALLOWED, String::new())
        }
        "/metrics" => match shared.metrics.text() {
            Ok(text) => (StatusCode::OK, text),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
        },
        "/healthz" => check(shared.is_alive(), "the watches have stalled"),
        "/readyz" => check(shared.is_ready(), "the cluster has not been read"),
        _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".to_owned()),
    };
    let text = "text/plain; version=0.0.4; charset=utf-8";
    Response::builder().status(status).header(CONTENT_TYPE, text).body(body)
}
