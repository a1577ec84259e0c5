//! Asks a plain process whether it is up, over its socket or its port.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::Request;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use url::{Position, Url};

use crate::config::ready::Ready;
use crate::io::connection::Address;
use crate::process::blocking;
use crate::receipt::Connection;

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// How many lookups of names may be under way, with those that have outlasted their probes.
const MAX_LOOKUPS: usize = 64;
const MAX_BODY: usize = 64 << 10;

/// What a readiness page may say, as JSON, about the connection of a tunnel to its service.
#[derive(Default, Deserialize)]
pub struct Health {
    pub connection: Option<Connection>,
    pub reason: Option<String>,
}

/// Probes once, and returns `None` on failure. A `log` probe cannot be repeated, so it always fails here.
pub async fn probe(ready: &Ready, folder: &Path) -> Option<Health> {
    let connect =
        async |socket| UnixStream::connect(&Address::of(&folder.join(socket)).ok()?.path).await.ok();
    let probe = async {
        match ready {
            Ready::Socket(socket) => connect(socket).await.map(|_| Health::default()),
            Ready::Http(url, Some(socket)) => get(connect(socket).await?, url).await,
            Ready::Http(url, None) => {
                get(TcpStream::connect(&addresses(url).await?[..]).await.ok()?, url).await
            }
            Ready::Log(_) => None,
        }
    };
    timeout(PROBE_TIMEOUT, probe).await.ok()?
}

/// A name is looked up on another thread, since the system's resolver blocks and cannot be cancelled.
async fn addresses(url: &Url) -> Option<Vec<SocketAddr>> {
    static LOOKUPS: Semaphore = Semaphore::const_new(MAX_LOOKUPS);
    if url.domain().is_none() {
        return url.socket_addrs(|| None).ok();
    }
    let (url, permit) = (url.clone(), LOOKUPS.acquire().await.ok()?);
    let look_up = move || {
        let _permit = permit;
        Ok(url.socket_addrs(|| None).ok())
    };
    blocking::run(look_up).await.ok()?
}

async fn get(stream: impl AsyncRead + AsyncWrite + Unpin, url: &Url) -> Option<Health> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
    let request = Request::get(&url[Position::BeforePath..]).header("host", url.authority());
    let request = request.body(Empty::<Bytes>::new()).ok()?;
    let exchange = async move {
        let response =
            sender.send_request(request).await.ok().filter(|response| response.status().is_success())?;
        let body = Limited::new(response.into_body(), MAX_BODY).collect().await.map(|body| body.to_bytes());
        Some(serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default())
    };
    tokio::join!(exchange, connection).0
}
