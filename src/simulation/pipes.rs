//! Byte queues that deliver in order, but at any time and in pieces of any size.

use std::mem;

use super::clock::{Clock, Micros};
use super::event::{Event, Pid, PipeId};
use super::registry::Place;
use crate::control::frame;
use crate::supervisor::mux::{Backlog, ClientId};

/// A slow reader's budget in bytes. It is tiny, so that a few calls use it up.
const BUDGET: usize = 64;
const OVERFLOW: usize = 4 * BUDGET;

#[derive(Clone, Copy, Debug)]
pub enum Reader {
    Client(usize),
    GatewayFromClient(usize),
    GatewayFromMux { client: usize, server: usize },
    MuxFromGateway(Place, Pid, ClientId),
    MuxFromServer(Place, Pid),
    Server(Pid),
}

pub enum Delivery {
    /// Whole lines or frames.
    Messages(Vec<u8>),
    End,
}

struct Pipe {
    reader: Reader,
    bytes: Vec<u8>,
    /// How many of the bytes the reader has, as the start of a message.
    arrived: usize,
    is_closed: bool,
    /// Whether a delivery is scheduled, or the end has been delivered.
    is_served: bool,
    held_until: Micros,
    slow_until: Micros,
}

#[derive(Default)]
pub struct Pipes {
    all: Vec<Pipe>,
    /// Those that may need a delivery.
    touched: Vec<PipeId>,
}

impl Pipes {
    pub fn open(&mut self, reader: Reader) -> PipeId {
        self.all.push(Pipe {
            reader,
            bytes: Vec::new(),
            arrived: 0,
            is_closed: false,
            is_served: false,
            held_until: 0,
            slow_until: 0,
        });
        self.all.len() - 1
    }

    pub fn buffer(&mut self, id: PipeId) -> &mut Vec<u8> {
        self.touched.push(id);
        &mut self.all[id].bytes
    }

    pub fn write_line(&mut self, id: PipeId, line: &str) {
        let buffer = self.buffer(id);
        buffer.extend_from_slice(line.as_bytes());
        buffer.push(b'\n');
    }

    pub fn close(&mut self, id: PipeId) {
        self.touched.push(id);
        self.all[id].is_closed = true;
    }

    /// Closes a pipe whose writer may not have got all of its bytes out.
    pub fn cut(&mut self, clock: &mut Clock, id: PipeId) {
        let Pipe { bytes, arrived, .. } = &mut self.all[id];
        if clock.rng.bool() {
            bytes.truncate(clock.rng.usize(*arrived..=bytes.len()));
        }
        self.close(id);
    }

    /// Nothing is delivered before `until`.
    pub fn hold(&mut self, id: PipeId, until: Micros) {
        self.all[id].held_until = self.all[id].held_until.max(until);
    }

    /// As [`Self::hold`], and the writer runs into its budget meanwhile.
    pub fn stall(&mut self, id: PipeId, until: Micros) {
        self.hold(id, until);
        self.all[id].slow_until = self.all[id].held_until;
    }

    pub fn backlog(&self, clock: &Clock, id: PipeId) -> Backlog {
        let pipe = &self.all[id];
        match if pipe.slow_until > clock.time { pipe.bytes.len() } else { 0 } {
            0 => Backlog::Empty,
            1..BUDGET => Backlog::WithinBudget,
            BUDGET..OVERFLOW => Backlog::Full,
            OVERFLOW.. => Backlog::Overflowed,
        }
    }

    pub fn is_full(&self, clock: &Clock, id: PipeId) -> bool {
        self.backlog(clock, id) >= Backlog::Full
    }

    /// All that is left, whether or not it ends with a whole message.
    pub fn remainder(&mut self, id: PipeId) -> Vec<u8> {
        self.all[id].arrived = 0;
        mem::take(&mut self.all[id].bytes)
    }

    /// Schedules a delivery for each pipe that needs one.
    pub fn flush(&mut self, clock: &mut Clock) {
        while let Some(id) = self.touched.pop() {
            let pipe = &mut self.all[id];
            if !pipe.is_served && (pipe.is_closed || pipe.arrived < pipe.bytes.len()) {
                pipe.is_served = true;
                let time = clock.time + clock.latency();
                clock.at(time.max(pipe.held_until), Event::Deliver(id));
            }
        }
    }

    /// Carries out an [`Event::Deliver`]. `None` if the reader has nothing whole yet.
    pub fn deliver(&mut self, clock: &mut Clock, id: PipeId) -> Option<(Reader, Delivery)> {
        let pipe = &mut self.all[id];
        if pipe.held_until > clock.time {
            clock.at(pipe.held_until, Event::Deliver(id));
            return None;
        }
        let len = pipe.bytes.len();
        if pipe.is_closed && pipe.arrived == len {
            return Some((pipe.reader, Delivery::End));
        }
        pipe.is_served = false;
        self.touched.push(id);
        pipe.arrived = if clock.one_in(5) { clock.rng.usize(pipe.arrived..=len) } else { len };
        let arrived = &pipe.bytes[..pipe.arrived];
        let whole = match pipe.reader {
            Reader::GatewayFromMux { .. } | Reader::MuxFromGateway(..) => frame::complete_len(arrived),
            _ => arrived.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1),
        };
        if whole == 0 {
            return None;
        }
        pipe.arrived -= whole;
        let rest = pipe.bytes.split_off(whole);
        Some((pipe.reader, Delivery::Messages(mem::replace(&mut pipe.bytes, rest))))
    }
}
