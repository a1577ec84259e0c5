//! The [`Output`] of a mux: the pipes to its server and to its gateways.

use std::collections::BTreeMap;

use super::bug::Bug;
use super::event::{Link, PipeId};
use super::machine::Machine;
use crate::supervisor::mux::{Backlog, ClientId, Output, Signal};

#[derive(Default)]
pub struct Peers {
    pub stdin: Option<PipeId>,
    pub links: BTreeMap<ClientId, Link>,
    /// Whether the server has accepted the handshake, from its reply until the run has acted on that.
    pub handshake: Option<bool>,
}

pub struct Effects<'a> {
    pub machine: &'a mut Machine,
    pub peers: &'a mut Peers,
}

impl Output for Effects<'_> {
    fn server_buffer(&mut self) -> Option<&mut Vec<u8>> {
        Some(self.machine.pipes.buffer(self.peers.stdin?))
    }

    fn server_backlog(&self) -> Backlog {
        self.peers
            .stdin
            .map_or(Backlog::Empty, |stdin| self.machine.pipes.backlog(&self.machine.clock, stdin))
    }

    fn close_server_input(&mut self) {
        if let Some(stdin) = self.peers.stdin.take() {
            self.machine.pipes.cut(&mut self.machine.clock, stdin);
        }
    }

    fn client_buffer(&mut self, client: ClientId) -> Option<&mut Vec<u8>> {
        let links = &self.peers.links;
        let link = if self.machine.has(Bug::FramesGoToFirstClient) {
            links.values().next()
        } else {
            links.get(&client)
        };
        Some(self.machine.pipes.buffer(link?.to_gateway))
    }

    fn is_client_full(&self, client: ClientId) -> bool {
        self.peers
            .links
            .get(&client)
            .is_some_and(|link| self.machine.pipes.is_full(&self.machine.clock, link.to_gateway))
    }

    fn reply_to_supervisor(&mut self, _: u64, outcome: Result<&str, &str>) {
        self.peers.handshake = Some(outcome.is_ok());
    }

    fn signal(&mut self, _: Signal) {}

    fn log(&mut self, _: &[u8]) {}
}
