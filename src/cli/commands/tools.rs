//! `tools`: lists the tools that clients can call, and what they cost. The command starts nothing.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::audit::tally::Tally;
use crate::catalog::{Catalog, loader};
use crate::cli::costs::{self, Costs};
use crate::config::store;
use crate::control::window;
use crate::fault::{Code, Fault, Result};
use crate::receipt::{Answer, Receipt};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(Serialize, JsonSchema)]
pub struct ToolList<'a> {
    #[serde(flatten)]
    receipt: Receipt,
    #[serde(flatten)]
    offered: Offered<'a>,
    #[serde(flatten)]
    costs: Costs,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Offered<'a> {
    /// The definitions, as MCP's `tools/list` has them.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    tools: Vec<&'a RawValue>,
    /// What is missing from the list, and why.
    problems: Vec<Fault>,
}

pub async fn run(state: &StateDir, id: Option<ServerId>, receipt: Receipt) -> Result<Answer> {
    let catalog = loader::load(state);
    let offered = offered(state, &catalog, id.as_ref())?;
    let complaints = offered.problems.iter().map(Fault::to_string).collect();
    let costs = Costs::new(costs::weigh(state, &catalog, id.as_ref()).await, &mut Tally::new(state));
    Ok(Answer { complaints, ..Answer::new(&ToolList { receipt, offered, costs }, 0) })
}

/// What the gateway lists of one server, or of all.
pub fn offered<'a>(state: &StateDir, catalog: &'a Catalog, only: Option<&ServerId>) -> Result<Offered<'a>> {
    if let Some(id) = only.filter(|id| !window::is_meant(state, id)) {
        catalog.lookup(id).ok_or_else(|| store::unknown(state, id))?.map_err(Clone::clone)?;
    }
    let mut offered = Offered::default();
    for (id, entry) in catalog.registered().filter(|(id, _)| only.is_none_or(|only| only == *id)) {
        match entry {
            Ok(entry) => {
                let definitions = catalog
                    .tools
                    .listed(entry)
                    .map(|item| serde_json::from_str::<&RawValue>(&item.definition));
                offered.tools.extend(definitions.flatten());
                offered.problems.extend(catalog.problems_of(id));
            }
            Err(fault) if fault.code == Code::DisabledTool => {}
            Err(fault) => offered.problems.push(fault.clone()),
        }
    }
    Ok(offered)
}
