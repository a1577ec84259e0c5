//! What a server is granted by the user, and for the sake of running at all.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Doors, register_doors, run_doors};
use crate::harness::outside::script;
use crate::harness::{Client, World, assert_mentions, eventually, example};

#[test]
fn add_confines_the_pinning_run_and_writes_the_grants_as_an_entry_has_them() {
    let world = World::new();
    world.write("key", "made-up");
    let server = world.install(example("test-server"), "work/server");
    let line = format!("cat key > work/copy; cat key >> {0}/key; exec {server}", world.home.display());
    let flags = ["--allow-write", "./work", "--allow-read", "~/work", "--allow-net", "all"];
    world.ok(&[&["add", "t"], &flags[..], &["--", "sh", "-c", &line]].concat());
    assert_eq!((world.read("work/copy"), world.read("key")), ("".into(), "made-up".into()));
    let table =
        format!("[sandbox]\nread = [\"~/work\"]\nwrite = [\"{}\"]\nnetwork = true\n", world.path("work"));
    assert!(world.stored("registry/t.toml").ends_with(&table), "{}", world.stored("registry/t.toml"));
}

#[test]
fn a_grant_that_is_wrong_or_would_expose_the_state_directory_is_refused() {
    let world = World::new();
    symlink(&world.home, world.path("link")).unwrap();
    let add = |code, flags: &[&str]| {
        world.exits(code, &[&["add", "t"], flags, &["--", &example("test-server")]].concat())
    };
    for path in ["~", "/", "link", "state/registry", "${project}"] {
        assert_mentions(add(5, &["--allow-read", path]), &["SANDBOX_UNAVAILABLE", "would expose"]);
    }
    assert_mentions(add(5, &["--allow-write", "missing"]), &["missing cannot be granted", "Create it"]);
    assert_mentions(add(2, &["--allow-net", "https://example.org/"]), &["without https://"]);
    assert_mentions(
        world.exits(2, &["add", "t", "--sandbox", "--url", "http://127.0.0.1:1"]),
        &["not for a remote"],
    );
    for (keys, why) in [
        ("sandbox.network = ['a b']", "line 3: a host is written as"),
        ("sandbox.network = 'example.org'", "true, false or a list of hosts"),
        ("sandbox.network = ['all']", "network = true"),
        ("sandbox.reed = []", "Did you mean `read`?"),
    ] {
        world.register("t", &[], keys);
        assert_mentions(world.result(5, &["start", "t"]), &["INVALID_CONFIG", why]);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_link_that_the_server_could_have_made_widens_no_grant() {
    let world = World::new();
    let key = world.write(".ssh/id", "made-up");
    world.folder("work/data");
    register_doors(&world, "sandbox = { write = ['~/work'], read = ['~/work/data'] }");
    world.ok(&["start", "d"]);
    let (data, ssh) = (world.path("work/data"), world.path(".ssh"));
    Doors::of_entry(&world).opens(&format!("[os.rmdir('{data}'), os.symlink('{ssh}', '{data}')]"));
    assert_mentions(world.result(5, &["restart", "d"]), &["SANDBOX_UNAVAILABLE", "leads through a link"]);

    let command = script("doors.py");
    let own_copy = world.install(&command[1], "work/doors.py");
    symlink(&ssh, world.path("work/node_modules")).unwrap();
    symlink(&key, world.path("work/module.py")).unwrap();
    world.register_command("d", &command[0], &[&own_copy], "sandbox.write = ['~/work']");
    world.ok(&["start", "d"]);
    Doors::of_entry(&world).is_shut(&format!("open('{key}').read()"));
}

#[test]
#[ignore = "needs Python and Node"]
fn a_script_runs_wherever_it_is_installed_and_reads_no_data_beside_it() {
    let world = World::new();
    let doors = std::fs::read_to_string(&script("doors.py")[1]).unwrap();
    let node_server = "require('./helper'); require('dependency');
        try { require('fs').readFileSync(process.argv[2]); } catch { process.exitCode = 42; }";
    world.write("js/package.json", "{}");
    world.write("js/dist/helper.js", "");
    world.write("js/node_modules/dependency/index.js", "");
    world.write("py/helper.py", "");
    let data = ["js/.env", "js/notes.txt", "py/token.json", "key.js", "bin/other"]
        .map(|name| world.write(name, "made-up"));
    for (program, path) in [
        ("python3", world.write("py/server.py", format!("import helper\n{doors}"))),
        ("python3", world.write("in home.py", &doors)),
        ("", world.executable("bin/server", &format!("#!/usr/bin/env python3\n{doors}"))),
    ] {
        let mut run = world.command(&["run", "--sandbox", "--"]);
        run.args([program, &path, &data[2]].iter().filter(|word| !word.is_empty()))
            .stderr(std::process::Stdio::null());
        let mut server = Doors::of_window(run);
        data.iter().for_each(|file| drop(server.is_shut(&format!("open('{file}').read()"))));
    }
    let node_server = world.write("js/dist/index.js", node_server);
    for file in &data {
        let mut run = world.command(&["run", "--sandbox", "--", "node", "--no-warnings", &node_server, file]);
        run.stderr(std::process::Stdio::null());
        assert_eq!(Client::spawn(run).exit_code(), Some(42), "{file}");
    }
}

#[test]
#[ignore = "needs Python"]
fn home_lasts_and_belongs_to_one_server_and_a_temporary_folder_to_one_process() {
    let world = World::new();
    let mut first = Doors::of_window(run_doors(&world, &["--sandbox"]));
    let (home, temporary) = (first.opens("os.environ['HOME']"), first.opens("os.environ['TMPDIR']"));
    first.opens(&format!("open('{home}/token', 'w').write('x')"));
    let mut second = Doors::of_window(run_doors(&world, &["--allow-net", "all"]));
    second.opens("open(os.path.expanduser('~/token')).read()");
    second.is_shut(&format!("os.listdir('{temporary}')"));
    first.opens(&format!("os.listdir('{temporary}')"));
    first.client.close();

    let mut namesake = world.command(&["run", "--name", "d", "--sandbox", "--", &script("doors.py")[0]]);
    namesake.arg(world.install(&script("doors.py")[1], "other.py"));
    Doors::of_window(namesake).is_shut(&format!("open('{home}/token').read()"));
    Doors::of_window(run_doors(&world, &["--sandbox"]));
    assert!(!std::path::Path::new(&temporary).exists());
}

#[test]
#[ignore = "needs Python"]
fn logs_and_doctor_name_the_likely_path_and_its_flag() {
    let world = World::new();
    let (file, folder) = (world.write("my notes/a", "text"), world.folder("docs"));
    let mut server = Doors::of_window(run_doors(&world, &["--allow-read", "docs"]));
    server.is_shut(&format!("open('{file}').read()"));
    server.is_shut(&format!("open('{folder}/b', 'w')"));
    let flags = [format!("--allow-read '{file}'"), format!("--allow-write {folder}")];
    eventually("the log has both", || world.printed(&["logs", "d"]).contains(&flags[1]));
    assert_mentions(world.printed(&["logs", "d"]), &[&flags[0]]);
    assert_mentions(world.ok(&["doctor"]), &["sandbox:d", &flags[0], &flags[1]]);

    let failed = world.result(5, &["add", "t", "--sandbox", "--", "cat", &file]);
    assert_eq!(failed["error"]["code"], json!("START_FAILED"));
    assert_mentions(&failed["error"]["hint"], &["Nothing was written", &flags[0]]);
}
