//! `ps`: reports what runs, for whom, and at what cost.

use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::traffic::Traffic;
use crate::cli::overview::{self, Row, Savings};
use crate::fault::Result;
use crate::receipt::{Answer, Receipt};
use crate::state_dir::StateDir;

#[derive(Serialize, JsonSchema)]
pub struct ProcessList {
    #[serde(flatten)]
    receipt: Receipt,
    servers: Vec<Row>,
    saved: Savings,
}

pub async fn run(state: &StateDir, receipt: Receipt) -> Result<Answer> {
    report(state, &mut Traffic::new(state), receipt).await
}

/// For a process that reports again and again, and so reads only what is new in the audit log.
pub async fn report(state: &StateDir, traffic: &mut Traffic, receipt: Receipt) -> Result<Answer> {
    let servers = overview::rows(state, traffic).await?;
    Ok(Answer::new(&ProcessList { receipt, saved: Savings::of_all(&servers), servers }, 0))
}
