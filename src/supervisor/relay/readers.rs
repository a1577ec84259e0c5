//! The tasks that read for a relay. Each borrows it for one batch: a hand-over through a queue would show in
//! the time of a call.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;

use futures_util::future::select;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;

use super::Relay;
use super::calls::ClientId;
use super::peer::Event;
use crate::control::frame;
use crate::io::Reader;
use crate::stream::Chunk;

/// Reads the process's two streams and the relay's inbox, until it is told that the process has ended.
pub(super) async fn run(
    relay: Rc<RefCell<Relay>>,
    mut stdout: Reader,
    mut stderr: Reader,
    mut inbox: mpsc::Receiver<Event>,
) {
    let (stop, stopped) = oneshot::channel::<()>();
    let shared = relay.clone();
    let reader = spawn_local(async move {
        let read = async {
            while let Some(batch) = stdout.lines().await {
                step(&shared, |relay| relay.read_server(batch));
            }
            step(&shared, Relay::cut_off);
        };
        select(pin!(read), stopped).await;
        stdout
    });
    let mut has_stderr = true;
    let (how, reply) = loop {
        tokio::select! {
            event = inbox.recv() => match event {
                Some(Event::End { how, reply }) => break (how, reply),
                Some(event) => step(&relay, |relay| relay.handle(event)),
                None => return,
            },
            batch = stderr.lines(), if has_stderr => {
                has_stderr = batch.map(|batch| relay.borrow_mut().log.write_batch(batch)).is_some();
                // A flood of it must not keep the thread from other tools.
                tokio::task::yield_now().await;
            }
        }
    };
    drop(stop);
    let stdout = reader.await.expect("a panic ends the process");
    let mut relay = relay.borrow_mut();
    relay.read_server(Chunk::Lines(stdout.remainder()));
    relay.log.write(&stderr.remainder());
    let _ = reply.send(relay.end(&how));
}

fn step(relay: &RefCell<Relay>, act: impl FnOnce(&mut Relay)) {
    let mut relay = relay.borrow_mut();
    act(&mut relay);
    relay.flush();
}

/// Reads one gateway's line to its end.
pub(super) async fn read_line(relay: Rc<RefCell<Relay>>, client: ClientId, mut reader: Reader) {
    while let Some(frames) = reader.frames(frame::whole).await {
        step(&relay, |relay| frame::frames(&frames).for_each(|frame| relay.read_client(client, &frame)));
    }
    step(&relay, |relay| relay.detach(client));
}
