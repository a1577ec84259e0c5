//! What a release has stored and answered. See released/README.md.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{World, files, schema};

pub const HOME: &str = "/home/user";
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

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/product/upgrade/released").join(name)
}

/// A copy of its HOME, with the modes that git does not keep, and with settings that refer to the copy.
pub fn restored(release: &str) -> World {
    let world = World::with_state_in(".chat-loop/local-tools");
    let kept = released(release);
    for name in files::under(&kept) {
        let (mut bytes, path) = (fs::read(kept.join(&name)).unwrap(), world.home.join(&name));
        if ["/registry/", "/tunnel/", "/setup.json"].iter().any(|part| name.contains(part)) {
            bytes = moved(&world, str::from_utf8(&bytes).unwrap()).into();
        }
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    }
    world
}

pub fn moved(world: &World, text: &str) -> String {
    text.replace(HOME, world.home.to_str().unwrap())
}

pub fn assert_fits_schemas(world: &World) {
    for (format, folder) in [("entry", "registry"), ("profile", "profiles")] {
        let validator = schema::validator(format);
        for name in files::under(&world.state.join(folder)) {
            let text = world.stored(&format!("{folder}/{name}"));
            schema::assert_fits(&validator, &toml_edit::de::from_str(&text).unwrap());
        }
    }
}

/// Runs the commands that the release has run on this HOME, in order.
pub fn assert_answers_as_it_did(release: &str) {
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
