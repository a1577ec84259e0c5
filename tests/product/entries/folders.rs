//! Edits go on applying after a whole folder of settings has been replaced.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::json;

use crate::harness::{Client, Era, World, eventually, files};

#[derive(Clone, Copy)]
enum Replacement {
    Folder,
    Link,
}

/// Puts a copy in the folder's place. It takes one step, because any command would create a missing folder.
fn replace(world: &World, name: &str, replacement: Replacement) {
    let folder = world.state.join(name);
    let copy = tempfile::tempdir_in(&world.home).unwrap().keep();
    for file in files::under(&folder) {
        fs::copy(folder.join(&file), copy.join(&file)).unwrap();
    }
    let link = copy.with_extension("link");
    symlink(&copy, &link).unwrap();
    let new: &Path = if matches!(replacement, Replacement::Link) { &link } else { &copy };
    renameat_with(CWD, new, CWD, &folder, RenameFlags::EXCHANGE).unwrap();
}

const REPLACEMENTS: [Replacement; 4] =
    [Replacement::Folder, Replacement::Link, Replacement::Link, Replacement::Folder];

/// The client asks for nothing meanwhile, so only the gateway's watch can tell it.
fn await_announcement(client: &mut Client, is_listed: bool) {
    client.hear("notifications/tools/list_changed");
    assert_eq!(client.lists("t__echo"), is_listed);
}

#[test]
fn the_supervisor_follows_a_registry_that_is_replaced() {
    let world = World::new();
    for replacement in REPLACEMENTS {
        replace(&world, "registry", replacement);
        world.register("t", &[], "");
        world.ok(&["start", "t"]);
        let server = world.server("t");
        world.register("t", &[], "enabled = false");
        eventually("the edit has stopped it", || !server.is_alive());
    }
}

#[test]
fn a_gateway_follows_each_folder_that_is_replaced() {
    let world = World::new();
    world.on_demand("t", &[], "");
    world.store("profiles/p.toml", "allow = ['*']");
    let mut client =
        Client::spawn(world.command(&["mcp", "--profile", "p"])).introduced(Era::Handshake, json!({}));
    assert!(client.lists("t__echo"));
    for (folder, file, hiding) in [
        ("registry", "registry/t.toml", "command = 'x'\nenabled = false"),
        ("snapshots", "snapshots/t.json", "{"),
        ("profiles", "profiles/p.toml", "allow = ['u__*']"),
    ] {
        let showing = world.stored(file);
        for replacement in REPLACEMENTS {
            replace(&world, folder, replacement);
            for (text, is_listed) in [(hiding, false), (&showing, true)] {
                world.store(file, text);
                await_announcement(&mut client, is_listed);
            }
        }
    }
}

#[test]
fn a_gateway_follows_a_registry_that_is_missing_for_a_while() {
    let world = World::new();
    world.on_demand("t", &[], "");
    let mut client = world.client();
    assert!(client.lists("t__echo"));
    let (registry, aside) = (world.state.join("registry"), world.home.join("aside"));
    fs::rename(&registry, &aside).unwrap();
    await_announcement(&mut client, false);
    fs::rename(&aside, &registry).unwrap();
    await_announcement(&mut client, true);
    world.register("t", &[], "enabled = false");
    await_announcement(&mut client, false);
}
