//! `add`: turns the command's flags into the text of an entry, which the supervisor then registers.

mod from;

use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, Table, value};

use self::from::FromFlags;
use crate::cli::operation;
use crate::cli::sandbox_flags::SandboxFlags;
use crate::config::entry::Share;
use crate::config::{remote, search_path};
use crate::control::protocol::Operation;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::receipt::Answer;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(clap::Args)]
pub struct Add {
    /// Lower-case letters, digits and single hyphens
    pub id: String,
    /// A variable for the server. V may hold ${VAR}, ${file:PATH}, ${secret:NAME} and ${cmd:COMMAND}; K alone means K=${K}
    #[arg(long, value_name = "K=V")]
    env: Vec<String>,
    /// Where it runs [default: its project or here, or each client's directory if it is not shared by all]
    #[arg(long, value_name = "D")]
    cwd: Option<PathBuf>,
    /// Offer it only to clients that run in this directory or below it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Let the first call start it
    #[arg(long)]
    on_demand: bool,
    /// Who shares a process
    #[arg(long, value_name = "S", default_value = "all")]
    share: Share,
    /// What its listed names begin with; "" lists them bare [default: the id]
    #[arg(long, value_name = "P")]
    prefix: Option<String>,
    /// How long it may take to list its tools, such as 5m [default: 60s]
    #[arg(long, value_name = "T")]
    start_timeout: Option<humantime::Duration>,
    /// The address of a remote server, in place of a command
    #[arg(long, conflicts_with_all = ["command", "cwd"])]
    url: Option<String>,
    /// A header for the remote server. V may hold ${VAR}, ${file:PATH}, ${secret:NAME} and ${cmd:COMMAND}
    #[arg(long, value_name = "'K: V'", conflicts_with = "command")]
    header: Vec<String>,
    /// The server's command and its arguments
    #[arg(last = true, required_unless_present_any = ["url", "from"], value_name = "CMD")]
    command: Vec<String>,
    #[command(flatten)]
    registry: FromFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Add {
    pub async fn run(&self, id: ServerId, request_id: Option<String>) -> Result<Answer> {
        if let Some(source) = &self.registry.from {
            let own = self
                .env
                .iter()
                .chain(&self.header)
                .filter_map(|pair| pair.split(['=', ':']).next())
                .collect();
            return self
                .registry
                .install(id, source, &own, |command, url| self.entry(command, url), request_id)
                .await;
        }
        let entry = self.entry(&self.command, self.url.as_deref())?.to_string();
        operation::execute(&StateDir::open()?, Operation::Add { id, entry }, request_id).await
    }

    fn entry(&self, command: &[String], url: Option<&str>) -> Result<DocumentMut> {
        let mut entry = DocumentMut::new();
        entry["version"] = value(1);
        let project = self.project.as_deref().map(project).transpose()?;
        if let Some((command, args)) = command.split_first() {
            // A relative path is relative to this directory, wherever the server will run.
            let is_path = command.contains('/') && !command.starts_with('~');
            let lasting = || absolute(&search_path::lasting(command.as_ref()));
            entry["command"] = value(if is_path { lasting()? } else { command.clone() });
            entry["args"] = value(Array::from_iter(args));
            let here = self.registry.from.is_none().then_some(".");
            let usual = project.as_deref().or(here).filter(|_| self.share == Share::All).map(Path::new);
            if let Some(cwd) = self.cwd.as_deref().or(usual) {
                entry["cwd"] =
                    value(if cwd.starts_with("~") { cwd.to_string_lossy().into() } else { absolute(cwd)? });
            }
        }
        let optional = [
            ("url", url.map(str::to_owned)),
            ("project", project),
            ("start", self.on_demand.then(|| "on-demand".to_owned())),
            ("share", (self.share != Share::All).then(|| json::text(&self.share).replace('"', ""))),
            ("prefix", self.prefix.clone()),
            ("start_timeout", self.start_timeout.map(|limit| limit.to_string())),
            // The entry records this shell's PATH, since a desktop client's PATH lacks what version managers
            // add.
            ("path", search_path::recorded().filter(|_| url.is_none())),
        ];
        for (key, text) in optional.into_iter().filter_map(|(key, text)| Some((key, text?))) {
            entry[key] = value(text);
        }
        remote::record_certificates(&mut entry);
        if !self.env.is_empty() {
            let variable = |pair: &String| match pair.split_once('=') {
                Some((name, text)) => (name.to_owned(), text.to_owned()),
                None => (pair.clone(), format!("${{{pair}}}")),
            };
            entry["env"] = Table::from_iter(self.env.iter().map(variable)).into();
        }
        if !self.header.is_empty() {
            let headers = self
                .header
                .iter()
                .map(|line| line.split_once(':').map(|(name, text)| (name.trim(), text.trim())));
            let no_colon =
                || Code::InvalidArgument.fault("a header has no colon", "Write it as 'Name: value'.");
            entry["headers"] = headers.collect::<Option<Table>>().ok_or_else(no_colon)?.into();
        }
        if let Some(sandbox) = self.sandbox.table() {
            entry["sandbox"] =
                toml_edit::ser::to_document(&sandbox).expect("it is a table").as_table().clone().into();
        }
        Ok(entry)
    }
}

/// The directory without links, as a gateway sees its own.
pub(super) fn project(folder: &Path) -> Result<String> {
    absolute(&folder.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
        let message = format!("the project {} is not a directory", folder.display());
        Code::InvalidArgument.fault(message, "Name a directory that exists.")
    })?)
}

fn absolute(path: &Path) -> Result<String> {
    let absolute = std::path::absolute(path).map_err(|error| Fault::io("find", path, error))?;
    absolute.into_os_string().into_string().map_err(|path| {
        let message = format!("{} is not UTF-8, which an entry must be", path.display());
        Code::InvalidArgument.fault(message, "Use a symbolic link with another name.")
    })
}
