//! The known MCP clients: where each keeps its servers, and which limits it has.

use std::fmt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Windsurf,
    Zed,
}

/// The path of each client's file, relative to a project.
const PROJECT_FILES: [(&str, Client); 7] = [
    (".mcp.json", Client::ClaudeCode),
    (".cursor/mcp.json", Client::Cursor),
    (".vscode/mcp.json", Client::Vscode),
    (".vscode/settings.json", Client::Vscode),
    (".codex/config.toml", Client::Codex),
    (".gemini/settings.json", Client::Gemini),
    (".zed/settings.json", Client::Zed),
];

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or("/".into())
}

impl Client {
    /// The client's user-level file, which applies to all projects. The file may not exist.
    pub fn user_file(self) -> PathBuf {
        let folder = |variable, in_home| {
            let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            chosen.unwrap_or_else(|| home().join(in_home))
        };
        let applications = || os::application_config_dir(&home());
        match self {
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Self::ClaudeDesktop => applications().join("Claude/claude_desktop_config.json"),
            Self::Cursor => home().join(".cursor/mcp.json"),
            Self::Vscode => applications().join("Code/User/mcp.json"),
            Self::Codex => folder("CODEX_HOME", ".codex").join("config.toml"),
            Self::Gemini => folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
            Self::Windsurf => home().join(".codeium/windsurf/mcp_config.json"),
            Self::Zed => folder("XDG_CONFIG_HOME", ".config").join("zed/settings.json"),
        }
    }

    /// [`Self::user_file`], and for VS Code also the settings file, which held its servers before they had a
    /// file of their own.
    pub fn user_files(self) -> Vec<PathBuf> {
        let settings = (self == Self::Vscode).then(|| self.user_file().with_file_name("settings.json"));
        [self.user_file()].into_iter().chain(settings).collect()
    }

    /// A client's file inside `folder`, to suggest to a user who has named the folder in place of a file.
    pub fn file_in(folder: &Path) -> Option<PathBuf> {
        let users = Self::value_variants().iter().flat_map(|client| client.user_files());
        let names = users.filter_map(|file| file.file_name().map(PathBuf::from));
        let ends = names.chain(PROJECT_FILES.map(|(end, _)| PathBuf::from(end)));
        ends.map(|end| folder.join(end)).find(|file| file.is_file())
    }

    /// The client that a file belongs to, judged by its path, and the project if it is a project's file.
    pub fn owner_of(path: &Path) -> Option<(Self, Option<PathBuf>)> {
        let is_in_project = |(end, client): (&str, Self)| {
            let project = path.ancestors().nth(end.split('/').count()).filter(|_| path.ends_with(end))?;
            Some((client, Some(project.to_owned())))
        };
        let is_named_for = |client: &&Self| match client {
            Self::Vscode => path.ends_with("User/mcp.json") || path.ends_with("Code/User/settings.json"),
            Self::Zed => path.ends_with("zed/settings.json"),
            Self::Cursor | Self::Gemini => false,
            _ => path.file_name() == client.user_file().file_name(),
        };
        let by_name = || Self::value_variants().iter().find(is_named_for).map(|&client| (client, None));
        PROJECT_FILES.into_iter().find_map(is_in_project).or_else(by_name)
    }

    /// The key under which the client looks for servers.
    pub fn section(self) -> &'static str {
        match self {
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
            Self::Zed => "context_servers",
            _ => "mcpServers",
        }
    }

    /// The longest listed name that the client accepts, given that it puts `chatloop` before each name.
    pub fn max_name(self) -> usize {
        if self == Self::ClaudeCode { 64 } else { 48 }
    }

    /// The number of tools past which the client leaves some out, or warns.
    pub fn max_tools(self) -> Option<usize> {
        match self {
            Self::Cursor => Some(80),
            Self::Windsurf => Some(100),
            Self::Vscode => Some(128),
            _ => None,
        }
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
