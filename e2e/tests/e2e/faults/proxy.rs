//! A loopback proxy between fairq and the API server, which misbehaves on request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, bail};
use bytes::Bytes;
use fairq_e2e::*;
use futures::{StreamExt, TryStreamExt};
use http::{Request, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::config::{KubeConfigOptions, Kubeconfig};
use regex::Regex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Throttled,
    ServerError,
    /// The request is carried out, and the connection is closed without a reply.
    LostReply,
}

#[derive(Default)]
pub struct State {
    /// Whether some of every kind of request meet a fault.
    pub faulty: bool,
    pub refuses_leases: bool,
    /// Calls whose path ends with this are held back.
    pub delays: Option<&'static str>,
    /// How many it has been asked for.
    pub evictions: usize,
    /// The faults that bindings have met.
    pub binding_faults: BTreeMap<Fault, usize>,
    /// The pods that it was asked to bind.
    pub bound: Vec<String>,
    /// The collections whose watches are too old to resume, until they are listed again.
    pub expired: BTreeSet<String>,
    watched: BTreeSet<String>,
    requests: BTreeMap<String, usize>,
}

impl State {
    /// Faults come in a fixed rhythm for each kind of request, so no run is unlucky.
    fn fault(&mut self, path: &str) -> Option<Fault> {
        let kind = path.rsplit('/').next().unwrap_or_default();
        if self.refuses_leases && path.contains("/leases") {
            return Some(Fault::ServerError);
        }
        let count = self.requests.entry(kind.to_owned()).or_default();
        *count += usize::from(self.faulty);
        let fault = match *count % 15 {
            _ if !self.faulty => return None,
            1 => Fault::LostReply,
            6 => Fault::Throttled,
            11 => Fault::ServerError,
            _ => return None,
        };
        if kind == "binding" {
            *self.binding_faults.entry(fault).or_default() += 1;
        }
        Some(fault)
    }
}

struct Shared {
    upstream: kube::Client,
    state: Mutex<State>,
    watches_cut: watch::Sender<bool>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    url: String,
    server: JoinHandle<()>,
}

impl Proxy {
    /// It forwards with the rights of the chart's service account.
    pub fn start(c: &Cluster) -> Self {
        let kubeconfig = Kubeconfig::read_from(c.plane().scheduler_kubeconfig().must()).must();
        block_on(async {
            let options = KubeConfigOptions::default();
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.must();
            (config.default_retry, config.proxy_url) = (false, None);
            let shared = Arc::new(Shared {
                upstream: config.try_into().must(),
                state: Mutex::default(),
                watches_cut: watch::Sender::new(false),
            });
            let listener = TcpListener::bind("127.0.0.1:0").await.must();
            let url = format!("http://{}", listener.local_addr().must());
            Self { server: tokio::spawn(serve(listener, shared.clone())), shared, url }
        })
    }

    /// A replica of fairq that reaches the API server through this proxy.
    pub fn launch<'a>(&self, c: &'a Cluster) -> Launch<'a> {
        let name = format!("proxy-{}", self.url.rsplit(':').next().unwrap());
        c.launch().kubeconfig(
            c.plane().write_kubeconfig(&name, &self.url, "none", CHART_NAMESPACE).must(),
        )
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state()
    }

    /// Cuts every watch while `unseen` runs. The API server then finds each too old to resume.
    pub fn expire_watches(&self, unseen: impl FnOnce()) {
        self.shared.watches_cut.send_replace(true);
        unseen();
        let mut state = self.state();
        state.expired = state.watched.clone();
        self.shared.watches_cut.send_replace(false);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let shared = shared.clone();
        let service = service_fn(move |request| shared.clone().forward(request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// An error closes the connection.
    async fn forward(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let path = head.uri.path().to_owned();
        let is_watch = head.uri.query().is_some_and(|query| query.contains("watch="));
        let mut cut = self.watches_cut.subscribe();
        if is_watch {
            cut.wait_for(|cut| !cut).await?;
        }

        let fault = {
            let mut state = self.state();
            if let Some(pod) = path.strip_suffix("/binding").and_then(|pod| pod.rsplit('/').next())
            {
                state.bound.push(pod.to_owned());
            }
            if !is_watch {
                state.expired.remove(&path);
            } else if state.expired.contains(&path) {
                let uri = head.uri.to_string();
                head.uri = Regex::new(r"resourceVersion=\d+")?
                    .replace(&uri, "resourceVersion=1")
                    .parse()?;
            } else {
                state.watched.insert(path.clone());
            }
            state.fault(&path)
        };
        match fault {
            Some(Fault::Throttled) => return refusal(429),
            Some(Fault::ServerError) => return refusal(500),
            _ => {}
        }

        head.headers.remove(header::AUTHORIZATION);
        head.headers.remove(header::HOST);
        if path.ends_with("/eviction") {
            self.state().evictions += 1;
        }
        while self.state().delays.is_some_and(|ending| path.ends_with(ending)) {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        let reply = self.upstream.send(Request::from_parts(head, body.into())).await?;
        if fault == Some(Fault::LostReply) {
            bail!("the reply is lost");
        }
        let ended = async move { cut.wait_for(|cut| *cut && is_watch).await.is_ok() };
        Ok(reply.map(|body| {
            StreamBody::new(BodyStream::new(body).err_into().take_until(ended)).boxed_unsync()
        }))
    }
}

/// In plain text, as the API server's own throttling is.
fn refusal(code: u16) -> Result<Response<Body>> {
    let body = Full::from("injected fault").map_err(Into::into).boxed_unsync();
    Ok(Response::builder().status(code).header(header::RETRY_AFTER, 1).body(body)?)
}
