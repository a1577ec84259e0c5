//! `ps`: reports what runs, for whom, and at what cost.

use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::traffic::Traffic;
use crate::cli::overview::{Overview, Row, Savings};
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
    let (overview, mut traffic) = (Overview::ask(state).await?, Traffic::new(state));
    traffic.update();
    Ok(answer(receipt, overview.rows(state, &traffic)))
}

pub fn answer(receipt: Receipt, servers: Vec<Row>) -> Answer {
    Answer::new(&ProcessList { receipt, saved: Savings::of_all(&servers), servers }, 0)
}
