//! No spelling of a secret reaches our errors, receipts, logs or events, and a server's own results are never altered.

use serde_json::{Value, json};

use crate::harness::stand_in::{StandIn, json_response, plain_server, response};
use crate::harness::{Client, Era, World, assert_mentions, text_of};

/// Every secret has this in it, in each spelling but base64.
const MARK: &str = "Zq7";
const AWKWARD: &str = r#"it's "Zq7" \ä/🔑 Zq7"#;

/// The caller's variables.
const PASSED: [(&str, &str); 4] = [
    ("GH_PAT", "ghp_Zq7Zq7"),
    ("DATABASE_URL", "postgres://me:Zq7%40pass@db/x"),
    ("HTTPS_PROXY", "http://me:Zq7-proxy@127.0.0.1:9"),
    ("all_proxy", "me:Zq7-bare@127.0.0.1:9"),
];

const PRINTER: &str = r#"
import base64, html, json, os, shlex, sys, urllib.parse as url
env = {name: value for name, value in os.environ.items() if "Zq7" in value}
values = [*env.values(), url.unquote(url.urlsplit(env["DATABASE_URL"]).password)]
for spell in [repr, ascii, shlex.quote, html.escape, url.quote, url.quote_plus, str.encode]:
    print(*map(spell, values), file=sys.stderr)
print(json.dumps(env), json.dumps(env, ensure_ascii=False), json.dumps(json.dumps(env)), file=sys.stderr)
print("Basic", base64.b64encode(b"me:Zq7-proxy").decode(), file=sys.stderr)
print(json.dumps(env), flush=True)
sys.exit("the end")
"#;

fn entry() -> String {
    format!("pass_env = ['GH_PAT', 'DATABASE_*']\nenv = {{ AWKWARD = {} }}", json!(AWKWARD))
}

#[track_caller]
fn assert_kept_out(world: &World, shown: impl ToString) {
    let shown = shown.to_string();
    assert!(shown.contains("[redacted]") && !shown.contains(MARK), "{shown}");
    let found = world.program("grep").args(["-r", "--exclude-dir=registry", MARK]).arg(&world.state).output();
    assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "");
}

#[test]
fn a_tool_that_prints_its_environment_in_many_ways_and_dies_shows_no_secret() {
    let world = World::new();
    world.register_command("t", "python3", &[&world.write("printer.py", PRINTER)], &entry());
    let (_, receipt) = World::receipt(world.command(&["start", "t", "--request-id", "r"]).envs(PASSED));
    assert_mentions(&receipt, &["the end", "Basic [redacted]", "@127.0.0.1:9"]);
    assert_kept_out(&world, receipt);
    assert_kept_out(&world, world.printed(&["logs", "t"]));
}

#[test]
fn a_shell_that_lists_its_variables_shows_no_secret() {
    let world = World::new();
    let script = r#"set | grep -a Z"q"7; export -p | grep -a Z"q"7; printf '%q\n' "$AWKWARD""#;
    for shell in ["sh", "bash"] {
        world.register_command(shell, shell, &["-c", script], &entry());
        assert_kept_out(&world, World::receipt(world.command(&["start", shell]).envs(PASSED)).1);
    }
}

#[test]
fn a_server_under_run_shows_no_secret_in_its_log_even_where_a_long_line_is_cut() {
    let world = World::new();
    let script = r#"python3 printer.py; for _ in $(seq 9000); do printf '%s ' "$LONG"; done >&2"#;
    world.write("printer.py", PRINTER);
    let mut run = world.command(&["run", "--name", "t", "--", "sh", &world.write("script", script)]);
    let output = run.envs(PASSED).env("AWKWARD", AWKWARD).env("LONG", "_Zq7_Zq7_Zq7_Zq7__").output().unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stderr), &[MARK]);
    assert_kept_out(&world, world.stored("runs/t/tool.log"));
}

#[test]
fn a_result_keeps_the_secret_that_the_error_of_a_crash_does_not() {
    let world = World::new();
    world.register("t", &[], &entry());
    assert_eq!(World::receipt(world.command(&["start", "t"]).envs(PASSED)).0, 0);
    let mut client = Client::spawn(world.command(&["mcp"])).introduced(Era::Handshake, json!({}));
    let env = client.whoami("t")["env"].take();
    assert_eq!([&env["AWKWARD"], &env["GH_PAT"]], [AWKWARD, PASSED[0].1]);
    client.text("t__shout", json!({"text": env.to_string(), "bytes": 1}));
    assert_kept_out(&world, client.call("t__crash", json!({})));
}

#[test]
fn a_remote_server_that_quotes_its_url_has_the_key_only_in_its_own_results() {
    let server = StandIn::start(|head, body| {
        let (request, target) = (serde_json::from_str::<Value>(body).unwrap_or_default(), &head.first_line);
        let reply =
            |key: &str, value| json_response(200, json!({"jsonrpc": "2.0", "id": request["id"], key: value}));
        match request["params"]["arguments"]["answer"].as_str() {
            _ if target.contains("/refuse") => {
                reply("error", json!({"code": 1, "message": format!("no {target}")}))
            }
            Some("result") => reply("result", json!({"content": [{"type": "text", "text": target}]})),
            Some(_) => {
                response(429, &format!("retry-after: {}\r\n", target.split(['=', ' ']).nth(2).unwrap()), "")
            }
            None => plain_server(body),
        }
    });
    let world = World::new();
    for id in ["refuse", "accept"] {
        world.store(&format!("registry/{id}.toml"), format!("url = '{}/{id}?key=Zq7%2Fkey'", server.origin));
    }
    assert_kept_out(&world, world.exits(5, &["start", "refuse"]));
    world.ok(&["start", "accept"]);
    let mut client = world.client();
    assert_kept_out(&world, client.call("accept__do", json!({"answer": "failure"})));
    assert_mentions(text_of(&client.call("accept__do", json!({"answer": "result"}))), &["?key=Zq7%2Fkey"]);
}
