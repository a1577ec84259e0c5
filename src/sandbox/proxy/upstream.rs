//! The user's own proxy, which a granted host is reached through if the server's variables name one.

use std::io;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::spawn_local;

use super::link::Link;
use crate::grants::HostRule;
use crate::loopback::is_loopback;

pub struct Upstream(Matcher);

impl Upstream {
    pub fn from_env() -> Self {
        Self(Matcher::from_env())
    }

    pub fn is_used(&self) -> bool {
        self.0.intercept(&Uri::from_static("https://host.invalid")).is_some()
    }

    /// A tunnel to `host`; `None` if that is to be reached directly.
    pub async fn connect(&self, host: &HostRule) -> io::Result<Option<Link>> {
        let scheme = if host.port == Some(80) { "http" } else { "https" };
        let uri = format!("{scheme}://{host}").parse().map_err(io::Error::other)?;
        let Some(proxy) = self.0.intercept(&uri).filter(|_| !is_loopback(&host.host)) else {
            return Ok(None);
        };
        let (Some("http"), Some(name)) = (proxy.uri().scheme_str(), proxy.uri().host()) else {
            return Err(io::Error::other("a sandbox can use your proxy only if that begins with http://"));
        };
        let stream = TcpStream::connect(format!("{name}:{}", proxy.uri().port_u16().unwrap_or(80))).await?;
        let mut request = Request::connect(host.to_string()).header(HOST, host.to_string());
        if let Some(login) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
        let exchange = async {
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            spawn_local(connection.with_upgrades());
            sender.send_request(request).await
        };
        let response = exchange.await.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!("your proxy has answered {}", response.status())));
        }
        let tunnel = hyper::upgrade::on(response).await.map_err(io::Error::other)?;
        let parts = tunnel.downcast::<TokioIo<TcpStream>>().expect("it was made from one");
        Ok(Some(Link { stream: parts.io.into_inner(), greeting: parts.read_buf }))
    }
}
