//! `ui`: serves the web page on loopback.
//!
//! The page is the files in `page/`, which are compiled in as they are. It draws what the [`api`] answers, and that is
//! what the commands would answer. Every request must pass the [`admission`], and all but those for the page's own
//! [`files`] need the token.

mod admission;
mod api;
mod browser;
mod calls;
mod files;
mod history;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::middleware;
use serde_json::json;
use url::form_urlencoded;

use super::{metrics, render};
use crate::fault::{Fault, Result};
use crate::gateway::SharedState;
use crate::gateway::http::{Guard, listener, token};
use crate::process::signals::Signals;
use crate::random;
use crate::receipt::Answer;
use crate::state_dir::StateDir;
use crate::telemetry::{self, Transport};

#[derive(clap::Args)]
pub struct Ui {
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// The port on loopback [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// Keep the token in this file, as for a scraper of /metrics [default: a new token for each run]
    #[arg(long, value_name = "F")]
    token_file: Option<PathBuf>,
}

impl Ui {
    pub async fn serve(self) -> Result<()> {
        let state = StateDir::open()?;
        let token = match &self.token_file {
            Some(path) => token::read_or_make(
                &std::path::absolute(path).map_err(|error| Fault::io("find", path, error))?,
            )?,
            None => random::token(),
        };
        let mut signals = Signals::listen();
        let (listener, address) = listener::open((Ipv4Addr::LOCALHOST, self.port.unwrap_or(0)).into())?;
        // A browser sends the fragment to nobody.
        let url = format!(
            "http://{address}/#token={}",
            String::from_iter(form_urlencoded::byte_serialize(token.as_bytes()))
        );
        let shared = SharedState::open(state.clone(), telemetry::start_traces(&state, Transport::Stdio))?;
        let data = api::route(shared.clone()).merge(metrics::route(shared, false));
        let router = Arc::new(Guard::with_token(token)).protect(data).fallback_service(files::route());
        tokio::spawn(listener::serve(listener, router.layer(middleware::from_fn(admission::check))));

        render::print_receipt(&Answer::new(&json!({"url": url}), 0));
        render::print_aside("The page works until Ctrl-C ends this command.");
        let _redirect = (!self.no_open).then(|| browser::open(&state, &url));
        signals.next().await;
        Ok(())
    }
}
