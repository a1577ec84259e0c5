//! The commands and their flags. The doc comments on them are the help texts.

use clap::{Parser, Subcommand};

use super::commands::add::Add;
use super::commands::completions::Completions;
use super::commands::events::Events;
use super::commands::import::Import;
use super::commands::install::Install;
use super::commands::mcp::Mcp;
use super::commands::run::Run;
use super::commands::schema::Subject;
use super::commands::search::Search;
use super::commands::secret::Secret;
use super::commands::service::Launcher;
use super::commands::set::Set;
use super::commands::setup::Setup;
use super::commands::supervise::Supervise;
use super::commands::tunnel::Tunnel;
use super::commands::uninstall::Uninstall;
use super::commands::update::Update;
use super::format::{self, Format};
use super::help::example;
use super::log_view::Follow;
use super::request_id;
use super::ui::Ui;
use crate::builtin::extension::Extension;
use crate::builtin::{claude, terminal};
use crate::remote::login;

/// One supervisor for your local MCP servers, and a gateway that shares them between clients.
///
/// Commands answer with one line of JSON. `--format text` or CHAT_LOOP_FORMAT=text puts that into words. With no
/// command, `doctor` runs.
#[derive(Parser)]
#[command(
    version,
    mut_subcommands = |command| format::hide_if_unused(request_id::add_to_help(command)),
    after_help = example(&format!("{ADD_FILES}\nstart files\ntools"))
)]
pub struct Args {
    #[command(subcommand)]
    pub action: Option<Action>,
    #[arg(long, global = true, hide = true, value_name = "R", value_parser = request_id::parse)]
    pub request_id: Option<String>,
    /// Report in words, or with a receipt
    #[arg(long, global = true, display_order = 100)]
    pub format: Option<Format>,
}

const ADD_FILES: &str = "add files -- npx -y @modelcontextprotocol/server-filesystem ~";

