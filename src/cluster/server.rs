//! `/metrics`, `/healthz` and `/readyz`.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep, timeout};

use super::driver::{Health, wall_time};
use super::write::Writer;

/// Past this the oldest is closed, so that idle clients cannot keep a probe out.
const CONNECTIONS: usize = 128;
const CONNECTION_LIFE: Duration = Duration::from_secs(20);
const LONGEST_REQUEST: usize = 16 * 1024;
/// A page is served again for a second for each megabyte, which bounds the time spent making
/// pages and the memory that slow readers can hold.
const REUSE_PER_BYTE: Duration = Duration::from_micros(1);

pub struct Server {
    writer: &'static Writer,
    health: &'static Health,
    /// The last page of metrics, and when it goes out of date.
    page: Mutex<(Bytes, Instant)>,
}

impl Server {
    pub fn new(writer: &'static Writer, health: &'static Health) -> Self {
        Self { writer, health, page: Mutex::new((Bytes::new(), Instant::now())) }
    }

    pub async fn run(&'static self, listener: TcpListener) {
        let mut connections = VecDeque::<JoinHandle<_>>::new();
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            connections.retain(|connection| !connection.is_finished());
            if connections.len() >= CONNECTIONS
                && let Some(oldest) = connections.pop_front()
            {
                oldest.abort();
            }
            let service = service_fn(move |request| self.answer(request));
            let connection = http1::Builder::new()
                .keep_alive(false)
                .max_buf_size(LONGEST_REQUEST)
                .serve_connection(TokioIo::new(stream), service);
            connections.push_back(tokio::spawn(timeout(CONNECTION_LIFE, connection)));
        }
    }

    async fn answer<B>(&'static self, request: Request<B>) -> Result<Response<Full<Bytes>>, !> {
        let (status, body) = match request.uri().path() {
            _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
                (StatusCode::METHOD_NOT_ALLOWED, "only GET is served\n".into())
            }
            "/metrics" => (StatusCode::OK, self.metrics().await),
            "/healthz" if self.health.is_stuck() => {
                (StatusCode::SERVICE_UNAVAILABLE, "the engine is stuck\n".into())
            }
            "/readyz" if !self.health.is_ready() => {
                (StatusCode::SERVICE_UNAVAILABLE, "the view of the cluster is incomplete\n".into())
            }
            "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".into()),
        };
        let mut response = Response::new(Full::new(body));
        *response.status_mut() = status;
        let text = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        response.headers_mut().insert(CONTENT_TYPE, text);
        Ok(response)
    }

    async fn metrics(&'static self) -> Bytes {
        // The lock goes with the work, which outlives a client that hangs up.
        let mut page = self.page.lock().await;
        if Instant::now() < page.1 {
            return page.0.clone();
        }
        let (api, backlogs) = (&self.writer.api, self.writer.backlogs());
        let render = move || {
            let text = api.metrics.render(
                api.fence.is_open(),
                self.health.is_ready(),
                &backlogs,
                wall_time(),
            );
            let reuse = REUSE_PER_BYTE * u32::try_from(text.len()).unwrap_or(u32::MAX);
            *page = (text.into(), Instant::now() + reuse);
            page.0.clone()
        };
        spawn_blocking(render).await.unwrap_or_default()
    }
}
