//! One process of an MCP server of either era. It tells the ledger of each call that it reads, and answers in any
//! order, at times after progress or a question.

use std::collections::BTreeMap;

use super::clock::{MILLISECOND, Micros, SECOND};
use super::event::{CallNumber, Event, Message, Pid, PipeId, ProcessEvent, RunEvent};
use super::machine::{Machine, StartFailure};
use super::pipes::Delivery;
use super::registry::Place;
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::revision::Era;
use crate::stream::SMALL;

/// How long after SIGTERM the keeper kills the process.
const STOP_TIMEOUT: Micros = 2 * SECOND;

/// A call that the process has read and not answered.
struct Job {
    id: String,
    has_asked: bool,
    is_waiting_for_answer: bool,
}

pub struct Server {
    pid: Pid,
    place: Place,
    era: Era,
    pub stdin: PipeId,
    stdout: PipeId,
    jobs: BTreeMap<CallNumber, Job>,
    frozen_until: Micros,
    last_reply: String,
}

impl Server {
    pub fn spawn(machine: &Machine, pid: Pid, place: Place, stdin: PipeId, stdout: PipeId) -> Self {
        let era = machine.registry.servers[place.server].era;
        Self {
            pid,
            place,
            era,
            stdin,
            stdout,
            jobs: BTreeMap::new(),
            frozen_until: 0,
            last_reply: String::new(),
        }
    }

    pub fn on_input(&mut self, machine: &mut Machine, delivery: Delivery) {
        match delivery {
            Delivery::Messages(lines) => {
                str::from_utf8(&lines).unwrap().lines().for_each(|line| self.on_line(machine, line))
            }
            Delivery::End if machine.clock.rng.bool() => self.schedule(machine, 0, ProcessEvent::Exit),
            Delivery::End => {}
        }
    }

