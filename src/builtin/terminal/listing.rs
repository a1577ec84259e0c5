//! The tools' names, descriptions and schemas. The snapshot in `snapshots/` must match them.

use std::sync::Arc;

use rmcp::model::{Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::arguments::{self, NoArguments, SessionOnly};
use crate::builtin::rmcp::{FORMAT, format_schema};

pub fn tools() -> Vec<Tool> {
    let read_only = ToolAnnotations::new().read_only(true);
    let mut tools = vec![
        tool::<arguments::Run>(
            "run",
            "Run a command or script in a persistent shell: directory, variables and functions last between \
             calls. Returns `exitCode` and `output` (stdout and stderr). On status `running`, continue with \
             `read`; on `waiting_for_input`, answer with `send`. Give a server a `session` of its own.",
        ),
        tool::<arguments::Open>(
            "open",
            "Open a shell on another machine or in a container, or a local one with a chosen `cwd` or shell. \
             A live session of that name is reused.",
        ),
        tool::<arguments::Read>(
            "read",
            "Wait for a running command's further output, or page through or search earlier output.",
        )
        .annotate(read_only.clone()),
        tool::<arguments::Send>(
            "send",
            "Type into the running program, and return what follows, as `run` does.",
        ),
        tool::<SessionOnly>("screen", "Show the session's screen, for full-screen programs.")
            .annotate(read_only.clone()),
        tool::<NoArguments>("list", "List the sessions.").annotate(read_only),
        tool::<SessionOnly>("close", "End a session and every process that it started."),
    ];
    for tool in tools.iter_mut().filter(|tool| ["run", "read", "send", "screen"].contains(&&*tool.name)) {
        Arc::make_mut(&mut tool.input_schema)["properties"][FORMAT] = format_schema();
    }
    tools
}

/// Builds a tool. Its schema omits the keywords that cost a model context and tell it nothing.
fn tool<Arguments: JsonSchema>(name: &'static str, description: &'static str) -> Tool {
    let trim = RecursiveTransform(|schema: &mut Schema| {
        for key in ["title", "format", "default"] {
            schema.remove(key);
        }
        for key in ["type", "enum"] {
            if let Some(Value::Array(choices)) = schema.get_mut(key) {
                choices.retain(|choice| !choice.is_null() && choice != "null");
                if let ([only], "type") = (choices.clone().as_slice(), key) {
                    schema.insert(key.into(), only.clone());
                }
            }
        }
    });
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
    let mut schema = settings.with_transform(trim).into_generator().into_root_schema_for::<Arguments>();
    schema.ensure_object().entry("properties").or_insert(json!({}));
    Tool::new(name, description, schema.ensure_object().clone())
}
