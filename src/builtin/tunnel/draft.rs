//! `tunnel init`: writes the tunnel's profile, after checking that the text parses.

use std::path::PathBuf;

use serde_json::json;

use super::entry::Variables;
use super::profile::{self, DEFAULT_BASE_URL, Profile};
use super::{key, yaml};
use crate::config::text_file::read_text;
use crate::fault::{Code, Result};
use crate::state_dir;

/// What `tunnel init` is told.
#[derive(clap::Args)]
pub struct Draft {
    /// As OpenAI shows it
    #[arg(long, value_name = "ID")]
    tunnel_id: String,
    /// For a tunnel that belongs to an organisation
    #[arg(long, value_name = "ID")]
    organization_id: Option<String>,
    /// Where the key is, as env:NAME or file:PATH [default: where `tunnel auth` stores it]
    #[arg(long, value_name = "REF", alias = "control-plane-api-key-ref")]
    key_ref: Option<String>,
    /// Of the service
    #[arg(long, value_name = "URL", default_value = DEFAULT_BASE_URL)]
    base_url: String,
    /// Replace a profile that exists
    #[arg(long)]
    force: bool,
}

impl Draft {
    /// Writes the profile, and returns its path.
    pub fn write(&self, variables: &Variables) -> Result<PathBuf> {
        let path = profile::path(variables);
        let text = self.text(variables);
        let refuse = |message: String, hint| Err(Code::InvalidArgument.fault(message, hint));
        if self.key_ref.as_deref().is_some_and(|key| !key.starts_with("env:") && !key.starts_with("file:")) {
            let hint = "Give env:NAME or file:PATH, or leave it out and run `chatloop-tools tunnel auth`.";
            return refuse("`--key-ref` says where the key is, and is not the key".into(), hint);
        }
        Profile::parse("the new profile".as_ref(), &text, variables)
            .map_err(|fault| fault.with_code(Code::InvalidArgument))?;
        if !self.force && path.exists() && read_text(&path, yaml::MAX_LEN) != Ok(Some(text.clone())) {
            return refuse(format!("{} exists already", path.display()), "Add `--force` to replace it.");
        }
        state_dir::write_atomically(&path, &text).map(|()| path)
    }

    /// Returns the profile's text, which OpenAI's client can read too. Values are quoted as JSON strings,
    /// which are valid YAML.
    fn text(&self, variables: &Variables) -> String {
        let stored = || format!("file:{}", key::default_path(variables).display());
        let settings = [
            ("base_url", Some(self.base_url.clone())),
            ("tunnel_id", Some(self.tunnel_id.clone())),
            ("organization_id", self.organization_id.clone()),
            ("api_key", Some(self.key_ref.clone().unwrap_or_else(stored))),
        ];
        let lines =
            settings.into_iter().filter_map(|(key, value)| Some(format!("  {key}: {}\n", json!(value?))));
        let mcp =
            "mcp:\n  commands:\n    - channel: main\n      command: chatloop-tools mcp --profile tunnel\n";
        format!("config_version: 1\ncontrol_plane:\n{}{mcp}", String::from_iter(lines))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn what_init_writes_reads_back(
            id in "tunnel_[a-z0-9]{32}",
            key in r##"file:[ -~é]{0,20}[a-z"#\\]"##,
        ) {
            let draft = Draft {
                tunnel_id: id.clone(),
                organization_id: None,
                key_ref: Some(key.clone()),
                base_url: DEFAULT_BASE_URL.into(),
                force: false,
            };
            let variables = Variables::new();
            let profile = Profile::parse("p".as_ref(), &draft.text(&variables), &variables).unwrap();
            prop_assert_eq!(profile.url.as_str(), format!("https://api.openai.com/v1/tunnels/{id}/"));
            prop_assert_eq!((profile.api_key, profile.notes), (Some(key), Vec::new()));
        }
    }
}
