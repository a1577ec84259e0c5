//! Connects to the hosts that are granted, and tells the log of the others.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::select_ok;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::link::Link;
use super::names::Names;
use super::upstream::Upstream;
use crate::grants::{HostRule, Network, Refusal};
use crate::stderr;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The time from trying one address of a host to trying the next as well.
const STAGGER: Duration = Duration::from_millis(250);

pub struct Gate {
    network: Network,
    upstream: Upstream,
    names: RefCell<Names>,
    /// What the log has been told to be missing.
    told: RefCell<BTreeSet<HostRule>>,
}

impl Gate {
    pub fn new(network: Network) -> Self {
        Self { network, upstream: Upstream::from_env(), names: RefCell::default(), told: RefCell::default() }
    }

    pub fn allows(&self, wanted: &HostRule) -> bool {
        self.network.includes(wanted)
    }

    /// The address to tell the server for a granted name; `None` if there is no such host.
    pub async fn address_of(&self, name: HostRule) -> Option<Ipv4Addr> {
        let addresses = lookup_host((name.to_string(), 0)).await.ok().map(Vec::from_iter);
        if addresses.is_none() && !self.upstream.is_used() {
            return None;
        }
        let ipv4 = |address: SocketAddr| if let IpAddr::V4(ip) = address.ip() { Some(ip) } else { None };
        Some(self.names.borrow_mut().tell(name, addresses.into_iter().flatten().find_map(ipv4)))
    }

    /// Fails with `PermissionDenied` for a host that is not granted.
    pub fn admit(&self, wanted: &HostRule) -> io::Result<()> {
        match self.allows(wanted) {
            true => Ok(()),
            false => Err(self.refuse(wanted.clone(), &format!("has refused {wanted}"))),
        }
    }

    /// A name is resolved only if it is granted, since a query can carry data out. It is resolved once, so the address
    /// that is checked is the one that is used.
    pub async fn connect(&self, wanted: HostRule) -> io::Result<Link> {
        let meant = Vec::from_iter(self.names.borrow().behind(&wanted).chain([wanted.clone()]));
        let wanted = meant.iter().find(|host| self.allows(host)).unwrap_or(&meant[0]);
        self.admit(wanted)?;
        let connect = async {
            let addresses = lookup_host(wanted.to_string()).await.map(Vec::from_iter);
            let addresses = match addresses {
                Ok(addresses) => Ok(self.allowed_among(addresses, wanted)?),
                unresolved => unresolved,
            };
            // Where a proxy is the only way out, names may not resolve at all.
            match self.upstream.connect(wanted).await? {
                Some(tunnel) => Ok(tunnel),
                None => Ok(Link { stream: connect_to_any(addresses?).await?, greeting: Bytes::new() }),
            }
        };
        timeout(CONNECT_TIMEOUT, connect).await?
    }

    fn allowed_among(&self, addresses: Vec<SocketAddr>, wanted: &HostRule) -> io::Result<Vec<SocketAddr>> {
        let (allowed, private): (Vec<_>, Vec<_>) =
            addresses.into_iter().partition(|it| self.network.may_resolve_to(it.ip(), it.port()));
        match private.first().filter(|_| allowed.is_empty()) {
            Some(address) => {
                let what =
                    format!("has refused {wanted}, which resolves to the private address {}", address.ip());
                Err(self.refuse(HostRule::of_address(address.ip(), address.port()), &what))
            }
            None => Ok(allowed),
        }
    }

    fn refuse(&self, missing: HostRule, what: &str) -> io::Error {
        let line = Refusal::Host(missing.clone()).line(what);
        let mut told = self.told.borrow_mut();
        if told.len() < Refusal::MAX_TOLD && told.insert(missing) {
            stderr::log(&line);
        }
        io::Error::new(io::ErrorKind::PermissionDenied, line)
    }
}

/// An address that drops packets, as IPv6 does on many networks, must not hold up the others.
async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let attempt = async |(address, position): (SocketAddr, u32)| {
        if position > 0 && !address.ip().is_loopback() {
            sleep(STAGGER * position).await;
        }
        TcpStream::connect(address).await
    };
    if addresses.is_empty() {
        return Err(io::ErrorKind::HostUnreachable.into());
    }
    Ok(select_ok(addresses.into_iter().zip(0..).map(attempt).map(Box::pin)).await?.0)
}
