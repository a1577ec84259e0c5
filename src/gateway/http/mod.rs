//! The gateway on streamable HTTP.
//!
//! A request passes the [`guard`], has its headers checked in [`inspect`], and is handed to one of the [`sessions`].
//! The session's messages come back through an [`exchange`] and become the [`response`]. Routing is the same as on
//! stdio, and a message's bytes are as unchanged.

mod exchange;
mod guard;
mod idle;
mod inspect;
mod listener;
mod meter;
mod options;
mod response;
mod routes;
mod sessions;
mod token;

use tokio::net::TcpListener;

use self::guard::Guard;
pub use self::options::Options;
use self::sessions::Sessions;
use super::shared::SharedState;
use crate::fault::{Code, Result};

pub struct Server {
    listener: TcpListener,
    router: axum::Router,
    pub url: String,
}

impl Server {
    pub async fn bind(shared: SharedState, options: Options) -> Result<Self> {
        let guard = Guard::new(&options)?;
        crate::os::posix::raise_file_limit();
        let bound =
            listener::bind(options.address).and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.map_err(|error| {
            let hint = "Choose another address; port 0 takes any that is free.";
            Code::IoError.fault(format!("cannot listen on {}: {error}", options.address), hint)
        })?;
        let router = routes::router(guard, Sessions::new(shared, options.session_idle));
        Ok(Self { listener, router, url: format!("http://{address}{}", routes::PATH) })
    }

    pub async fn serve(self) {
        listener::serve(self.listener, self.router).await;
    }
}
