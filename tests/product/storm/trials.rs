//! One trouble at a time, while every client calls. Each trouble lasts until the calls that it does not concern have
//! moved on, so a trial asserts no speed, and only starvation fails it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use super::client::Slot;
use super::flood::Kind;
use super::flooder::Flooder;
use super::ground::{Ground, SERVERS, Server};
use super::process_table::{self, Role};
use crate::harness::processes::Known;
use crate::harness::{assert_has, eventually};

/// How many more answers each client must get from each healthy server. It is more than it has calls open.
const ANSWERS: u64 = 8;
const RELOADS: usize = 3;
const CULPRIT: &Server = &SERVERS[0];

/// The calls of one client to one server.
type Lane<'a> = (&'a Slot, usize);

fn lanes(slots: &[Slot], is_healthy: impl Fn(&Slot, &Server) -> bool) -> Vec<Lane<'_>> {
    let all = slots.iter().flat_map(|slot| (0..slot.servers.len()).map(move |server| (slot, server)));
    all.filter(|(slot, server)| is_healthy(slot, &slot.servers[*server])).collect()
}

fn await_answers(what: &str, lanes: &[Lane], count: u64) {
    let answers = || lanes.iter().map(|(slot, server)| slot.answers[*server].load(Relaxed));
    let before = Vec::from_iter(answers());
    eventually(&format!("calls keep moving during {what}"), || {
        assert!(!lanes.iter().any(|(slot, _)| slot.has_left.load(Relaxed)), "a client has found a fault");
        answers().zip(&before).all(|(now, before)| now >= before + count)
    });
}

/// The trouble lasts until what `begin` returns is dropped.
fn trial<T>(ground: &Ground, what: &str, healthy: &[Lane], begin: impl FnOnce() -> T) {
    let failures =
        || Vec::from_iter(healthy.iter().map(|(slot, server)| slot.failures[*server].load(Relaxed)));
    let (before, began) = (failures(), Instant::now());
    let _trouble = begin();
    await_answers(what, healthy, ANSWERS);
    assert_eq!(ground.run(&["status"])["status"], "OK", "during {what}");
    assert_eq!(failures(), before, "calls to healthy tools failed during {what}");
    println!("calls moved on within {} ms during {what}", began.elapsed().as_millis());
}

struct Undo<F: FnMut()>(F);

impl<F: FnMut()> Drop for Undo<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn freeze(process: Known) -> Undo<impl FnMut()> {
    process.signal(Signal::STOP);
    Undo(move || process.signal_if_alive(Signal::CONT))
}

pub fn one_misbehaves(ground: &Ground, slots: &[Slot]) {
    let (all, others) = (lanes(slots, |_, _| true), lanes(slots, |_, server| server.id != CULPRIT.id));
    await_answers("a calm", &all, 1);
    for (kind, is_reading) in Kind::ALL.map(|kind| (kind, true)).into_iter().chain([(Kind::Progress, false)])
    {
        let what =
            format!("a flood of {kind:?}, whose client {}", if is_reading { "reads" } else { "is stuck" });
        trial(ground, &what, &others, || {
            let flooder = Flooder::begin(ground, CULPRIT, kind, is_reading);
            eventually(&format!("{what} is under way"), || flooder.flood.is_under_way());
            flooder
        });
        await_answers(&format!("the calm after {what}"), &all, ANSWERS);
    }

    let server = ground.world.process_in(&ground.run(&["status", CULPRIT.id])["results"][0]["pid"]);
    trial(ground, "the freeze of a server", &others, || freeze(server));
    for frozen in slots.iter().filter(|slot| slot.is_first_of_its_kind()) {
        let process = ground.world.process(frozen.pid.load(Relaxed));
        let healthy = lanes(slots, |slot, _| !std::ptr::eq(slot, frozen));
        trial(ground, "the freeze of a gateway or window", &healthy, || freeze(process));
    }
    trial(ground, "a full disk", &all, || {
        ground.disk.fill();
        Undo(|| ground.disk.free())
    });
}

/// With nothing else going wrong, `reload` fails no call and ends no process.
pub fn reloads(ground: &Ground, slots: &[Slot]) {
    let all = lanes(slots, |_, _| true);
    await_answers("a calm", &all, 1);
    let mut processes = process_table::take(&ground.world);
    processes.retain(|(role, _)| *role != Role::Other);
    for _ in 0..RELOADS {
        trial(ground, "a reload", &all, || {
            let receipt = ground.run(&["reload"]);
            assert_has(&receipt, json!({"action": "reload", "status": "OK"}));
            let results = receipt["results"].as_array().unwrap();
            for server in &SERVERS {
                let result = results.iter().find(|result| result["toolId"] == server.id);
                assert_eq!(result.map(|it| &it["outcome"]), Some(&json!("RELOADED")), "{receipt}");
            }
        });
    }
    processes.retain(|(_, process)| !process.is_alive());
    assert!(processes.is_empty(), "a reload has ended {processes:?}");
}
