//! Serves one connection to the control socket: greets the client, reads its one request, and answers it.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use super::mux_driver::MuxHandle;
use super::reload::Reloader;
use super::steady::Busy;
use super::table::InstanceTable;
use super::{commands, headroom, observe, updates};
use crate::control::protocol::{Greeting, Hello, Operation, PROTOCOL, Reply, Request, VERSION};
use crate::control::upgrade::incompatible;
use crate::fault::{Code, Fault, Result};
use crate::io::awake::timeout;
use crate::io::connection::Connection;
use crate::io::pipes;

const HELLO_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a client gets to read a reply that its socket has no room for.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// Returns the connection if it must stay open until the supervisor has gone.
pub async fn serve(
    table: Rc<InstanceTable>,
    reloader: Rc<Reloader>,
    mut connection: Connection,
    busy: Busy,
) -> Option<Connection> {
    connection.send(&Greeting {
        protocol: PROTOCOL,
        version: VERSION.into(),
        pid: std::process::id(),
        can_reload: true,
    });
    let hello = timeout(HELLO_TIMEOUT, connection.receive::<Hello>()).await??;
    let hello =
        hello.ok().filter(|hello| hello.protocol == PROTOCOL || hello.request.works_across_versions());
    let request =
        hello.ok_or_else(|| incompatible(VERSION, "another")).and_then(|hello| admit(&table, hello.request));
    let reply = match request {
        Err(fault) => Reply::Refused(fault),
        Ok(Request::Attach { id, passive, on_pipes, caller }) => {
            let attach = || table.attach(&id, passive, &caller);
            match with_heartbeat(&table, &mut connection, attach, || {}).await {
                Ok(mux) if on_pipes => {
                    attach_on_pipes(&mux, connection).await;
                    return None;
                }
                Ok(mux) => {
                    mux.attach(connection);
                    return None;
                }
                Err(fault) => Reply::Refused(fault),
            }
        }
        Ok(Request::Share(sharing)) => {
            table.shared.join(&table.state, *sharing, connection);
            return None;
        }
        Ok(Request::Resources { caller }) => Reply::Resources(table.live_resources(&caller).await),
        Ok(Request::Look { id, caller }) => {
            let look = async || {
                table.survey(Some(&id)).await;
                updates::look(&table, &id, &caller).await
            };
            let looked = with_heartbeat(&table, &mut connection, look, || {}).await;
            looked.map_or_else(Reply::Refused, |()| Reply::Looked)
        }
        Ok(Request::Reload { program }) => {
            drop(busy);
            let state = connection.state();
            let reload = || reloader.reload(&table, program.as_ref(), state);
            Reply::Done(with_heartbeat(&table, &mut connection, reload, || {}).await)
        }
        Ok(Request::Command(command)) => {
            // A command goes on without its caller, but an `add` that was interrupted must write nothing.
            let on_disconnect = || {
                if let Operation::Add { id, .. } = &command.operation {
                    table.stop_inspections(id);
                }
            };
            let execute = || commands::execute(&table, &command);
            Reply::Done(with_heartbeat(&table, &mut connection, execute, on_disconnect).await)
        }
    };
    connection.send(&reply);
    if table.is_closing() {
        return Some(connection);
    }
    connection.writer.close(REPLY_TIMEOUT).await;
    None
}

/// Refuses a request for a lasting connection that the supervisor cannot keep.
fn admit(table: &InstanceTable, request: Request) -> Result<Request> {
    match request {
        Request::Share(_) if table.is_closing() => Err(Fault::shutting_down()),
        Request::Attach { .. } | Request::Share(_) | Request::Look { .. } => {
            headroom::check(Code::ToolUnavailable).map(|()| request)
        }
        _ => Ok(request),
    }
}

async fn attach_on_pipes(mux: &MuxHandle, mut connection: Connection) {
    connection.send(&Reply::SendPipes);
    match timeout(HELLO_TIMEOUT, pipes::accept(connection)).await {
        Some(Ok(connection)) => mux.attach(connection),
        _ => mux.cancel_attach(),
    }
}

/// Awaits `work`, and meanwhile tells the client that the supervisor is alive.
async fn with_heartbeat<T>(
    table: &InstanceTable,
    connection: &mut Connection,
    work: impl AsyncFnOnce() -> T,
    on_disconnect: impl FnOnce(),
) -> T {
    // The future of a command is large, and hundreds of connections may be opening at once.
    let mut work = Box::pin(work());
    loop {
        tokio::select! {
            biased;
            done = &mut work => return done,
            _ = connection.reader.line() => break on_disconnect(),
            () = sleep(HEARTBEAT_INTERVAL) => connection.send(&Reply::Working(observe::activity(table))),
        }
    }
    work.await
}
