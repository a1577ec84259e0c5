//! The fault storm: clients call tools without pause, while processes are killed, frozen and restarted at random,
//! servers flood, the disk fills and entries are edited. `bin/storm` runs a long one; docs/reliability.md says what it checks.
//!
//! The seed fixes the faults and the calls, but not how they interleave.

mod calm;
mod client;
mod faults;
#[allow(dead_code, reason = "some of it serves the server")]
#[path = "../../flood.rs"]
mod flood;
mod flooder;
mod ground;
mod link;
mod process_table;
mod tally;
mod trials;

use std::thread;
use std::time::Instant;

use fastrand::Rng;

use self::calm::Holdings;
use self::client::{GATEWAYS, HTTP_GATEWAYS, Slot};
use self::faults::Reach;
use self::ground::{Ground, WINDOWS};

const CLIENTS: usize = GATEWAYS + WINDOWS.len() + HTTP_GATEWAYS;
/// A long storm has a calm, in which all is checked, after this many faults.
const ROUND: u64 = 50;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn no_call_is_lost_or_repeated_and_nothing_is_leaked_whoever_is_killed_or_frozen() {
    let (seed, faults, calls) =
        (setting("STORM_SEED", 1), setting("STORM_FAULTS", 80), setting("STORM_CALLS", 2000));
    let (ground, mut rng, began) = (Ground::new(), Rng::with_seed(seed), Instant::now());
    let slots: [Slot; CLIENTS] = std::array::from_fn(|place| Slot::new(place, rng.u64(..), calls / faults));
    let (mut struck, mut holdings) = (Vec::new(), Vec::<Holdings>::new());
    println!("seed {seed}");

    let ends = thread::scope(|scope| {
        let clients = slots.each_ref().map(|slot| scope.spawn(|| slot.occupy(&ground)));
        let dismissal = client::Dismissal(&slots);
        // Each window creates files when it first runs, and the disk may be full from here on.
        calm::inspect(&ground, &slots, None);
        while (struck.len() as u64) < faults || slots.iter().map(Slot::answered).sum::<u64>() < calls {
            // A leak ends with its process, or with a reload. So the second half spares the supervisor, a gateway
            // and a window.
            let is_late = struck.len() as u64 >= faults / 2;
            let reach = if is_late { Reach::AllBut(calm::watched(&slots)) } else { Reach::All };
            struck.extend(faults::rage(&ground, &mut rng, reach, ROUND.min(faults.div_ceil(4))));
            let held = calm::inspect(&ground, &slots, holdings.first());
            holdings.extend(is_late.then_some(held));
        }
        println!("{} faults in {} s", struck.len(), began.elapsed().as_secs());
        trials::one_misbehaves(&ground, &slots);
        holdings.push(calm::inspect(&ground, &slots, holdings.first()));
        trials::reloads(&ground, &slots);
        calm::inspect(&ground, &slots, holdings.first());
        drop(dismissal);
        clients.map(|client| client.join().unwrap())
    });

    calm::assert_nothing_outlives_shutdown(&ground);
    let ends = tally::check(&ground, ends.into_iter().flatten());
    println!("faults: {}", tally::counted(struck));
    println!("calls: {ends}");
    println!(
        "held at the first and the last calm of the second half: {:?}",
        holdings.first().zip(holdings.last())
    );
}
