//! `update`.

use serde_json::json;

use super::Shop;
use crate::harness::outside::shown_after;
use crate::harness::{World, assert_has, assert_mentions};

/// Version 1.0.0 runs as `t`, and offers the tool `first`.
fn running() -> Shop {
    let shop = Shop::open();
    shop.release("1.0.0", "first", "", json!({"environmentVariables": [{"name": "REGION"}]}));
    shop.exits(0, "add t --from org.example/notes --allow-read work --set REGION=eu --yes");
    shop.exits(0, "start t");
    shop
}

fn files(world: &World) -> [String; 2] {
    ["registry/t.toml", "snapshots/t.json"].map(|name| world.stored(name))
}

#[test]
#[ignore = "needs npm"]
fn an_update_shows_the_difference_and_changes_nothing_until_it_is_accepted() {
    let shop = running();
    let world = &shop.world;
    assert_has(&shop.result(0, "update"), json!({"toolId": "t", "outcome": "UNCHANGED", "after": "RUNNING"}));
    world.ok(&["set", "t", "env.MINE", "made-up"]);
    let (before, pid, mut client) = (files(world), world.pid("t"), world.client());
    let variables =
        json!([{"name": "REGION"}, {"name": "NEW", "default": "on"}, {"name": "MINE", "isRequired": true}]);
    shop.release("2.0.0", "second", "", json!({"environmentVariables": variables}));

    let difference = json!({"diff": {"added": ["tools/second"], "removed": ["tools/first"]},
        "versions": {"installed": "1.0.0", "newest": "2.0.0"}});
    let (tried, unapproved) = (shop.result(0, "update t --dry-run"), shop.result(5, "update t"));
    assert_eq!(
        (&tried["outcome"], &unapproved["error"]["code"]),
        (&json!("UPDATE_AVAILABLE"), &json!("CONFIRMATION_REQUIRED"))
    );
    assert_mentions(&tried["notes"], &["Runs: npx -y notes@2.0.0"]);
    assert!(!tried.to_string().contains("made-up"));
    assert_eq!((files(world), world.pid("t")), (before, pid));
    assert!(client.lists("t__first"));

    // The registry that it came from is on record.
    let updated = world.result(0, &["update", "--yes"]);
    assert_has(&updated, json!({"outcome": "UPDATED", "after": "RUNNING", "sandbox": {"network": "NONE"}}));
    [tried, unapproved, updated].iter().for_each(|result| assert_has(result, difference.clone()));
    client.hear("notifications/tools/list_changed");
    assert!(client.lists("t__second") && !client.lists("t__first"));
    assert_has(&client.whoami("t")["env"], json!({"REGION": "eu", "NEW": "on", "MINE": "made-up"}));

    shop.release("1.5.0", "older", "", json!({}));
    assert_has(
        &shop.result(0, "update t --yes"),
        json!({"outcome": "UNCHANGED", "versions": {"installed": "2.0.0"}}),
    );
}

#[test]
#[ignore = "needs npm"]
fn a_failed_update_leaves_the_old_version_working_and_keeps_no_new_secret() {
    let shop = running();
    let (world, before, pid) = (&shop.world, files(&shop.world), shop.world.pid("t"));
    let assert_fails = |flags: &str, part: &str| {
        let result = shop.result(5, &format!("update t --yes{flags}"));
        assert_mentions(&result["error"], &[part]);
        assert_eq!((files(world), &result["after"]), (before.clone(), &json!("RUNNING")));
        assert_eq!(world.ok(&["secret", "list"])["results"], json!([]));
        world.client().assert_echoes("t");
    };
    let needs_key = json!({"environmentVariables": [{"name": "API_KEY", "isRequired": true}]});
    shop.release("2.0.0", "second", "echo broken >&2; exit 1", needs_key);
    assert_fails("", "needs API_KEY");
    assert_fails(" --set API_KEY=made-up --store file", "broken");
    shop.registry.publish(super::packaged("npm", "notes", "3.0.0", json!({})));
    assert_fails("", "could not be fetched");
    assert_eq!(world.pid("t"), pid);

    // It passes its trial, which takes two runs, and then fails to serve.
    shop.release("4.0.0", "second", "echo >> ~/runs; [ $(wc -l < ~/runs) -le 2 ] || exit 9", json!({}));
    assert_fails("", "the new version has failed");
    assert!(world.client().lists("t__first"));
    world.ok(&["stop", "t"]);
    assert_eq!(shop.result(5, "update t --yes")["after"], "STOPPED");
    assert_has(&world.status("t"), json!({"after": "STOPPED", "error": null}));
}

#[test]
#[ignore = "needs npm and script"]
fn a_person_sees_the_command_before_it_runs_and_the_difference_before_it_is_accepted() {
    let shop = running();
    shop.release("2.0.0", "second", "touch ~/ran", json!({}));
    let shown = |typed| shown_after(shop.registry.on_terminal(&shop.world, "update"), typed);
    assert_mentions(shown("n\n"), &["Runs: npx -y notes@2.0.0", "t stays at 1.0.0"]);
    assert!(!shop.world.state.join("tools/t/home/ran").exists());
    let declined = shown("y\nn\n");
    assert_mentions(declined.split("Update t?").next().unwrap(), &["\"second\""]);
    assert!(shop.world.client().lists("t__first"));
    assert_mentions(shown("y\ny\n"), &["t is updated from 1.0.0 to 2.0.0"]);
}

#[test]
#[ignore = "needs npm"]
fn a_new_version_with_no_sandbox_is_not_even_tried_without_a_yes() {
    let shop = Shop::open();
    shop.release("1.0.0", "first", "", json!({}));
    shop.exits(0, "add t --from org.example/notes --no-sandbox --yes");
    shop.release("2.0.0", "second", "touch ~/ran", json!({}));
    assert_eq!(shop.result(5, "update --dry-run")["error"]["code"], "CONFIRMATION_REQUIRED");
    assert!(!shop.world.home.join("ran").exists());
    assert_has(
        &shop.result(0, "update --dry-run --yes"),
        json!({"outcome": "UPDATE_AVAILABLE", "after": "STOPPED"}),
    );

    shop.world.register("own", &[], "");
    assert_mentions(shop.exits(2, "update own"), &["not installed with `add --from`"]);
}
