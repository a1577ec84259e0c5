//! Serves one connection to the control socket: greets the client, reads its one request, and answers it.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::mux_driver::MuxHandle;
use super::table::InstanceTable;
use super::{commands, observe, updates};
use crate::control::protocol::{Greeting, Hello, Operation, PROTOCOL, Reply, Request, VERSION};
use crate::control::upgrade::incompatible;
use crate::fault::Fault;
use crate::io::connection::Connection;
use crate::io::pipes;

const HELLO_TIMEOUT: Duration = Duration::from_secs(15);
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// Returns the connection if it must stay open until the supervisor has gone.
pub async fn serve(table: Rc<InstanceTable>, mut connection: Connection) -> Option<Connection> {
    connection.send(&Greeting { protocol: PROTOCOL, version: VERSION.into(), pid: std::process::id() });
    let hello = timeout(HELLO_TIMEOUT, connection.receive::<Hello>()).await.ok()??;
    let hello =
        hello.ok().filter(|hello| hello.protocol == PROTOCOL || hello.request.works_across_versions());
    let reply = match hello.map(|hello| hello.request) {
        None => Reply::Refused(incompatible(VERSION, "another")),
        Some(Request::Attach { id, passive, on_pipes, caller }) => {
            match with_heartbeat(&table, &mut connection, table.attach(&id, passive, &caller), || {}).await {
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
        Some(Request::Share(_)) if table.is_closing() => Reply::Refused(Fault::shutting_down()),
        Some(Request::Share(sharing)) => {
            table.shared.join(&table.state, *sharing, connection);
            return None;
        }
        Some(Request::Resources { caller }) => Reply::Resources(table.live_resources(&caller).await),
        Some(Request::Look { id, caller }) => {
            let looked = with_heartbeat(&table, &mut connection, updates::look(&table, &id, &caller), || {});
            looked.await.map_or_else(Reply::Refused, |()| Reply::Looked)
        }
        Some(Request::Command(command)) => {
            // A command goes on without its caller, but an `add` that was interrupted must write nothing.
            let on_disconnect = || {
                if let Operation::Add { id, .. } = &command.operation {
                    table.stop_inspections(id);
                }
            };
            Reply::Done(
                with_heartbeat(&table, &mut connection, commands::execute(&table, &command), on_disconnect)
                    .await,
            )
        }
    };
    connection.send(&reply);
    table.is_closing().then_some(connection)
}

async fn attach_on_pipes(mux: &MuxHandle, mut connection: Connection) {
    connection.send(&Reply::SendPipes);
    match timeout(HELLO_TIMEOUT, pipes::accept(connection)).await {
        Ok(Ok(connection)) => mux.attach(connection),
        _ => mux.cancel_attach(),
    }
}

/// Awaits `work`, and meanwhile tells the client that the supervisor is alive.
async fn with_heartbeat<T>(
    table: &InstanceTable,
    connection: &mut Connection,
    work: impl Future<Output = T>,
    on_disconnect: impl FnOnce(),
) -> T {
    let mut work = std::pin::pin!(work);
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
