//! `schema`: prints the JSON Schema of receipts, entries, profiles or the settings, generated from their types.
//!
//! The schemas of the files are closed, since an unknown key there is a mistake. The schema of
//! receipts is open, so that it still holds for a later release: any object may gain members, and any enum
//! may gain values.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Value, json};

use super::capabilities::Capabilities;
use super::import::Imported;
use super::ps::ProcessList;
use super::search::ServerList;
use super::secret::SecretResult;
use super::setup::SetupResult;
use super::tools::ToolList;
use super::tunnel::{TunnelDiagnosis, Written};
use super::uninstall::Uninstallation;
use crate::builtin::claude::Packaged;
use crate::builtin::terminal::SessionList;
use crate::cli::client_edit::Edited;
use crate::cli::diagnosis::Diagnosis;
use crate::clients::install::Installation;
use crate::config::entry::Entry;
use crate::config::profile::Profile;
use crate::config::settings::Settings;
use crate::receipt::{CONTROL_CONTRACT, Receipt, TOOLS_CONTRACT};

/// The commands whose receipts have one result for each server.
const OPERATIONS: [&str; 16] = [
    "status", "start", "stop", "restart", "shutdown", "add", "remove", "enable", "disable", "diff", "pin",
    "login", "logout", "set", "reload", "update",
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Subject {
    /// The line that a command answers with
    Receipt,
    /// A file in registry/
    Entry,
    /// A file in profiles/
    Profile,
    /// settings.toml
    Settings,
}

impl Subject {
    pub fn schema(self) -> String {
        let schema = match self {
            Self::Receipt => of_receipts(),
            Self::Entry => of_toml::<Entry>(),
            Self::Profile => of_toml::<Profile>(),
            Self::Settings => of_toml::<Settings>(),
        };
        serde_json::to_string_pretty(&schema).expect("a schema serialises") + "\n"
    }
}

fn of_toml<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(drop_null_default));
    settings.into_generator().into_root_schema_for::<T>()
}

/// Removes a default of null, which an editor could not write in TOML.
fn drop_null_default(schema: &mut Schema) {
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
}

fn of_receipts() -> Schema {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut types = settings.with_transform(RecursiveTransform(open_enum)).into_generator();
    let by_action = [
        (&OPERATIONS[..], types.subschema_for::<Receipt>()),
        (&["tools"], types.subschema_for::<ToolList>()),
        (&["ps"], types.subschema_for::<ProcessList>()),
        (&["search"], types.subschema_for::<ServerList>()),
        (&["setup"], types.subschema_for::<Receipt<SetupResult>>()),
        (&["secret"], types.subschema_for::<Receipt<SecretResult>>()),
        (&["import"], types.subschema_for::<Receipt<Imported>>()),
        (&["install"], types.subschema_for::<Receipt<Edited<Installation>>>()),
        (&["uninstall"], types.subschema_for::<Receipt<Edited<Uninstallation>>>()),
        (&["doctor"], types.subschema_for::<Diagnosis>()),
        (&["capabilities"], types.subschema_for::<Capabilities>()),
        (&["tunnel doctor"], types.subschema_for::<TunnelDiagnosis>()),
        (&["tunnel"], types.subschema_for::<Written>()),
        (&["terminal"], types.subschema_for::<SessionList>()),
        (&["claude"], types.subschema_for::<Packaged>()),
    ];
    let case = |(actions, then)| json!({"if": {"properties": {"action": {"enum": actions}}}, "then": then});
    json_schema!({
        "$schema": types.settings().meta_schema,
        "title": "Receipt",
        "description": "The line that a command answers with. One with `error` has the same shape for every \
            command. A later release may add actions, members, and words beside the `examples`.",
        "type": "object",
        "required": ["contract", "requestId", "action", "status"],
        "properties": {"contract": {"enum": [CONTROL_CONTRACT, TOOLS_CONTRACT]}},
        "if": {"required": ["error"]},
        "then": types.subschema_for::<Receipt>(),
        "else": {"allOf": by_action.map(case)},
        "$defs": types.take_definitions(true),
    })
}

/// Turns the values of an enum into examples of a string. schemars gives a variant with a doc comment its own
/// branch of a `oneOf`.
fn open_enum(schema: &mut Schema) {
    let values_of = |schema: &Value| match schema.get("const") {
        Some(value) => vec![value.clone()],
        None => schema["enum"].as_array().cloned().unwrap_or_default(),
    };
    let values = match schema.get("oneOf").and_then(Value::as_array) {
        Some(branches) => branches.iter().flat_map(values_of).collect(),
        None => values_of(schema.as_value()),
    };
    if !values.is_empty() {
        let members = schema.ensure_object();
        members.retain(|key, _| key == "description");
        members.extend([("type".into(), "string".into()), ("examples".into(), values.into())]);
    }
}
