//! The gateway on streamable HTTP.
//!
//! A request passes the [`guard`], has its headers checked in [`inspect`], and is handed to one of the [`sessions`].
//! The session's messages come back through an [`exchange`] and become the [`response`]. Routing is the same as on
//! stdio, and a message's bytes are as unchanged.

mod exchange;
mod guard;
mod idle;
mod inspect;
pub mod listener;
mod meter;
mod options;
mod response;
mod routes;
mod sessions;
pub mod token;

use std::sync::Arc;

use tokio::net::TcpListener;

pub use self::guard::{Guard, host_of};
pub use self::options::Options;
use self::sessions::Sessions;
use super::shared::SharedState;
use crate::fault::Result;

pub struct Server {
    listener: TcpListener,
    router: axum::Router,
    pub url: String,
}

impl Server {
    /// `other_routes` are served beside MCP, under the same token.
    pub fn bind(shared: SharedState, options: Options, other_routes: axum::Router) -> Result<Self> {
        let guard = Arc::new(Guard::new(&options)?);
        crate::os::posix::raise_file_limit();
        let (listener, address) = listener::open(options.address)?;
        let sessions = Sessions::new(shared, options.session_idle);
        let router = routes::router(guard.clone(), sessions).merge(guard.protect(other_routes));
        Ok(Self { listener, router, url: format!("http://{address}{}", routes::PATH) })
    }

    pub async fn serve(self) {
        listener::serve(self.listener, self.router).await;
    }
}
