//! Commands answer as they did in each release, on Linux. See released/README.md.

use std::fs;

use serde_json::Value;

use super::fixture::{moved, released, restored};

/// The members whose values are for people, or differ from run to run or between releases. They must keep their type.
const FREE: [&str; 14] = [
    "message",
    "hint",
    "advice",
    "detail",
    "notes",
    "stderr",
    "requestId",
    "pid",
    "managerPid",
    "version",
    "pids",
    "uptimeSeconds",
    "memoryBytes",
    "traffic",
];

#[test]
fn commands_answer_as_in_0_5() {
    assert_answers_as_it_did("0.5.0");
}

#[test]
fn commands_answer_as_in_0_6() {
    assert_answers_as_it_did("0.6.0");
}

/// Runs the commands that the release has run on this HOME, in order.
fn assert_answers_as_it_did(release: &str) {
    let world = restored(release);
    for line in moved(&world, &fs::read_to_string(released(&format!("{release}.jsonl"))).unwrap()).lines() {
        let then: Value = line.parse().unwrap();
        let args = Vec::from_iter(then["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
        let now = world.exits(then["exitCode"].as_i64().unwrap() as i32, &args);
        assert!(
            keeps(&now, &then["answer"]),
            "{args:?} answered\n{}\nand now answers\n{now}",
            then["answer"]
        );
    }
}

/// Whether `now` has all that `then` has. It may have more members and more items.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then.iter().all(|(name, then)| {
            now.get(name).is_some_and(|now| match FREE.contains(&name.as_str()) {
                true => std::mem::discriminant(now) == std::mem::discriminant(then),
                false => keeps(now, then),
            })
        }),
        (Value::Array(now), Value::Array(then)) => {
            then.iter().all(|then| now.iter().any(|now| keeps(now, then)))
        }
        _ => now == then,
    }
}
