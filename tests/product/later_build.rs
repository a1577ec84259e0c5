//! A gateway outlives an upgrade, and so meets a supervisor that knows more than it does.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::{Value, json};

use crate::harness::http::{Gateway, Head};
use crate::harness::{World, text_of};

const FAILED: u8 = 8;
const CLOSED: u8 = 14;

fn frame(kind: u8, number: &[u8], body: &str) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes()[..], &[0xff; 8], number, &[kind], body.as_bytes()].concat()
}

/// Attaches a gateway, fails its call with `fault`, and says that the process has ended.
fn fail_call(mut stream: UnixStream, protocol: &Value, fault: &str) {
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    writeln!(stream, "{}", json!({"protocol": protocol, "version": "99.0.0", "pid": std::process::id()}))
        .unwrap();
    reader.read_line(&mut String::new()).unwrap();
    writeln!(stream, "{}", json!({"attached": "handshake"})).unwrap();
    let mut header = [0; 21];
    reader.read_exact(&mut header).unwrap();
    reader.read_exact(&mut vec![0; u32::from_le_bytes(*header.first_chunk().unwrap()) as usize]).unwrap();
    stream.write_all(&[frame(FAILED, &header[12..20], fault), frame(CLOSED, &[0; 8], "")].concat()).unwrap();
}

#[test]
fn a_call_that_fails_for_an_unknown_reason_has_an_unknown_result_and_is_not_sent_again() {
    let world = World::new();
    world.on_demand("t", &[], "");
    world.ok(&["shutdown"]);
    let protocol = world.ok(&["capabilities"])["controlProtocol"].take();
    let lock = File::create(world.state.join("manager.lock")).unwrap();
    lock.lock().unwrap();
    let socket = world.state.join("control.sock");
    let _ = std::fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket).unwrap();
    let gateway = Gateway::start(&world, &[]);
    for (fault, words) in [
        (r#"{"code":"OF_A_LATER_BUILD","message":"t has melted","hint":"Cool it."}"#, "t has melted"),
        (r#"{"shape":"another"}"#, "cannot read"),
    ] {
        let call = gateway.begin("tools/call", json!({"name": "t__echo"}), &[]);
        fail_call(listener.accept().unwrap().0, &protocol, fault);
        let reply = Head::read(call).json();
        assert_eq!(text_of(&reply), "UNKNOWN_RESULT");
        assert!(reply.to_string().contains(words), "{reply}");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "the gateway has come back with a call");
}
