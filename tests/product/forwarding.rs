use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::processes::Known;
use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually, text_of};

const AWKWARD: &str = r#"{"z": 9007199254740993, "a": [1.10, 1e400, -0, 123456789012345678901234567890], "s": "\ud800\u00e9é\/"}"#;

#[test]
fn every_byte_but_id_token_and_name_arrives_in_both_directions() {
    let world = World::running(&[]);
    let mut client = world.client();
    let request = |id: &str, name: &str| {
        format!(
            r#"{{"params": {{"arguments":{AWKWARD} , "name": "{name}", "new": 1.10, "_meta": {{"progressToken": {id}}}}}, "x": null, "method": "tools/call", "id": {id}, "jsonrpc": "2.0"}}"#
        )
    };
    for id in ["0", "-1", "1.50", "18446744073709551617", r#""1""#, r#""\u00e9""#] {
        client.write(request(id, "t__mirror"));
        let (reply, seen) = (client.line(), world.journal("t", "mirror").pop().unwrap());
        let servers_id = seen.split("\"id\": ").nth(1).unwrap().split(',').next().unwrap();
        assert_eq!(seen, request(servers_id, "mirror"));
        assert_eq!(
            reply,
            format!(
                r#"{{"result": {{"content": [], "seen": {seen}}}, "extra": 1.10, "jsonrpc": "2.0", "id": {id}}}"#
            )
        );
    }
}

#[test]
fn payloads_cross_between_eras_unchanged() {
    for (client, server) in Era::PAIRS {
        let world = World::running(&[server.setting()]);
        let meta = match client {
            Era::Handshake => "",
            Era::Stateless => {
                r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"#
            }
        };
        let mut client = world.client_of(client);
        client.write(format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"t__mirror","arguments":{AWKWARD},"_meta":{{{meta}"mine":1.10}}}}}}"#));
        assert_mentions(client.line(), &[AWKWARD, r#""mine":1.10"#, r#""extra": 1.10"#]);
    }
}

#[test]
fn a_servers_own_error_arrives_as_it_was_written() {
    let world = World::running(&[]);
    let mut client = world.client();
    let line = format!(
        r#"{{"jsonrpc":"2.0","id":$ID,"error":{{"code":-32099,"message":"no","data":{AWKWARD},"new":1}}}}"#
    );
    let id = client.begin("t__raw", json!({"line": line}));
    assert_eq!(client.line(), line.replace("$ID", &id.to_string()));
    assert_mentions(
        world.exits(5, &["call", "t__raw", &json!({"line": line}).to_string()]),
        &["SERVER_ERROR", "-32099"],
    );
}

#[test]
fn clients_with_equal_ids_and_tokens_are_kept_apart_and_cancel_only_their_own() {
    for (client, server) in Era::PAIRS {
        let world = World::running(&[server.setting()]);
        let [mut quitter, mut stayer] = ["quitter", "stayer"].map(|text| {
            let mut client = world.client_of(client);
            let arguments = json!({"text": text, "gate": world.path("gate")});
            client.send_as(
                0,
                "tools/call",
                json!({"name": "t__wait", "arguments": arguments, "_meta": {"progressToken": 0}}),
            );
            assert_has(
                &client.hear("notifications/progress")["params"],
                json!({"progressToken": 0, "message": text}),
            );
            client
        });
        quitter.notify("cancelled", json!({"requestId": 0, "reason": "enough"}));
        world.await_journal("t", "cancelled", 1);
        world.write("gate", "");
        assert_eq!(text_of(&stayer.response(0)), "stayer");
        quitter.assert_echoes("t");
        assert!(quitter.passed_over.is_empty() && stayer.passed_over.is_empty());

        let seen = |part| serde_json::from_str::<Value>(&world.journal("t", part).concat()).unwrap();
        assert_eq!(
            seen("cancelled")["params"],
            json!({"requestId": seen("quitter")["id"], "reason": "enough"})
        );
    }
}

#[test]
fn many_calls_from_many_clients_each_get_their_own_result() {
    let world = World::running(&[]);
    let run = |name: usize| {
        let mut client = world.client();
        (0..200).for_each(|id| {
            client.send_as(
                id,
                "tools/call",
                json!({"name": "t__echo", "arguments": {"text": format!("{name} {id}")}}),
            )
        });
        (0..200).for_each(|id| assert_eq!(text_of(&client.response(id)), format!("{name} {id}")));
    };
    std::thread::scope(|scope| (0..6).for_each(|name| drop(scope.spawn(move || run(name)))));
}

