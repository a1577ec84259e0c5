//! A client that has a server flood, for as long as this value lasts.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::client::INTRODUCTION;
use super::flood::{Flood, Kind};
use super::ground::{Ground, Server};
use crate::harness::http::Background;

pub struct Flooder {
    pub flood: Flood,
    _gateway: Background,
}

impl Flooder {
    /// A client that is not `reading` leaves all progress to pile up.
    pub fn begin(ground: &Ground, server: &Server, kind: Kind, is_reading: bool) -> Self {
        let flag = tempfile::NamedTempFile::new_in(&ground.world.home).unwrap().keep().unwrap().1;
        let flood = Flood { kind, flag };
        let output = if is_reading { Stdio::null() } else { Stdio::piped() };
        let mut gateway = ground.command(&["mcp"]).stdin(Stdio::piped()).stdout(output).spawn().unwrap();
        let params = format!(
            r#"{{"name":"{}__flood","arguments":{},"_meta":{{{INTRODUCTION}"progressToken":1}}}}"#,
            server.id,
            json!(flood)
        );
        // The storm may have killed the gateway already.
        let _ = writeln!(
            gateway.stdin.as_mut().unwrap(),
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#
        );
        Self { flood, _gateway: Background(gateway) }
    }
}

impl Drop for Flooder {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.flood.flag);
    }
}
