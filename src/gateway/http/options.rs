//! The settings of an HTTP gateway.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

pub struct Options {
    pub address: SocketAddr,
    /// `None` for a gateway that anyone on this machine may use.
    pub token_file: Option<PathBuf>,
    /// The names under which a proxy or a tunnel reaches the gateway.
    pub public_hosts: Vec<String>,
    pub session_idle: Duration,
}
