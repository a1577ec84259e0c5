//! The gateway on streamable HTTP.
//!
//! A request passes the [`guard`], is held against its headers in [`inspect`], and is handed to one of the
//! [`sessions`]. What that session has to say comes back through an [`exchange`], as the [`response`].
//! Routing is the same as on stdio, and so is what becomes of the bytes: nothing.

mod exchange;
mod guard;
mod inspect;
mod listener;
mod meter;
mod response;
mod routes;
mod sessions;
mod token;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::net::TcpListener;

pub use self::exchange::Exchanges;
use self::guard::Guard;
use self::sessions::Sessions;
use super::Source;
use crate::fault::{Code, Result};

pub struct Options {
    pub address: SocketAddr,
    /// `None` for a gateway that anyone on this machine may use.
    pub token_file: Option<PathBuf>,
    /// The names under which a proxy or a tunnel reaches it.
    pub public_hosts: Vec<String>,
    pub session_idle: Duration,
}

pub struct Server {
    listener: TcpListener,
    router: axum::Router,
    pub url: String,
}

impl Server {
    pub async fn bind(source: Source, options: Options) -> Result<Self> {
        let guard = Guard::new(&options)?;
        crate::os::posix::raise_file_limit();
        let bound =
            listener::bind(options.address).and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.map_err(|error| {
            let hint = "Choose another address; port 0 takes any that is free.";
            Code::IoError.fault(format!("cannot listen on {}: {error}", options.address), hint)
        })?;
        let router = routes::router(guard, Sessions::new(source, options.session_idle));
        Ok(Self { listener, router, url: format!("http://{address}{}", routes::PATH) })
    }

    pub async fn serve(self) {
        listener::serve(self.listener, self.router).await;
    }
}
