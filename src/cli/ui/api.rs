//! `POST /api`: runs one of the page's commands, and answers with its receipt. Only the page uses this route, and it
//! changes with the page.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::post;
use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::task::{JoinSet, spawn_local};

use super::{calls, history};
use crate::audit::tally::Tally;
use crate::audit::traffic::Traffic;
use crate::catalog::loader;
use crate::cli::commands::{call, ps, setup, tools};
use crate::cli::costs::{self, Costs};
use crate::cli::operation;
use crate::cli::overview::Overview;
use crate::config::store;
use crate::control::protocol::Operation;
use crate::fault::{Code, Result};
use crate::gateway::SharedState;
use crate::process::blocking;
use crate::receipt::{Answer, Receipt};
use crate::secret_store;
use crate::secrets::Secrets;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(Deserialize, strum::IntoStaticStr)]
#[serde(tag = "command", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Request {
    Ps,
    Calls(calls::Filter),
    Costs,
    Logs {
        id: ServerId,
    },
    Tools {
        id: ServerId,
    },
    /// `arguments` is JSON as the user has written it, so no number loses a digit.
    Call {
        id: ServerId,
        name: String,
        arguments: String,
    },
    Setup,
    Start {
        id: ServerId,
    },
    Stop {
        id: ServerId,
    },
    Restart {
        id: ServerId,
    },
    Diff {
        id: ServerId,
    },
    Pin {
        id: ServerId,
    },
}

#[derive(Clone)]
struct Api {
    shared: SharedState,
    traffic: Arc<Mutex<Traffic>>,
    tally: Arc<Mutex<Tally>>,
}

pub fn route(shared: SharedState) -> Router {
    let traffic = Arc::new(Traffic::new(&shared.state_dir).into());
    let tally = Arc::new(Tally::new(&shared.state_dir).into());
    Router::new().route("/api", post(respond)).with_state(Api { shared, traffic, tally })
}

async fn respond(State(api): State<Api>, body: Bytes) -> impl IntoResponse {
    // Commands belong to this thread. If the page goes away, dropping the set ends the work for it.
    let mut work = JoinSet::new();
    work.spawn_local(async move { api.answer(&body).await });
    ([(CONTENT_TYPE, "application/json")], work.join_all().await.remove(0).line)
}

impl Api {
    async fn answer(self, body: &[u8]) -> Answer {
        let request = serde_json::from_slice::<Request>(body).map_err(|error| {
            Code::InvalidArgument.fault(format!("the request cannot be read: {error}"), "Reload the page.")
        });
        let receipt = Receipt::new(request.as_ref().map_or("ui", Into::into), None, None);
        let answer = async { self.carry_out(request?, receipt.clone()).await }.await;
        answer.unwrap_or_else(|fault| receipt.with_error(fault))
    }

    async fn carry_out(self, request: Request, receipt: Receipt) -> Result<Answer> {
        let state = self.shared.state_dir.clone();
        let operation = match request {
            Request::Ps => {
                let overview = Overview::ask(&state).await?;
                return self
                    .with_traffic(move |traffic| ps::answer(receipt, overview.rows(&state, traffic)))
                    .await;
            }
            Request::Calls(filter) => {
                return self
                    .with_traffic(move |traffic| Answer::new(&calls::select(traffic, &filter), 0))
                    .await;
            }
            Request::Costs => {
                let servers = costs::weigh(&state, &self.shared.catalog(), None).await;
                let count = move || Costs::new(servers, &mut self.tally.lock());
                return blocking::run(move || Ok(Answer::new(&count(), 0))).await;
            }
            Request::Logs { id } => {
                return blocking::run(move || Ok(Answer::new(&history::of(&state, &id), 0))).await;
            }
            Request::Tools { id } => {
                return Ok(Answer::new(&tools::offered(&state, &loader::load(&state), Some(&id))?, 0));
            }
            Request::Call { id, name, arguments } => {
                let outcome = call::through(self.shared, &name, &arguments).await;
                let secrets = secrets_of(&state, &id).await;
                let result = outcome.map_err(|fault| secrets.redact_fault(fault))?.line;
                return Ok(Answer::new(&json!({"result": secrets.redact(&result)}), 0));
            }
            Request::Setup => return Ok(receipt.with_rows(setup::survey(&state).await?)),
            Request::Start { id } => Operation::Start { id: Some(id) },
            Request::Stop { id } => Operation::Stop { id: Some(id), forget: false },
            Request::Restart { id } => Operation::Restart { id: Some(id) },
            Request::Diff { id } => Operation::Diff { id },
            Request::Pin { id } => Operation::Pin { id },
        };
        // A task of its own, so that an operation runs to its end whether or not the page stays.
        let sent =
            spawn_local(async move { operation::execute_with_progress(&state, operation, drop).await });
        sent.await.expect("a panic ends the process")
    }

    /// Brings the calls up to date, and runs `work` where it holds up no other request.
    async fn with_traffic(self, work: impl FnOnce(&Traffic) -> Answer + Send + 'static) -> Result<Answer> {
        let traffic = self.traffic;
        blocking::run(move || {
            let mut traffic = traffic.lock();
            traffic.update();
            Ok(work(&traffic))
        })
        .await
    }
}

/// The secrets that the server would be started with by this process. None, if its entry cannot be resolved here.
async fn secrets_of(state: &StateDir, id: &ServerId) -> Secrets {
    let environment = async { secret_store::environment(state, id, store::load(state, id)?).await }.await;
    Secrets::new(&environment.unwrap_or_default().secrets)
}