#[derive(Subcommand)]
pub enum Action {
    /// Put `run` before every stdio server of your MCP clients, or take it away again
    #[command(after_help = example("setup --dry-run\nsetup cursor .mcp.json --yes\nsetup --undo"))]
    Setup(Setup),
    /// Stand in for one stdio server in a client: start it when it is called, and leave nothing of it behind
    #[command(after_help = example("run --name files -- npx -y @modelcontextprotocol/server-filesystem ~"))]
    Run(Run),
    /// Say what is ready or missing, each with its fix
    #[command(after_help = example("doctor"))]
    Doctor,
    /// Say what this build can do
    #[command(after_help = example("capabilities"))]
    Capabilities,
    /// Register an MCP server: run it once, pin what it offers, and leave it stopped
    #[command(after_help = example(&format!("{ADD_FILES}\nadd docs --url https://example.com/mcp\nadd notes --from org.example/notes --allow-write ~/notes")))]
    Add(Box<Add>),
    /// Find servers in the MCP registry, for `add --from`
    #[command(after_help = example("search postgres"))]
    Search(Search),
    /// Move a tool that `add --from` has installed to its newest version, showing what that changes
    #[command(after_help = example("update --dry-run\nupdate notes"))]
    Update(Update),
    /// Change one key of a tool's entry
    #[command(after_help = example("set files start on-demand\nset github env.TOKEN '${GITHUB_TOKEN}'"))]
    Set(Set),
    /// Keep secrets in the keyring or a file, for `${secret:NAME}` and `run --secret`
    #[command(after_help = example("secret set github\nset github env.TOKEN '${secret:github}'"))]
    Secret(Secret),
    /// Stop a tool, and delete its entry, snapshot and logs
    #[command(after_help = example("remove files"))]
    Remove { id: String },
    /// Start a tool, or every enabled one that is not on-demand
    #[command(after_help = example("start files"))]
    Start { id: Option<String> },
    /// Stop a tool and all that it started, or every tool
    #[command(after_help = example("stop files"))]
    Stop {
        /// An on-demand tool that is named stays down until it is started by name
        id: Option<String>,
        /// Drop an owner.json that cannot be checked, once you know that nothing of the tool runs
        #[arg(long, requires = "id")]
        forget: bool,
    },
    /// Stop a tool and start it from its entry as that is now, or every enabled one
    #[command(after_help = example("restart files"))]
    Restart { id: Option<String> },
    /// Report on a tool, or on every tool; starts nothing
    #[command(after_help = example("status"))]
    Status { id: Option<String> },
    /// Stop every tool, then the supervisor
    #[command(after_help = example("shutdown"))]
    Shutdown,
    /// After an upgrade, hand the running tools and their calls over to this program
    #[command(after_help = example("reload"))]
    Reload,
    /// List a tool again
    #[command(after_help = example("enable files --on-demand"))]
    Enable {
        id: String,
        /// From now on, the first call starts it
        #[arg(long)]
        on_demand: bool,
    },
    /// Stop a tool and list it no longer
    #[command(after_help = example("disable files"))]
    Disable { id: String },
    /// Show how a server now differs from its snapshot
    #[command(after_help = example("diff files --format text"))]
    Diff { id: String },
    /// Accept what a server now offers as its snapshot
    #[command(after_help = example("pin files"))]
    Pin { id: String },
    /// Log in to a remote server with OAuth, for every client
    #[command(after_help = example("login linear"))]
    Login {
        id: String,
        #[command(flatten)]
        options: login::Options,
    },
    /// Forget the tokens of a remote server
    #[command(after_help = example("logout linear"))]
    Logout { id: String },
    #[command(hide = true)]
    Remote { id: String },
    /// List what clients can call, of one tool or of all, and what that costs in tokens
    #[command(after_help = example("tools --format text\ntools files | jq -r '.tools[].name'"))]
    Tools { id: Option<String> },
    /// Call a tool and print its MCP result
    #[command(after_help = example(r#"call files__list_directory '{"path":"/tmp"}'"#))]
    Call {
        /// As `tools` lists it
        name: String,
        /// A JSON object, or - to read it from standard input
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
    },
    /// Serve every tool to one MCP client on standard input and output, or to many over HTTP
    #[command(after_help = "Example:\n  claude mcp add chatloop -- chatloop-tools mcp\n  \
        chatloop-tools mcp --http 8808 --profile web")]
    Mcp(Mcp),
    /// Show a table of the tools: state, uptime, memory, clients, and the calls of the last day
    #[command(after_help = example("ps"))]
    Ps,
    /// Show that table live, with a tool's log and keys to start and stop it
    #[command(after_help = example("top"))]
    Top,
    /// Open a web page with the servers, their calls and their changes
    #[command(after_help = example("ui\nui --no-open --port 8809"))]
    Ui(Ui),
    /// Print what a tool has written besides its messages
    #[command(after_help = example("logs files --times -f"))]
    Logs {
        id: String,
        /// Begin each line with the local time at which it was written
        #[arg(short, long)]
        times: bool,
        #[command(flatten)]
        follow: Follow,
    },
    /// Print starts, crashes, stops and pins, one JSON object a line
    #[command(after_help = example("events --format text\nevents --calls -f"))]
    Events(Events),
    /// Look at the terminal's shells, or join one
    #[command(subcommand, after_help = example("terminal list"))]
    Terminal(terminal::Command),
    /// Hand work to Claude Code
    #[command(subcommand, after_help = example("claude query 'Explain this repository'"))]
    Claude(claude::Command),
    /// Let a hosted assistant reach the gateway, with no open port
    #[command(after_help = example("tunnel doctor"))]
    Tunnel(Tunnel),
    #[command(hide = true)]
    Extension(Extension),
    /// Take over the servers in a client's configuration
    #[command(after_help = example("import cursor --dry-run"))]
    Import(Import),
    /// Point a client at the gateway, in place of the servers that were imported from it
    #[command(after_help = example("install cursor"))]
    Install(Install),
    /// Give a client its own servers back
    #[command(after_help = example("uninstall cursor"))]
    Uninstall(Uninstall),
    /// Print the script that completes commands and tool ids in a shell
    #[command(after_help = "Example:\n  source <(chatloop-tools completions bash)")]
    Completions(Completions),
    /// Print the man page
    #[command(after_help = example("man | man -l -"))]
    Man,
    /// Print the JSON Schema of a receipt, an entry, a profile or the settings
    #[command(after_help = example("schema entry > entry.json"))]
    Schema { of: Subject },
    /// Print a systemd user unit or a launchd agent that runs the supervisor from login
    #[command(after_help = example("service systemd > ~/.config/systemd/user/chatloop-tools.service"))]
    Service { launcher: Launcher },
    /// Run the supervisor in the foreground; other commands start it when they need it
    #[command(after_help = example("supervise"))]
    Supervise(Supervise),
}

impl Action {
    /// The id of the server that the command names. The id is validated later, so that a receipt can repeat
    /// an invalid one.
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::Start { id }
            | Self::Stop { id, .. }
            | Self::Restart { id }
            | Self::Status { id }
            | Self::Update(Update { id, .. })
            | Self::Tools { id } => id.as_deref(),
            Self::Add(add) => Some(&add.id),
            Self::Set(Set { id, .. })
            | Self::Remove { id }
            | Self::Enable { id, .. }
            | Self::Disable { id }
            | Self::Diff { id }
            | Self::Login { id, .. }
            | Self::Logs { id, .. }
            | Self::Logout { id }
            | Self::Remote { id }
            | Self::Pin { id } => Some(id),
            _ => None,
        }
    }
}
