//! The settings that hold for the whole installation.

use schemars::JsonSchema;
use serde::Deserialize;

use super::toml_file;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema, clap::ValueEnum, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(inline)]
pub enum Format {
    Text,
    Json,
}

/// The settings that hold for the whole installation: `settings.toml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[schemars(extend("const" = toml_file::VERSION, "default" = toml_file::VERSION))]
    version: u32,
    /// With `text`, every command reports in text on a terminal. With `json`, each keeps its default.
    pub format: Option<Format>,
    /// Whether gateways and windows export a trace of each call. `OTEL_EXPORTER_OTLP_*` says where to.
    pub traces: bool,
}