#[test]
fn a_call_times_out_from_its_last_progress_and_is_cancelled() {
    let world = World::new();
    world.register("t", &[], "call_timeout = \"2s\"");
    world.ok(&["start", "t"]);
    let mut client = world.client();
    let arguments = json!({"text": "done", "every": 100, "steps": 30, "gate": world.home});
    let busy = client.send(
        "tools/call",
        json!({"name": "t__wait", "arguments": arguments, "_meta": {"progressToken": "p"}}),
    );
    assert_eq!(client.text("t__wait", json!({"gate": "never"})), "TIMEOUT");
    assert_eq!(text_of(&client.response(busy)), "done");
    assert_eq!(world.journal("t", "cancelled").len(), 1);
}

#[test]
fn progress_keeps_a_call_alive_although_its_client_has_asked_for_none() {
    std::thread::scope(|scope| {
        for (client, server) in Era::PAIRS {
            scope.spawn(move || {
                let world = World::new();
                world.register("t", &[server.setting()], "call_timeout = \"2s\"");
                world.ok(&["start", "t"]);
                let mut client = world.client_of(client);
                let arguments = json!({"text": "done", "every": 100, "steps": 30, "gate": world.home});
                let calls = [json!(null), json!({}), json!({"progressToken": null, "mine": 1})].map(|meta| {
                    client
                        .send("tools/call", json!({"name": "t__wait", "arguments": arguments, "_meta": meta}))
                });
                assert_eq!(client.text("t__wait", arguments), "done");
                calls.into_iter().for_each(|call| assert_eq!(text_of(&client.response(call)), "done"));
                assert_eq!(client.passed_over.len(), 0);
            });
        }
    });
}

#[test]
fn a_progress_token_is_all_that_a_call_gains_and_only_if_it_can_time_out() {
    for (limit, gained) in [("10m", r#""_meta":{"progressToken":ID},"#), ("never", "")] {
        let world = World::new();
        world.on_demand("t", &[], &format!("call_timeout = '{limit}'"));
        let mut client = world.client();
        let request = |id: &str, gained: &str, name: &str| {
            format!(
                r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{{gained} "name": "{name}" }}}}"#
            )
        };
        client.write(request("1", "", "t__mirror"));
        let id = client.response(1)["result"]["seen"]["id"].to_string();
        assert_eq!(world.journal("t", "mirror"), [request(&id, &gained.replace("ID", &id), "mirror")]);
    }
}

