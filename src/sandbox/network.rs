//! Takes a server off the network, and leaves it the sockets of a [`proxy`](super::proxy) that stays outside.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use super::proxy;
use super::proxy::handoff::{self, Kind};
use crate::fault::{Code, Result};
use crate::grants::Network;
use crate::mcp::json;
use crate::os::rules::Reach;
use crate::os::{self, exe, posix};
use crate::process::confined::{self, Variables};

const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];
/// Where a program that knows no proxy may connect to a host that is granted with every port.
const USUAL_PORTS: [u16; 2] = [80, 443];
const DNS_PORT: u16 = 53;

/// With no host granted, the proxy only names what is refused, so the sandbox can do without it.
pub fn can_have_proxy(network: &Network) -> Result<bool> {
    let Network::Hosts(hosts) = network else { return Ok(false) };
    match os::sandbox::check_private_network() {
        Err(error) if !hosts.is_empty() => Err(Code::SandboxUnavailable.fault(
            format!("the sandbox cannot limit the server to its hosts, since {error}"),
            "Allow user namespaces (on Ubuntu, with an AppArmor profile for chatloop-tools), \
             or grant no host, or every host with `--allow-net all`.",
        )),
        checked => Ok(checked.is_ok()),
    }
}

/// Returns what the server may reach, and points its variables `env` at the proxy.
pub fn set_up(network: &Network, has_proxy: bool, env: &mut Variables) -> io::Result<Reach> {
    if !has_proxy {
        return Ok(if *network == Network::All { Reach::Everything } else { Reach::Nothing });
    }
    let is_proxy_setting = |name: &std::ffi::OsString| {
        PROXY_VARIABLES.iter().chain(&["no_proxy"]).any(|known| name.eq_ignore_ascii_case(known))
    };
    let users_proxies = env.extract_if(.., |name, _| is_proxy_setting(name)).collect();
    let link = start_proxy(network, users_proxies)?;
    let gets_everything = os::sandbox::enter_private_network()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    handoff::send(&link, Kind::Http, listener.as_fd())?;
    if gets_everything {
        handoff::send(&link, Kind::Dns, UdpSocket::bind((Ipv4Addr::UNSPECIFIED, DNS_PORT))?.as_fd())?;
        // With the machine's search domains, one refused name would be told as several.
        env.insert("LOCALDOMAIN".into(), ".".into());
        let ports = network.hosts().iter().flat_map(|rule| rule.port.map_or(USUAL_PORTS, |port| [port; 2]));
        // The one port that can be taken is the proxy's own, and then the host is reached through that.
        let bind = |port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).ok();
        for listener in BTreeSet::from_iter(ports).into_iter().filter_map(bind) {
            handoff::send(&link, Kind::Direct, listener.as_fd())?;
        }
    }
    let address = listener.local_addr()?;
    for name in PROXY_VARIABLES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]) {
        env.insert(name.into(), format!("http://{address}").into());
    }
    env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    Ok(Reach::Proxy(address.port()))
}

/// The proxy becomes a child of the server, and so a part of the tree that the keeper ends.
fn start_proxy(network: &Network, users_proxies: Variables) -> io::Result<UnixStream> {
    let (link, proxys_link) = UnixStream::pair()?;
    let mut command = exe::same_file()?;
    command.args([proxy::ROLE, &json::text(network)]).current_dir("/");
    command.env_clear().envs(confined::own_variables()).envs(users_proxies);
    command.stdin(OwnedFd::from(proxys_link)).stdout(Stdio::null());
    posix::as_supervised(&mut command, posix::inherited_file_limit());
    command.spawn()?;
    Ok(link)
}
