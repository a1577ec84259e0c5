//! The proxy. Names resolve to loopback here, through a file that is mounted over `/etc/hosts`.

use std::process::Command;

use serde_json::json;

use super::{Doors, in_namespace, register_doors, run_doors};
use crate::harness::outside::installed;
use crate::harness::stand_in::{StandIn, response};
use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually};

/// Answers with the `Host` and the body that it has been sent.
fn site() -> (StandIn, String) {
    let site = StandIn::start(|request, body| {
        response(200, "", format!("site {} {body}", request.header("host").unwrap_or_default()))
    });
    let port = site.origin.rsplit(':').next().unwrap().to_owned();
    (site, port)
}

fn get(url: &str) -> String {
    format!("urllib.request.urlopen('{url}').read().decode()")
}

fn tunnel(host: &str) -> String {
    format!(r"through_proxy(b'CONNECT {host} HTTP/1.1\r\nConnection: close\r\n\r\nGET / HTTP/1.0\r\n\r\n')")
}

fn with_names(world: &World, flags: &[&str]) -> Doors {
    let hosts =
        world.write("hosts", "127.0.0.1 localhost api.example.org a.b.example.net other.example.org\n");
    let prelude = format!("mount --bind {hosts} /etc/hosts");
    Doors::of_window(in_namespace(world, &["--mount"], &prelude, &run_doors(world, flags)))
}

#[test]
#[ignore = "needs Python"]
fn a_granted_port_is_reached_with_or_without_the_proxy_variables_and_no_other() {
    let (world, (_site, port), (other, other_port)) = (World::new(), site(), site());
    register_doors(&world, &format!("sandbox.network = ['localhost:{port}']"));
    let enforced = json!({"network": "HOSTS", "hosts": [format!("localhost:{port}")]});
    assert_has(&world.result(0, &["start", "d"])["sandbox"], enforced);
    let mut server = Doors::of_entry(&world);
    assert_eq!(server.opens(&get(&format!("http://localhost:{port}/"))), format!("site localhost:{port} "));
    assert_mentions(server.opens(&tunnel(&format!("127.0.0.1:{port}"))), &["200 OK", "site"]);
    assert_mentions(server.opens(&format!("exchange('localhost', {port})")), &["site"]);
    let large = format!("len(urllib.request.urlopen('http://localhost:{port}', b'x' * 3000000).read())");
    assert!(server.opens(&large).parse::<usize>().unwrap() > 3_000_000);
    let fronted =
        format!(r"through_proxy(b'GET http://localhost:{port}/ HTTP/1.0\r\nHost: evil.test\r\n\r\n')");
    assert_mentions(server.opens(&fronted), &["site localhost"]);

    assert_mentions(server.is_shut(&get(&other.origin)), &["403"]);
    assert_mentions(server.opens(&tunnel("evil.test:443")), &["403", "--allow-net evil.test:443"]);
    server.is_shut(&format!("exchange('127.0.0.1', {other_port})"));
    server.is_shut("socket.gethostbyname('data.leak.test')");
    assert!(other.requests("").is_empty());

    let flags = [
        &format!("--allow-net 127.0.0.1:{other_port}"),
        "--allow-net evil.test:443",
        "--allow-net data.leak.test",
    ];
    eventually("the log has them", || world.printed(&["logs", "d"]).contains(flags[2]));
    assert_mentions(world.printed(&["logs", "d"]), &flags);
    assert_mentions(world.ok(&["doctor"]), &flags);
    world.ok(&["set", "d", "sandbox.network", "[\"*.test\"]"]);
    assert_eq!(world.status("d")["restartNeeded"], true);
    assert!(!world.ok(&["doctor"]).to_string().contains("evil.test"));
}

