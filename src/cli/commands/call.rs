//! `call`: makes one tool call from a shell. The command is a client of a gateway in this process, so the
//! call is routed exactly as any other client's.

use std::io::{self, Read};

use serde_json::value::RawValue;

use crate::cli::render::Progress;
use crate::fault::{Code, Fault, Result};
use crate::gateway::{self, Setup, SharedState};
use crate::io::{Reader, Writer};
use crate::mcp::json::{self, Object};
use crate::mcp::message::{self, Message};
use crate::mcp::{MAX_MESSAGE, compose};
use crate::process::out_of_resources;
use crate::receipt::Answer;
use crate::state_dir::StateDir;
use crate::telemetry::{self, Transport};

/// With `-` for `arguments`, those are on standard input.
pub async fn run(state: StateDir, name: &str, arguments: &str) -> Result<Answer> {
    let arguments = match arguments {
        "-" => io::read_to_string(io::stdin().take(MAX_MESSAGE as u64))
            .map_err(|error| invalid(format!("the arguments cannot be read: {error}")))?,
        text => text.to_owned(),
    };
    let tap = telemetry::start_traces(&state, Transport::Stdio);
    through(SharedState::open(state, tap)?, name, &arguments).await
}

/// Dropping the future cancels the call.
pub async fn through(shared: SharedState, name: &str, arguments: &str) -> Result<Answer> {
    let arguments: &RawValue = serde_json::from_str(arguments.trim_start_matches('\u{feff}'))
        .map_err(|error| invalid(format!("the arguments are not JSON: {error}")))?;
    let arguments = json::on_one_line(arguments.get());
    let (mut requests, mut replies) = start_gateway(shared).map_err(out_of_resources)?;
    let params =
        format!(r#"{{"name":{},"arguments":{arguments},"_meta":{{"progressToken":1}}}}"#, json::text(name));
    requests.line(&compose::request(0, "initialize", &compose::hello("{}")));
    requests.line(&compose::request(1, "tools/call", &params));
    requests.flush();

    let progress = Progress::new();
    while let Some(line) = replies.line().await {
        match message::parse(line.trim_ascii()) {
            Ok((_, Message::Response { id: "1", outcome, .. })) => return outcome.map(answer).map_err(fault),
            Ok((_, Message::Notification { method, params })) if method == "notifications/progress" => {
                progress.show(&params.string("message").unwrap_or(name.into()));
            }
            _ => {}
        }
    }
    Err(Code::UnknownResult
        .fault("the call ended without a result", "It may have acted: check before repeating it."))
}

fn invalid(why: String) -> Fault {
    Code::InvalidArgument.fault(why, r#"Give a JSON object, as in '{"path":"/tmp"}'."#)
}

fn start_gateway(shared: SharedState) -> io::Result<(Writer, Reader)> {
    let (input, requests) = io::pipe()?;
    let (replies, output) = io::pipe()?;
    tokio::spawn(gateway::stdio::serve_on(Setup::for_one_call(shared), input.into(), output.into()));
    // The gateway may have made a reply a little longer than the server's limit.
    Ok((Writer::new(requests.into())?, Reader::new(replies.into(), 2 * MAX_MESSAGE)?))
}

fn answer(result: &str) -> Answer {
    let parsed = Object::parse(result).unwrap_or_default();
    let is_error = parsed.get("isError") == Some("true");
    let texts = parsed.items("content").into_iter().filter_map(|block| Object::parse(block)?.string("text"));
    let complaints = Vec::from_iter(is_error.then(|| texts.collect::<Vec<_>>().join(": ")));
    Answer { line: result.to_owned(), exit_code: if is_error { 5 } else { 0 }, complaints }
}

/// Turns a JSON-RPC error into a fault. An error of the gateway carries its fault in `data`; any other error
/// is the server's.
fn fault(error: &str) -> Fault {
    let ours = Object::parse(error).and_then(|error| serde_json::from_str(error.get("data")?).ok());
    ours.unwrap_or_else(|| {
        Code::ServerError.fault(format!("the call was answered with {error}"), "Check its arguments.")
    })
}
