//! Both HTTP legs with programs that we did not write.

use serde_json::{Value, json};

use crate::harness::http::{Background, Gateway, free_port};
use crate::harness::outside::{npm_program, script};
use crate::harness::sshd::Sshd;
use crate::harness::{Era, PROGRAM, World, assert_mentions, eventually, text_of};
use crate::peers::{assert_all_seen, assert_era};

#[test]
#[ignore = "needs server-everything"]
fn server_everything_works_over_both_transports_and_its_lost_session_is_renewed() {
    for (transport, path) in [("streamableHttp", "mcp"), ("sse", "sse")] {
        let (world, port) = (World::new(), free_port());
        let mut command = world.program(npm_program("mcp-server-everything"));
        command.arg(transport).env("PORT", port.to_string());
        let server = Background::listening(&mut command, port);
        world.ok(&["add", "e", "--on-demand", "--url", &format!("http://127.0.0.1:{port}/{path}")]);
        for era in Era::BOTH {
            let mut client = world.client_of(era);
            assert_mentions(client.text("e__echo", json!({"message": "é\n"})), &["é\n"]);
            let slow = json!({"name": "e__trigger-long-running-operation", "arguments": {"duration": 0.1, "steps": 2}, "_meta": {"progressToken": 0}});
            assert_mentions(client.result("tools/call", slow), &["completed"]);
            client.hear("notifications/progress");
        }
        let (mut client, pid) = (world.client(), world.pid("e"));
        drop(server);
        let _server = Background::listening(&mut command, port);
        eventually("it answers again", || {
            client.text("e__echo", json!({"message": "back"})).contains("back")
        });
        assert_eq!(world.pid("e"), pid);
    }
}

#[test]
#[ignore = "needs the Python SDK"]
fn a_python_server_works_over_http_and_can_ask_its_caller() {
    let (world, port, script) = (World::new(), free_port(), script("server.py"));
    let _server =
        Background::listening(world.program(&script[0]).arg(&script[1]).arg(port.to_string()), port);
    world.ok(&["add", "s", "--on-demand", "--url", &format!("http://127.0.0.1:{port}/mcp")]);
    assert_era(&world, "stateless");
    assert_all_seen(&world.run_client("client.js", &[]));
}

#[test]
#[ignore = "needs the TypeScript SDK"]
fn an_imported_sse_server_works_whatever_it_does_with_a_post() {
    let (world, script) = (World::new(), script("sse_server.js"));
    let (_server, origin) = Background::announcing_port(world.program(&script[0]).arg(&script[1]));
    let answers = ["stream", "silence", "200", "401", "403", "500"];
    let server = |answer| (format!("s{answer}"), json!({"type": "sse", "url": format!("{origin}/{answer}")}));
    let servers = serde_json::Map::from_iter(answers.map(server));
    world.ok(&["import", &world.write("mcp.json", json!({"mcpServers": servers}).to_string())]);
    let mut client = world.client();
    for answer in answers {
        assert_eq!(client.text(&format!("s{answer}__hello"), json!({})), "hello", "{answer}");
    }
}

/// nginx on `port` in front of `upstreams`. `listen` has further words of that directive.
fn nginx(world: &World, port: u16, upstreams: &[&Gateway], listen: &str) -> Background {
    let servers: String = upstreams.iter().map(|gateway| format!("server {};", gateway.address)).collect();
    let location = "location / { proxy_pass http://gateways; proxy_http_version 1.1; proxy_set_header Host mcp.example.com; }";
    let block = format!(
        "upstream gateways {{ {servers} }} server {{ listen 127.0.0.1:{port} {listen}; {location} }}"
    );
    nginx_with(world, port, &block)
}

/// nginx as one process, with an `http` block that listens on `port`.
pub fn nginx_with(world: &World, port: u16, block: &str) -> Background {
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}} http {{ {folders} access_log off; {block} }}"
    );
    let mut command = world.program(which::which("nginx").unwrap_or("/usr/sbin/nginx".into()));
    Background::listening(
        command.args(["-e", "error.log", "-p", &world.path(""), "-c", &world.write("nginx.conf", config)]),
        port,
    )
}

#[test]
#[ignore = "needs nginx and openssl"]
fn two_gateways_serve_as_one_behind_nginx_on_tls_with_no_sticky_routing() {
    let (near, far, port) = (World::new(), [World::running(&[]), World::running(&[])], free_port());
    let token = near.path("token");
    let gateways = far
        .each_ref()
        .map(|far| Gateway::start(far, &["--token-file", &token, "--public-host", "mcp.example.com"]));
    near.make_certificate();
    let _nginx = nginx(
        &near,
        port,
        &gateways.each_ref(),
        "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem",
    );

    near.store(
        "registry/far.toml",
        format!("url = 'https://127.0.0.1:{port}/mcp'\nheaders.Authorization = 'Bearer ${{file:{token}}}'"),
    );
    assert_mentions(&near.result(5, &["start", "far"])["error"], &["certificate"]);
    assert_eq!(
        World::receipt(near.command(&["start", "far"]).env("SSL_CERT_FILE", near.path("cert.pem"))).0,
        0
    );
    let mut client = near.client_of(Era::Stateless);
    let pids: Vec<Value> = (0..8).map(|_| client.whoami("far__t")["pid"].take()).collect();
    assert!(far.iter().all(|far| pids.contains(&far.pid("t").into())), "{pids:?}");

    let wait = json!({"name": "far__t__wait", "arguments": {"gate": near.path("gate"), "text": "w"}, "_meta": {"progressToken": 0}});
    let call = client.send("tools/call", wait);
    client.hear("notifications/progress");
    near.write("gate", "");
    assert_eq!(text_of(&client.response(call)), "w");
}

#[test]
#[ignore = "needs sshd"]
fn another_installation_is_an_entry_over_ssh_and_comes_back_after_a_dropped_link() {
    let (near, far) = (World::new(), World::running(&[]));
    let mut sshd = Sshd::start(&far, "");
    let gateway = format!("CHAT_LOOP_LOCAL_TOOLS_STATE_DIR='{}' '{PROGRAM}' mcp", far.state.display());
    near.add(
        "far",
        &["--on-demand"],
        &[vec!["ssh".into(), "-T".into()], sshd.options("user"), vec!["127.0.0.1".into(), gateway]].concat(),
    );
    let mut client = near.client();
    assert_eq!(client.whoami("far__t")["pid"], far.pid("t"));
    sshd.restart();
    eventually("it answers again", || client.text("far__t__echo", json!({"text": "back"})) == "back");
}
