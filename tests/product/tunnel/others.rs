//! The entries for other tunnels in docs/tunnel.md, read from that page.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::harness::http::{Head, free_port, request};
use crate::harness::processes::assert_gone;
use crate::harness::sshd::Sshd;
use crate::harness::{World, assert_has, eventually, text_of};

fn documented(id: &str) -> String {
    let (_, rest) =
        include_str!("../../../docs/tunnel.md").split_once(&format!("# registry/{id}.toml\n")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

/// A TCP proxy between ssh and sshd, which can silently drop all data on its current connections.
struct Link {
    port: u16,
    far_ends: Arc<Mutex<Vec<Arc<TcpStream>>>>,
}

impl Link {
    fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self { port: listener.local_addr().unwrap().port(), far_ends: Arc::default() };
        let far_ends = link.far_ends.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten().map(Arc::new) {
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)).map(Arc::new) else { continue };
                far_ends.lock().unwrap().push(far.clone());
                for (from, to) in [(near.clone(), far.clone()), (far.clone(), near)] {
                    let (far_ends, far, mut bytes) = (far_ends.clone(), far.clone(), [0; 4096]);
                    std::thread::spawn(move || {
                        let is_up = || far_ends.lock().unwrap().iter().any(|other| Arc::ptr_eq(other, &far));
                        while let Ok(len @ 1..) = (&*from).read(&mut bytes) {
                            let _ = is_up().then(|| (&*to).write_all(&bytes[..len]));
                        }
                        is_up().then(|| to.shutdown(Shutdown::Both))
                    });
                }
            }
        });
        link
    }

    /// Stalls the current connections. Returns their ends towards sshd, which does not notice the stall.
    fn stall(&self) -> Vec<Arc<TcpStream>> {
        std::mem::take(&mut self.far_ends.lock().unwrap())
    }
}

/// Whether a call gets through from the far end.
fn echoes(world: &World, port: u16) -> bool {
    let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) else { return false };
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let body =
        request(1, "tools/call", json!({"name": "t__echo", "arguments": {"text": "far"}, "_meta": meta}))
            .to_string();
    let head = format!(
        "POST /mcp HTTP/1.0\r\nhost: mcp.example.com\r\nauthorization: Bearer {}\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\nmcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\n\
         mcp-name: t__echo\r\ncontent-length: {}\r\n\r\n",
        world.stored("tokens/profile-tunnel").trim(),
        body.len()
    );
    let _ = stream.write_all((head + &body).as_bytes());
    let mut response = Head::read(stream);
    !response.first_line.is_empty() && text_of(&response.json()) == "far"
}

#[test]
#[ignore = "needs ssh and sshd"]
fn ssh_carries_calls_to_the_http_gateway_and_comes_back_after_a_dropped_link() {
    let world = World::new();
    let (mut sshd, near, far) = (Sshd::start(&world, ""), free_port().to_string(), free_port());
    world.on_demand("t", &[], "");
    world.store("profiles/tunnel.toml", "allow = ['t__*']");
    world.store("registry/web-gateway.toml", documented("web-gateway").replace("8808", &near));
    let link = Link::to(sshd.port);
    let register = |options: Vec<String>| {
        let ours =
            json!([vec!["-p".into(), link.port.to_string()], options, vec!["127.0.0.1".into()]].concat())
                .to_string();
        let entry = documented("ssh-tunnel")
            .replace(":9000:", &format!(":{far}:"))
            .replace(":8808", &format!(":{near}"));
        assert!(entry.contains(r#""me@relay.example.com""#));
        let entry = entry.replace(r#""me@relay.example.com""#, ours.trim_matches(['[', ']']));
        world.store(
            "registry/ssh-tunnel.toml",
            entry.replace("ServerAliveInterval=15", "ServerAliveInterval=1"),
        );
    };
    register(sshd.options("host"));
    let refused = world.result(5, &["start", "ssh-tunnel"]);
    assert!(refused["error"]["stderr"].as_str().unwrap().contains("Permission denied"), "{refused}");
    world.ok(&["stop", "ssh-tunnel"]);

    register(sshd.options("user"));
    assert_has(
        &world.result(0, &["start", "ssh-tunnel"]),
        json!({"after": "RUNNING", "evidence": "LOG_PATTERN"}),
    );
    assert!(echoes(&world, far));
    let gateway = world.pid("web-gateway");

    sshd.kill();
    eventually("it is down", || world.status("ssh-tunnel")["after"] != "RUNNING");
    sshd.restart();
    world.await_state("ssh-tunnel", "RUNNING");
    assert!(echoes(&world, far));

    // Stall the link without closing it. sshd keeps the port, so the first attempts to reconnect fail.
    let stalled = link.stall();
    eventually("the port is found taken", || {
        world.stored("tools/ssh-tunnel/tool.log").contains("forwarding failed")
    });
    stalled.iter().for_each(|far_end| drop(far_end.shutdown(Shutdown::Both)));
    world.await_state("ssh-tunnel", "RUNNING");
    assert!(echoes(&world, far));
    assert_eq!(world.pid("web-gateway"), gateway);

    let trees = [world.keeper("ssh-tunnel").tree(), world.keeper("web-gateway").tree()].concat();
    world.ok(&["stop", "ssh-tunnel"]);
    world.await_state("web-gateway", "STOPPED");
    assert_gone(&trees);
}

/// Neither program can reach its service from a test, so neither is run.
#[test]
fn the_entries_for_cloudflared_and_openais_client_are_valid() {
    let world = World::new();
    for id in ["web-gateway", "cloudflared", "cloudflared-quick", "openai-tunnel"] {
        world.store(&format!("registry/{id}.toml"), documented(id));
        assert_has(&world.status(id), json!({"after": "STOPPED", "error": null}));
    }
    let quick = documented("cloudflared-quick");
    let ready = quick.lines().find(|line| line.starts_with("ready")).unwrap();
    let log = "echo 'Post \"https://api.trycloudflare.com/tunnel\": retrying'; echo 'INF |  https://two-words.trycloudflare.com   |'";
    world.register_command("printer", "sh", &["-c", &format!("{log}; sleep 300")], ready);
    assert_eq!(world.result(0, &["start", "printer"])["url"], "https://two-words.trycloudflare.com");
}

#[test]
fn an_executable_runs_only_while_it_has_its_hash() {
    let (world, script) = (World::new(), "#!/bin/sh\necho up\nsleep 300\n");
    world.executable("program", script);
    world.register_command(
        "p",
        "~/program",
        &[],
        &format!("ready.log = 'up'\nsha256 = '{}'", hex::encode(Sha256::digest(script))),
    );
    world.ok(&["start", "p"]);
    world.executable("program", &script.replace("300", "301"));
    assert_has(
        &world.result(5, &["restart", "p"]),
        json!({"pid": null, "error": {"code": "CHECKSUM_MISMATCH"}}),
    );
}
