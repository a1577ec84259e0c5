//! Receives one connection: greets, reads its request, and sees it through.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::commands;
use super::fleet::Fleet;
use crate::control::protocol::{Greeting, Hello, Operation, PROTOCOL, Reply, Request, VERSION};
use crate::control::upgrade::incompatible;
use crate::io::connection::Connection;

const HELLO_TIMEOUT: Duration = Duration::from_secs(15);
const HEARTBEAT: Duration = Duration::from_millis(500);

/// Returns the connection if it must stay open until the supervisor has gone.
pub async fn receive(fleet: Rc<Fleet>, mut connection: Connection) -> Option<Connection> {
    connection.send(&Greeting { protocol: PROTOCOL, version: VERSION.into(), pid: std::process::id() });
    let hello = timeout(HELLO_TIMEOUT, connection.receive::<Hello>()).await.ok()??;
    let request =
        hello.ok().filter(|hello| hello.protocol == PROTOCOL || hello.request.works_across_versions());
    let reply = match request.map(|hello| hello.request) {
        None => Reply::Refused(incompatible(VERSION, "another")),
        Some(Request::Attach { id, passive, on_pipes, caller }) => {
            match working(&fleet, &mut connection, fleet.attach(&id, passive, &caller), || {}).await {
                Ok(peer) => {
                    if on_pipes {
                        connection.send(&Reply::SendPipes);
                        let Ok(Ok(pipes)) =
                            timeout(HELLO_TIMEOUT, crate::io::pipes::accept(connection)).await
                        else {
                            peer.forgo();
                            return None;
                        };
                        connection = pipes;
                    }
                    peer.attach(connection).await;
                    return None;
                }
                Err(fault) => Reply::Refused(fault),
            }
        }
        Some(Request::Resources { caller }) => Reply::Resources(fleet.live_resources(&caller).await),
        Some(Request::Command(command)) => {
            // A command goes on without its caller, but an `add` that was given up must write nothing.
            let given_up = || {
                if let Operation::Add { id, .. } = &command.order {
                    fleet.abandon_trials(id);
                }
            };
            Reply::Done(working(&fleet, &mut connection, commands::execute(&fleet, &command), given_up).await)
        }
    };
    connection.send(&reply);
    fleet.is_closing().then_some(connection)
}

/// Awaits `work`, and tells the client meanwhile that we live.
async fn working<T>(
    fleet: &Fleet,
    connection: &mut Connection,
    work: impl Future<Output = T>,
    given_up: impl FnOnce(),
) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            done = &mut work => return done,
            _ = connection.reader.line() => break given_up(),
            () = sleep(HEARTBEAT) => connection.send(&Reply::Working(fleet.activity())),
        }
    }
    work.await
}