#[test]
fn a_careless_reply_becomes_a_valid_one() {
    let world = World::running(&[]);
    let mut client = world.client();
    let (empty, failure) = (json!({"content": []}), json!({"code": -32603, "message": "no"}));
    for (line, key, value) in [
        (r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[]},"error":null}"#, "result", &empty),
        (r#"{"id":$ID,"result":{"content":[]}}"#, "result", &empty),
        (r#"{"jsonrpc":"2.0","id":$ID,"result":null}"#, "result", &empty),
        (r#"{"jsonrpc":"2.0","id":$ID,"error":"no"}"#, "error", &failure),
        (r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"no"}}"#, "error", &failure),
        (r#"{"jsonrpc":"2.0","error":"no"}"#, "error", &failure),
    ] {
        let id = client.begin("t__raw", json!({"line": line}));
        assert_eq!(client.response(id), json!({"jsonrpc": "2.0", "id": id, key: value}), "{line}");
    }
    assert_eq!(client.text("t__raw", json!({"line": r#"{"jsonrpc":"2.0","id":$ID}"#})), "UNKNOWN_RESULT");
}

#[test]
fn an_error_without_an_id_answers_no_call_if_it_is_a_log_line_or_several_calls_are_open() {
    let world = World::running(&[]);
    let mut client = world.client();
    let lines = concat!(r#"{"level":"warn","error":"retrying"}"#, "\n", r#"{"id":$ID,"result":{}}"#);
    assert_eq!(client.call("t__raw", json!({"line": lines}))["result"], json!({}));
    let waiting = client.begin("t__wait", json!({"text": "own", "gate": world.path("gate")}));
    let lines =
        concat!(r#"{"id":null,"error":{"code":1,"message":"no"}}"#, "\n", r#"{"id":$ID,"result":{}}"#);
    assert_eq!(client.call("t__raw", json!({"line": lines}))["result"], json!({}));
    world.write("gate", "");
    assert_eq!(text_of(&client.response(waiting)), "own");
}

#[test]
fn a_gateway_outlives_any_restart_and_sends_no_call_twice() {
    let world = World::new();
    world.on_demand("t", &[], "");
    let mut client = world.client();
    let restarts: [&dyn Fn(); 3] =
        [&|| drop(world.ok(&["restart", "t"])), &|| drop(world.ok(&["shutdown"])), &|| {
            world.supervisor().kill()
        }];
    for (round, restart) in restarts.into_iter().enumerate() {
        let call = client.begin("t__wait", json!({"gate": "never"}));
        world.await_journal("t", "never", round + 1);
        restart();
        assert_eq!(text_of(&client.response(call)), "UNKNOWN_RESULT");
        client.assert_echoes("t");
    }
    assert_eq!(world.journal("t", "never").len(), 3);
}

#[test]
fn a_gateway_exits_on_end_of_input_or_a_signal_and_its_calls_are_cancelled() {
    let world = World::running(&[]);
    for (round, signal) in [None, Some(Signal::INT), Some(Signal::TERM)].into_iter().enumerate() {
        let mut client = world.client();
        client.begin("t__wait", json!({"gate": "never"}));
        world.await_journal("t", "never", round + 1);
        signal.into_iter().for_each(|signal| Known::child(&client.child).signal(signal));
        assert_eq!(if signal.is_some() { client.exit_code() } else { client.close() }, Some(0));
        world.await_journal("t", "cancelled", round + 1);
    }
    assert_eq!(world.journal("t", "started").len(), 1);
}

#[test]
fn the_gateway_works_on_files_and_on_sockets() {
    let world = World::new();
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let (input, output) =
        (File::open(world.write("in", ping)).unwrap(), File::create(world.path("out")).unwrap());
    assert!(world.command(&["mcp"]).stdin(input).stdout(output).status().unwrap().success());
    let pong = world.read("out");
    assert_eq!(pong, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");

    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let (input, output) = (OwnedFd::from(theirs.try_clone().unwrap()), OwnedFd::from(theirs));
    let mut gateway = world.command(&["mcp"]).stdin(input).stdout(output).spawn().unwrap();
    writeln!(ours, "{ping}").unwrap();
    assert_eq!(BufReader::new(ours).lines().next().unwrap().unwrap(), pong.trim());
    assert!(gateway.wait().unwrap().success());
}

/// Parsing it would take longer than all the rest of a test.
fn without_padding(line: &str) -> Value {
    let short = line.split_once(r#","pad":"#).map_or(line.into(), |(head, _)| format!("{head}}}}}"));
    serde_json::from_str(&short).unwrap()
}

#[test]
fn a_client_or_gateway_that_does_not_read_stalls_no_other_and_loses_only_large_results() {
    let world = World::running(&[]);
    let mut other = world.client();
    for (round, freeze) in [false, true].into_iter().enumerate() {
        let mut slow = world.client();
        let gateway = Known::child(&slow.child);
        let line = r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"large"}],"pad":"$PAD"}}"#;
        let gate = world.path(&format!("gate{round}"));
        let calls =
            [(); 12].map(|()| slow.begin("t__raw", json!({"line": line, "bytes": 8 << 20, "gate": gate})));
        world.await_journal("t", &gate, calls.len());
        if freeze {
            gateway.signal(Signal::STOP);
        }
        std::fs::write(&gate, "").unwrap();
        world.await_journal("t", "written", (round + 1) * calls.len());
        other.assert_echoes("t");
        if freeze {
            gateway.signal(Signal::CONT);
        } else {
            // A gateway records a call once it has queued or dropped the result.
            eventually("the gateway has taken every result", || {
                world.stored("audit.jsonl").matches(r#""name":"raw""#).count() == calls.len()
            });
        }

        let replies = calls.map(|_| without_padding(&slow.line()));
        let texts = calls.map(|call| text_of(replies.iter().find(|reply| reply["id"] == call).unwrap()));
        let count = |text: &str| texts.iter().filter(|seen| **seen == text).count();
        let (kept, lost) = (count("large"), count("RESULT_TOO_LARGE"));
        assert!(kept >= 8 && lost > 0 && kept + lost == calls.len(), "{texts:?}");
        slow.assert_echoes("t");
    }
}

#[test]
fn calls_past_the_budget_of_a_server_that_does_not_read_are_refused_undelivered() {
    let world = World::running(&[]);
    let (mut client, server) = (world.client(), world.server("t"));
    server.signal(Signal::STOP);
    let text = "x".repeat(17 << 20);
    for id in 0..5 {
        client.write(format!(r#"{{"id":{id},"method":"tools/call","params":{{"name":"t__whoami","arguments":{{"x":"{text}"}}}}}}"#));
    }
    assert_eq!(text_of(&client.response(4)), "TOOL_UNAVAILABLE");
    server.signal(Signal::CONT);
    (0..4).for_each(|id| assert_mentions(client.response(id), &["pid"]));
    assert_eq!(world.journal("t", "whoami").len(), 4);
}

#[test]
fn a_client_gets_the_revision_that_it_asks_for_as_often_as_it_asks() {
    let world = World::new();
    let mut client = Client::spawn(world.command(&["mcp"]));
    assert_eq!(client.request("tools/list", json!({}))["error"]["message"], "NOT_INITIALIZED");
    for (asked, given) in
        ["2024-11-05", "2025-03-26", "2025-06-18"].map(|r| (r, r)).into_iter().chain([("1999", "2025-11-25")])
    {
        assert_eq!(client.result("initialize", json!({"protocolVersion": asked}))["protocolVersion"], given);
    }
    assert_eq!(client.result("tools/list", json!({})), json!({"tools": []}));
}
