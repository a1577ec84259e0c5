//! The built-in server `claude`: hands work to the user's own Claude Code, and returns the result.
//!
//! | Layer | Modules |
//! |---|---|
//! | three front ends, each for one protocol | [`mcp`], [`nx`], [`engine`] |
//! | the queue, conversations and events that they share | [`runs`] |
//! | one process of the Claude CLI | [`driver`] |
//!
//! The front ends do not import each other, and none of them touches a process.

mod driver;
mod engine;
mod excerpt;
mod mcp;
mod mode;
mod nx;
mod project;
mod runs;
mod schema;
mod session;
mod setup;
mod streams;

pub use self::engine::package::Packaged;
use self::setup::Flags;
use crate::fault::Result;
use crate::receipt::{Finish, Receipt};
use crate::stderr::log;

fn example(line: &str) -> String {
    format!("Example:\n  chatloop-tools claude {line}")
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run one prompt, and print {"text","sessionId"}
    #[command(after_help = example("query 'Explain this repository' --model sonnet | jq -r .text"))]
    Query(Box<nx::query::Query>),
    /// Keep one conversation warm, and serve it in nx-ce's frames on standard input and output
    #[command(after_help = example("serve --name review --cwd ~/code/app"))]
    Serve(Box<nx::serve::Serve>),
    /// Print the state of one instance of `serve`, or of all
    #[command(after_help = example("status --name review"))]
    Status {
        /// As `serve` was given it
        #[arg(long)]
        name: Option<String>,
    },
    /// Speak the subagent engine protocol on standard input and output
    #[command(after_help = example("engine --permission-mode acceptEdits"))]
    Engine(Box<Flags>),
    /// Write the package directory by which a subagent host finds `engine`
    #[command(after_help = example("package ~/engines/claude -- --permission-mode acceptEdits"))]
    Package(engine::package::Package),
    /// Serve the claude__* tools; `chatloop-tools start claude` runs this
    #[command(after_help = "Example, in registry/claude.toml:\n  \
        args = [\"claude\", \"mcp\", \"--permission-mode\", \"acceptEdits\", \"--trust\", \"~/code\"]")]
    Mcp(Box<mcp::Mcp>),
}

/// `receipt` is this command's receipt, with no results yet.
pub async fn run(command: Command, receipt: Receipt) -> Result<Finish> {
    let outcome = match command {
        Command::Mcp(mcp) => return mcp.serve().await.map(|()| Finish::Exit(0)),
        Command::Package(package) => return package.write(receipt).await.map(Finish::Report),
        Command::Query(query) => query.run().await,
        Command::Serve(serve) => serve.run().await,
        Command::Status { name } => nx::instance::print(name.as_deref()),
        Command::Engine(flags) => engine::serve(*flags).await,
    };
    // The standard output of these commands belongs to another protocol, which has no place for a receipt.
    if let Err(fault) = &outcome {
        log(format!("{}: {fault}", fault.code));
    }
    Ok(Finish::Exit(outcome.is_err().into()))
}
