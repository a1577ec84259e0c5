//! What must hold between two rounds of the storm, once every server is up again.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use procfs::process::{FDTarget, Process};

use super::client::{GATEWAYS, Slot};
use super::ground::{Ground, SERVERS, WINDOWS};
use super::process_table::{self, Role};
use crate::harness::eventually;

/// Buffers grow with the largest message that a connection has carried, and the allocator keeps what it likes.
const MEMORY_SLACK_KIB: u64 = 6 << 10;

/// Of the supervisor, and of the [`watched`] gateway and window.
#[derive(Debug)]
pub struct Holdings {
    descriptors: [usize; 3],
    memory_kib: [u64; 3],
}

impl Holdings {
    fn of(pids: [i32; 3]) -> Self {
        let processes = pids.map(|pid| Process::new(pid).unwrap());
        // The file watch, which opens a moment after the start, has only descriptors of these kinds.
        let counts = |target: &FDTarget| !matches!(target, FDTarget::AnonInode(kind) if ["inotify", "[eventfd]", "[eventpoll]"].contains(&&**kind));
        let open =
            |process: &Process| process.fd().unwrap().flatten().filter(|fd| counts(&fd.target)).count();
        Self {
            descriptors: processes.each_ref().map(open),
            memory_kib: processes.each_ref().map(|process| process.status().unwrap().rssanon.unwrap()),
        }
    }
}

/// Says how things stood, if a check fails.
struct Evidence<'a>(&'a Ground);

impl Drop for Evidence<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (processes, status) =
                (process_table::take(&self.0.world), self.0.command(&["status"]).output());
            eprintln!("{processes:?}\n{:?}", status.map(|status| String::from_utf8(status.stdout)));
        }
    }
}

/// The pids of the first gateway and the first window.
pub fn watched(slots: &[Slot]) -> [i32; 2] {
    [0, GATEWAYS].map(|place| slots[place].pid.load(Relaxed))
}

/// `before` is what the same three processes held at an earlier calm.
pub fn inspect(ground: &Ground, slots: &[Slot], before: Option<&Holdings>) -> Holdings {
    let _evidence = Evidence(ground);
    for server in &SERVERS {
        ground.write_entry(server, "");
    }
    // A command whose supervisor was killed may have left one that is still on its way out.
    let start_all = || eventually("every tool starts", || SERVERS.iter().all(|server| ground.nurse(server)));
    start_all();
    drain(slots);
    // While a client was calling, its instance may have been `STARTING`, and not yet `UNKNOWN`.
    start_all();
    assert_eq!(
        fs::read_to_string(ground.world.path("twins")).unwrap_or_default(),
        "",
        "a tool ran in two copies"
    );
    // A window that found no supervisor has a private process, until that ends.
    assert_eq!(ground.run(&["stop", "shared"])["status"], "OK");
    serve_everyone(slots);
    // An HTTP gateway has as many connections as it has had calls open, so only its absence can be compared.
    slots.iter().for_each(|slot| slot.is_away.store(slot.is_http, Relaxed));

    let private = WINDOWS.iter().filter(|server| server.id != "shared").count();
    let supervised = SERVERS.len() - 1 + GATEWAYS + 1;
    let expected = [
        (Role::Supervisor, 1),
        (Role::Gateway, GATEWAYS),
        (Role::Window, WINDOWS.len()),
        (Role::Keeper, supervised),
        (Role::PrivateKeeper, private),
        (Role::Server, supervised + private),
        (Role::Descendant, supervised + private),
    ];
    let expected: Vec<_> = expected.into_iter().flat_map(|(role, count)| vec![role; count]).collect();

    eventually("no process is leaked", || {
        process_table::take(&ground.world).iter().map(|member| member.0).eq(expected.iter().copied())
    });

    let supervisor = process_table::with_role(&ground.world, Role::Supervisor)[0];
    for parent in process_table::with_role(&ground.world, Role::Window).into_iter().chain([supervisor]) {
        eventually("no zombie is leaked", || process_table::zombies_of(parent) == 0);
    }
    let [gateway, window] = watched(slots);

    let held = settled(|| Holdings::of([supervisor.pid, gateway, window]), before);
    assert_files_open(ground);
    for args in [["status"], ["tools"], ["events"], ["ps"]] {
        let output = ground.command(&args).output().unwrap();
        assert!(output.status.success(), "a stored file does not open: {args:?} gave {output:?}");
    }
    for slot in slots {
        slot.is_away.store(false, Relaxed);
        slot.is_paused.store(false, Relaxed);
    }
    held
}

fn settled(measure: impl Fn() -> Holdings, before: Option<&Holdings>) -> Holdings {
    let Some(before) = before else { return measure() };
    eventually(&format!("no descriptor is leaked, from {before:?} to {:?}", measure()), || {
        measure().descriptors.iter().zip(before.descriptors).all(|(&now, before)| now <= before)
    });
    eventually(&format!("no memory is leaked, from {before:?} to {:?}", measure()), || {
        measure()
            .memory_kib
            .iter()
            .zip(before.memory_kib)
            .all(|(&now, before)| now <= before + MEMORY_SLACK_KIB)
    });
    measure()
}

fn drain(slots: &[Slot]) {
    for slot in slots {
        slot.is_idle.store(false, Relaxed);
        slot.is_paused.store(true, Relaxed);
    }
    eventually("every call has ended", || {
        assert!(!slots.iter().any(|slot| slot.has_left.load(Relaxed)), "a client has found a fault");
        slots.iter().all(|slot| slot.is_idle.load(Relaxed))
    });
}

/// Afterwards each gateway has a connection to each server, so that one calm can be compared with another.
fn serve_everyone(slots: &[Slot]) {
    let answers = || slots.iter().flat_map(|slot| &slot.answers).map(|count| count.load(Relaxed));
    let before: Vec<_> = answers().collect();
    slots.iter().for_each(|slot| slot.is_paused.store(false, Relaxed));
    eventually("every client is served again", || answers().zip(&before).all(|(now, &before)| now > before));
    drain(slots);
}

/// At any moment. The storm itself breaks entries, and a killed writer may cut a log's line short.
pub fn assert_files_open(ground: &Ground) {
    fn walk(path: &Path) {
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|item| walk(&item.path()));
        if path.extension().is_some_and(|extension| extension == "json")
            && let Ok(text) = fs::read(path)
            // These say all by existing, and on a full disk they are empty.
            && !(text.is_empty() && (path.ends_with("held.json") || path.ends_with("drifted.json")))
        {
            let version =
                serde_json::from_slice::<serde_json::Value>(&text).map(|file| file["version"].as_u64());
            assert!(matches!(version, Ok(Some(1))), "a stored file does not open: {}", path.display());
        }
    }
    walk(&ground.disk.path(""));
}

pub fn assert_nothing_outlives_shutdown(ground: &Ground) {
    assert_eq!(ground.run(&["shutdown"])["status"], "OK");
    let mut left = process_table::take(&ground.world);
    // It lets go of the lock a moment before it exits.
    left.retain(|(role, _)| *role != Role::Supervisor);
    assert!(left.is_empty(), "a process is leaked: {left:?}");
    eventually("the supervisor has exited", || process_table::take(&ground.world).is_empty());
}
