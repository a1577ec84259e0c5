//! `tools`: lists the tools that clients can call, and what they cost. The command starts nothing.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::audit::tally::Tally;
use crate::catalog::loader;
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
    /// The definitions, as MCP's `tools/list` has them.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    tools: Vec<&'a RawValue>,
    /// What is missing from the list, and why.
    problems: Vec<Fault>,
    #[serde(flatten)]
    costs: Costs,
}

pub async fn run(state: &StateDir, id: Option<ServerId>, receipt: Receipt) -> Result<Answer> {
    let catalog = loader::load(state);
    if let Some(id) = id.as_ref().filter(|id| !window::is_meant(state, id)) {
        catalog.lookup(id).ok_or_else(|| store::unknown(state, id))?.map_err(Clone::clone)?;
    }
    let costs = Costs::new(costs::weigh(state, &catalog, id.as_ref()).await, &mut Tally::new(state));
    let mut listed = ToolList { receipt, tools: Vec::new(), problems: Vec::new(), costs };
    for (id, entry) in
        catalog.registered().filter(|(registered, _)| id.as_ref().is_none_or(|id| id == *registered))
    {
        match entry {
            Ok(entry) => {
                let definitions = catalog
                    .tools
                    .listed(entry)
                    .map(|item| serde_json::from_str::<&RawValue>(&item.definition));
                listed.tools.extend(definitions.flatten());
                listed.problems.extend(catalog.problems_of(id));
            }
            Err(fault) if fault.code == Code::DisabledTool => {}
            Err(fault) => listed.problems.push(fault.clone()),
        }
    }
    let complaints = listed.problems.iter().map(Fault::to_string).collect();
    Ok(Answer { complaints, ..Answer::new(&listed, 0) })
}