#[test]
#[ignore = "needs Python"]
fn a_name_that_resolves_to_loopback_is_refused_unless_that_is_granted_too() {
    let (world, (site, port)) = (World::new(), site());
    let url = |name: &str| get(&format!("http://{name}:{port}/"));
    let mut by_name = with_names(&world, &["--allow-net", "api.example.org"]);
    by_name.is_shut(&url("api.example.org"));
    let refusal = by_name.opens(&tunnel(&format!("api.example.org:{port}")));
    assert_mentions(refusal, &["private address 127.0.0.1", &format!("--allow-net 127.0.0.1:{port}")]);
    assert!(site.requests("").is_empty());

    let wildcard = format!("*.example.net:{port}");
    let mut both = with_names(
        &world,
        &["--allow-net", "api.example.org", "--allow-net", &wildcard, "--allow-net", "127.0.0.1"],
    );
    for name in ["api.example.org", "a.b.example.net"] {
        assert_eq!(both.opens(&url(name)), format!("site {name}:{port} "));
    }
    both.is_shut(&url("other.example.org"));
}

#[test]
#[ignore = "needs Python"]
fn a_client_that_knows_no_proxy_reaches_its_host_through_the_users_own_proxy() {
    let world = World::new();
    let users_proxy = StandIn::start(|request, _| {
        let login = request.header("proxy-authorization").unwrap_or_default();
        format!("HTTP/1.1 200 OK\r\n\r\n{} {login}", request.first_line)
    });
    let mut command =
        run_doors(&world, &["--allow-net", "*.example.org", "--allow-net", "db.example.net:5432"]);
    command.env("HTTPS_PROXY", users_proxy.origin.replace("//", "//me:made-up@"));
    let mut server = Doors::of_window(command);
    for (name, port) in [("api.example.org", 443), ("db.example.net", 5432), ("www.example.org", 443)] {
        let heard = server.opens(&format!("exchange('{name}', {port}, b'')"));
        assert_mentions(heard, &[&format!("CONNECT {name}:{port} "), "Basic bWU6bWFkZS11cA=="]);
    }
    assert!(!server.opens("dict(os.environ)").contains("made-up"));
    server.is_shut("exchange('db.example.net', 443, b'')");
    server.is_shut("exchange('203.0.113.7', 443, b'')");
    assert_eq!(users_proxy.requests("CONNECT").len(), 3);
}

/// The test's own network namespace has a host with a public address. `fetch` of Node 20 knows no proxy, and the fetch
/// server checks for itself that a name's address is public.
#[test]
#[ignore = "needs Python, Node and mcp-server-fetch"]
fn a_public_host_is_reached_by_its_name_and_by_the_address_that_the_name_has() {
    let world = World::new();
    world.write("site/page.txt", "a page");
    let hosts = world.write("hosts", "100.128.0.7 www.example.org other.example.org\n");
    world.write("resolv.conf", "nameserver 192.0.2.53\nsearch corp.example\n");
    let python = installed("venv/bin/python");
    let prelude = format!(
        "export PATH=$PATH:/usr/sbin && ip link set lo up && ip address add 100.128.0.7 dev lo && \
         mount --bind {hosts} /etc/hosts && mount --bind resolv.conf /etc/resolv.conf && \
         {{ setpriv --pdeathsig KILL {python} -m http.server 80 -b 100.128.0.7 -d site </dev/null >/dev/null 2>&1 & }} && \
         until curl -so /dev/null 100.128.0.7; do sleep 0.1; done"
    );
    let in_network = |command: &Command| in_namespace(&world, &["--mount", "--net"], &prelude, command);

    let mut server = Doors::of_window(in_network(&run_doors(&world, &["--allow-net", "www.example.org"])));
    server.is_shut("exchange('100.128.0.7', 80)");
    // The file names the host inside the sandbox too, so this asks the name server itself.
    let node = "require('dns').resolve4('www.example.org', async (_, [address]) => \
                console.log(address, await (await fetch('http://www.example.org/page.txt')).text()))";
    let printed = server.opens(&format!("subprocess.check_output(['node', '-e', {node:?}], text=True)"));
    assert_eq!(printed, "100.128.0.7 a page\n");
    server.is_shut(&get("http://other.example.org/page.txt"));
    server.is_shut("socket.gethostbyname('unknown.example.org')");
    assert!(!world.read("stderr").contains("corp.example"));

    let fetch = installed("venv/bin/mcp-server-fetch");
    let run = world.command(&["run", "--allow-net", "www.example.org", "--", &fetch]);
    let mut client = Client::spawn(in_network(&run)).introduced(Era::Handshake, json!({}));
    assert_mentions(client.call("fetch", json!({"url": "http://www.example.org/page.txt"})), &["a page"]);
}
