//! The route `/metrics`, which `mcp --http` and `ui` serve.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use parking_lot::Mutex;
use tokio::task::spawn_local;

use super::overview::{Overview, Row};
use crate::audit::traffic::Traffic;
use crate::fault::Result;
use crate::gateway::SharedState;
use crate::process::blocking;
use crate::telemetry::metrics::{Metrics, Scope, Usage};

/// With `is_limited`, the route tells only of what the gateway offers.
pub fn route(shared: SharedState, is_limited: bool) -> Router {
    let metrics = Arc::new(Mutex::new(Metrics::new(shared.state_dir.clone())));
    let respond = async move || match scrape(metrics, shared, is_limited).await {
        Ok(text) => Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
        Err(fault) => Err((StatusCode::SERVICE_UNAVAILABLE, fault.to_string())),
    };
    Router::new().route("/metrics", get(respond))
}

/// If the supervisor cannot be asked, only the gauges are missing.
async fn scrape(metrics: Arc<Mutex<Metrics>>, shared: SharedState, is_limited: bool) -> Result<String> {
    let state = shared.state_dir.clone();
    let overview =
        spawn_local(async move { Overview::ask(&state).await }).await.expect("a panic ends the process");
    // Reading the logs and the processes would hold up the calls on this thread.
    blocking::run(move || {
        let (state, catalog) = (&shared.state_dir, shared.catalog());
        let rows = overview.map(|overview| overview.rows(state, &Traffic::new(state))).unwrap_or_default();
        let scope = Scope { catalog: &catalog, is_limited };
        Ok(metrics.lock().scrape(&scope, rows.into_iter().map(usage)))
    })
    .await
}

fn usage(row: Row) -> Usage {
    Usage {
        processes: row.pids.len(),
        clients: row.clients.unwrap_or(0),
        memory_bytes: row.memory_bytes.unwrap_or(0),
        server: row.server_id,
    }
}
