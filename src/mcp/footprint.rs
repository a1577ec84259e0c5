//! What a server takes of a model's context in every conversation, whether or not it is called.

use serde::{Deserialize, Serialize};

use super::json::Object;

/// Each model has a tokenizer of its own, and some are not published. `docs/context.md` says how near this comes.
const BYTES_A_TOKEN: usize = 4;
/// The members of a definition that clients give their model.
const SHOWN: [&str; 3] = ["name", "description", "inputSchema"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Footprint {
    pub tokens: usize,
    /// The names in the definitions.
    pub tools: Vec<String>,
}

impl Footprint {
    pub fn of<'a>(definitions: impl Iterator<Item = &'a str>, instructions: Option<&str>) -> Self {
        let (mut bytes, mut tools) = (instructions.map_or(0, str::len), Vec::new());
        for tool in definitions.filter_map(Object::parse) {
            bytes += SHOWN.iter().filter_map(|key| Some(key.len() + tool.get(key)?.len())).sum::<usize>();
            tools.push(tool.string("name").unwrap_or_default().into());
        }
        Self { tokens: bytes.div_ceil(BYTES_A_TOKEN), tools }
    }
}
