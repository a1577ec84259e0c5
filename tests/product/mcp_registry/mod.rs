//! `search`, `add --from` and `update`, against a stand-in for the registry with real npm and uv behind it.

mod install;
mod search;
mod update;

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::packages::PackageIndex;
use crate::harness::stand_in::{StandIn, json_response};
use crate::harness::{World, example};

const NOTES: &str = "org.example/notes";

/// Serves what has been published, as the registry's specification says. A page has two servers.
struct Registry {
    http: StandIn,
    items: Arc<Mutex<Vec<Value>>>,
}

impl Registry {
    fn start() -> Self {
        let items = Arc::<Mutex<Vec<Value>>>::default();
        let served = items.clone();
        let http = StandIn::start(move |request, _| {
            let target = request.first_line.split(' ').nth(1).unwrap();
            answer(&served.lock().unwrap(), &format!("http://registry{target}").parse().unwrap())
        });
        Self { http, items }
    }

    /// The server that was published last is the latest of its name.
    fn publish(&self, server: Value) {
        self.publish_as("active", server);
    }

    fn publish_as(&self, status: &str, server: Value) {
        let meta = json!({"io.modelcontextprotocol.registry/official": {"status": status}});
        self.items.lock().unwrap().insert(0, json!({"server": server, "_meta": meta}));
    }

    /// `line` is split at spaces.
    fn command(&self, world: &World, line: &str) -> Command {
        let mut command = world.with_runners(&Vec::from_iter(line.split(' ')));
        command.env("CHAT_LOOP_REGISTRY_URL", &self.http.origin);
        command
    }

    #[track_caller]
    fn exits(&self, world: &World, code: i32, line: &str) -> Value {
        let (actual, receipt) = World::receipt(&mut self.command(world, line));
        assert_eq!(actual, code, "{line}: {receipt}");
        receipt
    }

    /// The program, with `line` as a shell reads it, on a terminal.
    fn on_terminal(&self, world: &World, line: &str) -> std::process::Child {
        let mut terminal = world.on_terminal(&format!("$PROGRAM {line}"));
        terminal.env("CHAT_LOOP_REGISTRY_URL", &self.http.origin).spawn().unwrap()
    }
}

fn answer(items: &[Value], url: &url::Url) -> String {
    let query = |key: &str| url.query_pairs().find(|(name, _)| name == key).map(|(_, it)| it.into_owned());
    let name_of = |item: &Value| item["server"]["name"].as_str().unwrap().to_owned();
    let found = match Vec::from_iter(url.path_segments().unwrap())[..] {
        ["v0.1", "servers"] if query("search").unwrap().len() < 3 => {
            let problem =
                json!({"status": 422, "detail": "validation failed", "errors": [{"message": "too short"}]});
            return json_response(422, problem);
        }
        ["v0.1", "servers"] => {
            assert_eq!(query("version").unwrap(), "latest");
            let word = query("search").unwrap().to_lowercase();
            let mut all =
                Vec::from_iter(items.iter().filter(|it| name_of(it).to_lowercase().contains(&word)));
            all.sort_by_key(|it| name_of(it));
            all.dedup_by_key(|it| name_of(it));
            let start = query("cursor").map_or(0, |cursor| cursor.parse().unwrap());
            let next = (start + 2 < all.len()).then(|| (start + 2).to_string());
            Some(json!({"servers": all[start..all.len().min(start + 2)], "metadata": {"nextCursor": next}}))
        }
        ["v0.1", "servers", name, "versions", version] => {
            let has_version = |item: &Value| {
                version == "latest"
                    || item["server"]["version"].as_str().unwrap().replace('+', "%2B") == version
            };
            items.iter().find(|item| name_of(item).replace('/', "%2F") == name && has_version(item)).cloned()
        }
        _ => None,
    };
    found.map_or_else(|| json_response(404, json!({"error": "not found"})), |it| json_response(200, it))
}

/// A `server.json` with one package, which has the members of `more` too.
fn packaged(kind: &str, identifier: &str, version: &str, mut more: Value) -> Value {
    let own = json!({"registryType": kind, "identifier": identifier, "version": version, "transport": {"type": "stdio"}});
    more.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    json!({"name": NOTES, "description": "Notes", "version": version, "packages": [more], "remotes": null})
}

/// A world whose npm package `notes` is the test server, which a sandbox with `--allow-read work` can run.
struct Shop {
    world: World,
    registry: Registry,
    _index: PackageIndex,
}

impl Shop {
    fn open() -> Self {
        let world = World::new();
        world.folder("work");
        world.install(example("test-server"), "work/server");
        Self { _index: PackageIndex::start(&world), registry: Registry::start(), world }
    }

    /// Publishes a version that offers `tool` too, and runs the shell commands in `first` before it serves.
    fn release(&self, version: &str, tool: &str, first: &str, more: Value) {
        let definition = json!({"name": tool, "inputSchema": {"type": "object"}});
        let tools = self.world.write(&format!("work/tools-{version}"), definition.to_string());
        let program = format!("{first}\nexec {} tools={tools} \"$@\"", self.world.path("work/server"));
        self.world.publish("notes", version, &program, json!({}));
        self.registry.publish(packaged("npm", "notes", version, more));
    }

    #[track_caller]
    fn exits(&self, code: i32, line: &str) -> Value {
        self.registry.exits(&self.world, code, line)
    }

    #[track_caller]
    fn result(&self, code: i32, line: &str) -> Value {
        self.exits(code, line)["results"][0].take()
    }
}

/// Checks that there is no tool `t`, no trace of one, and no secret.
#[track_caller]
fn assert_nothing_written(world: &World) {
    for name in ["registry/t.toml", "snapshots/t.json", "tools/t"] {
        assert!(!world.state.join(name).exists(), "{name}");
    }
    assert_eq!(world.ok(&["secret", "list"])["results"], json!([]));
}