    fn on_line(&mut self, machine: &mut Machine, line: &str) {
        let (message, params) = Object::parse_with(line, "params").expect("the mux writes JSON");
        match (message.get("id"), message.get("method")) {
            (Some(id), Some(r#""tools/call""#)) => {
                let call = params.object("arguments").and_then(|it| it.get("call")?.parse().ok()).unwrap();
                let has_input = params.get("requestState").is_some();
                machine.ledger.on_run(call, has_input);
                self.jobs
                    .insert(call, Job { id: id.into(), has_asked: has_input, is_waiting_for_answer: false });
                self.work_later(machine, call);
            }
            (Some(id), Some(_)) => self.on_handshake(machine, id),
            // A question has the number of its call as its id.
            (Some(id), None) => {
                let call = id.parse().unwrap();
                if let Some(job) = self.jobs.get_mut(&call).filter(|job| job.is_waiting_for_answer) {
                    job.is_waiting_for_answer = false;
                    self.work_later(machine, call);
                }
            }
            // A server may ignore a cancellation.
            (None, Some(r#""notifications/cancelled""#)) if machine.clock.rng.bool() => {
                self.jobs.retain(|_, job| Some(job.id.as_str()) != params.get("requestId"))
            }
            (None, _) => {}
        }
    }

    fn on_handshake(&mut self, machine: &mut Machine, id: &str) {
        let server = self.place.server;
        if machine.fails_start(server, StartFailure::Exits) {
            self.schedule(machine, 0, ProcessEvent::Exit);
        } else if machine.fails_start(server, StartFailure::Refuses) {
            machine
                .pipes
                .write_line(self.stdout, &compose::response(id, Err(r#"{"code":1,"message":"no"}"#)));
        } else if !machine.fails_start(server, StartFailure::Hangs) {
            self.reply(machine, id, "{}");
        }
    }

    fn work_later(&self, machine: &mut Machine, call: CallNumber) {
        let longest = if machine.clock.one_in(4) { SECOND } else { 8 * MILLISECOND };
        let delay = machine.clock.span(longest);
        self.schedule(machine, delay, ProcessEvent::Work(call));
    }

    pub fn work(&mut self, machine: &mut Machine, call: CallNumber) {
        if self.frozen_until > machine.clock.time {
            return machine.clock.at(self.frozen_until, Event::Process(self.pid, ProcessEvent::Work(call)));
        }
        let Some(mut job) = self.jobs.remove(&call) else { return };
        let question = || {
            format!(r#""method":"elicitation/create","params":{{"message":"{call}","requestedSchema":{{}}}}"#)
        };
        let line = match (machine.clock.rng.u8(..64), self.era) {
            (0..6, _) => {
                self.work_later(machine, call);
                let params = format!(r#"{{"progressToken":{},"progress":{call}}}"#, job.id);
                compose::notification("notifications/progress", &params)
            }
            (6..14, Era::Handshake) if !job.has_asked => {
                (job.has_asked, job.is_waiting_for_answer) = (true, true);
                // It may not wait for the answer.
                if machine.clock.one_in(4) {
                    self.work_later(machine, call);
                }
                format!(r#"{{"jsonrpc":"2.0","id":{call},{}}}"#, question())
            }
            (6..14, Era::Stateless) if !job.has_asked => {
                let input = format!(r#""requestState":"s","inputRequests":{{"q":{{{}}}}}"#, question());
                return self.reply(
                    machine,
                    &job.id,
                    &format!(r#"{{"resultType":"input_required",{input}}}"#),
                );
            }
            (choice, _) => {
                if job.is_waiting_for_answer {
                    machine.pipes.write_line(self.stdout, &compose::cancellation(call, "too late"));
                }
                // Only a large reply is dropped for a slow reader.
                let text = " ".repeat(if choice == 14 { SMALL } else { 0 });
                return self.reply(machine, &job.id, &format!(r#"{{"call":{call},"text":"{text}"}}"#));
            }
        };
        machine.pipes.write_line(self.stdout, &line);
        self.jobs.insert(call, job);
    }

    fn reply(&mut self, machine: &mut Machine, id: &str, result: &str) {
        self.last_reply = compose::response(id, Ok(result));
        machine.pipes.write_line(self.stdout, &self.last_reply);
    }

    /// Prints what must disturb no call.
    pub fn make_noise(&self, machine: &mut Machine) {
        let noise = match machine.clock.rng.u8(..5) {
            0 => "listening on stdio\n".into(),
            1 => "no line break, ".into(),
            2 => "{\"id\":3,\"level\":\"info\"}\n".into(),
            3 => compose::notification("notifications/message", r#"{"level":"info","data":1}"#) + "\n",
            _ => format!("{}\n", self.last_reply),
        };
        machine.pipes.buffer(self.stdout).extend_from_slice(noise.as_bytes());
    }

    /// Answers a call with what is not JSON. Returns whether there was a call.
    pub fn break_reply(&mut self, machine: &mut Machine) -> bool {
        let Some((_, job)) = self.jobs.pop_last() else { return false };
        // The line break ends any noise before it.
        machine
            .pipes
            .write_line(self.stdout, &format!("\n{}", compose::response(job.id, Ok(r#"{"call":NaN}"#))));
        true
    }

    /// Will never answer a call. Returns whether there was one.
    pub fn hang_call(&mut self) -> bool {
        self.jobs.pop_last().is_some()
    }

    pub fn freeze(&mut self, machine: &mut Machine, until: Micros) {
        self.frozen_until = self.frozen_until.max(until);
        machine.pipes.stall(self.stdin, until);
    }

    pub fn terminate(&self, machine: &mut Machine) {
        let is_frozen = self.frozen_until > machine.clock.time;
        let longest = if machine.clock.one_in(4) { STOP_TIMEOUT } else { 4 * MILLISECOND };
        let delay = if is_frozen { STOP_TIMEOUT } else { machine.clock.span(longest) };
        self.schedule(machine, delay, ProcessEvent::Exit);
    }

    pub fn exit(self, machine: &mut Machine) {
        machine.ledger.on_exit(self.place);
        machine.locked.remove(&self.place);
        machine.pipes.cut(&mut machine.clock, self.stdout);
        machine.clock.soon(Event::Instance(self.place, Message::Run(self.pid, RunEvent::Exited)));
    }

    fn schedule(&self, machine: &mut Machine, delay: Micros, event: ProcessEvent) {
        machine.clock.after(delay, Event::Process(self.pid, event));
    }
}
