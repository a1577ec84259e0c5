//! The HTTP proxy of a sandbox: tunnels for `CONNECT`, and plain requests one by one, since each may name another host.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::task::spawn_local;

use super::gate::Gate;
use super::link::Link;
use crate::grants::HostRule;

type Body = Either<Incoming, Full<Bytes>>;

pub async fn serve(client: TcpStream, gate: Rc<Gate>) -> Option<()> {
    let tunnel = Rc::new(Cell::new(None));
    let answer = |request| {
        let (gate, tunnel) = (gate.clone(), tunnel.clone());
        async move { Ok::<_, Infallible>(respond(request, &gate, &tunnel).await.unwrap_or_else(failure)) }
    };
    let mut server = hyper::server::conn::http1::Builder::new();
    server.timer(TokioTimer::new()).preserve_header_case(true).auto_date_header(false).half_close(true);
    server.serve_connection(TokioIo::new(client), service_fn(answer)).with_upgrades().await.ok()?;
    let (client, host) = tunnel.take()?;
    host.join(TokioIo::new(client.await.ok()?)).await
}

/// For a `CONNECT`, leaves the two ends in `tunnel`.
async fn respond(
    mut request: Request<Incoming>,
    gate: &Gate,
    tunnel: &Cell<Option<(OnUpgrade, Link)>>,
) -> io::Result<Response<Body>> {
    let is_tunnel = request.method() == Method::CONNECT;
    let wanted = host_of(request.uri(), is_tunnel).ok_or(io::ErrorKind::InvalidInput)?;
    let host = gate.connect(wanted).await?;
    if is_tunnel {
        tunnel.set(Some((hyper::upgrade::on(request), host)));
        return Ok(Response::new(Either::Right(Full::default())));
    }
    // The address may serve other sites too, and the header must not choose one that is not granted.
    let site = request.headers().get(HOST).and_then(|site| site.to_str().ok()?.parse().ok());
    let authority =
        request.uri().authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
    let authority = HeaderValue::from_str(authority).map_err(io::Error::other)?;
    *request.uri_mut() = request.uri().path_and_query().cloned().map_or(Uri::from_static("/"), Uri::from);
    let headers = request.headers_mut();
    if !site.is_some_and(|site| gate.allows(&site)) {
        headers.insert(HOST, authority);
    }
    headers.remove(PROXY_AUTHORIZATION);
    headers.remove("proxy-connection");
    let exchange = async {
        let mut client = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) =
            client.preserve_header_case(true).handshake(TokioIo::new(host.stream)).await?;
        spawn_local(connection);
        sender.send_request(request).await
    };
    Ok(exchange.await.map_err(io::Error::other)?.map(Either::Left))
}

fn host_of(uri: &Uri, is_tunnel: bool) -> Option<HostRule> {
    let port = if is_tunnel { uri.port_u16()? } else { uri.port_u16().unwrap_or(80) };
    let host: HostRule = format!("{}:{port}", uri.host()?).parse().ok()?;
    (!host.is_wildcard && (is_tunnel || uri.scheme_str() == Some("http"))).then_some(host)
}

fn failure(error: io::Error) -> Response<Body> {
    let mut response = Response::new(Either::Right(Full::from(format!("{error}\n"))));
    *response.status_mut() = match error.kind() {
        io::ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
        io::ErrorKind::InvalidInput => StatusCode::BAD_REQUEST,
        _ => StatusCode::BAD_GATEWAY,
    };
    response
}
