//! The name server of a sandbox. It knows only the names that are granted, and only their IPv4 addresses.

use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::stream::repeat;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use tokio::net::UdpSocket;

use super::gate::Gate;
use crate::grants::HostRule;

/// How many queries are answered at once. Further ones wait.
const MAX_QUERIES: usize = 32;
const MAX_QUERY_LEN: usize = 1500;
const TTL_SECS: u32 = 60;

pub async fn serve(socket: UdpSocket, gate: Rc<Gate>) {
    let answer_one = async |()| {
        let mut query = [0; MAX_QUERY_LEN];
        if let Ok((len, client)) = socket.recv_from(&mut query).await
            && let Some(reply) = reply_to(&query[..len], &gate).await
        {
            let _ = socket.send_to(&reply, client).await;
        }
    };
    repeat(()).for_each_concurrent(MAX_QUERIES, answer_one).await;
}

async fn reply_to(query: &[u8], gate: &Gate) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let question = query.questions.first()?.clone();
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    let name = question.qname.to_string().parse::<HostRule>().ok();
    // A reverse lookup names no host that anyone would grant.
    let name = name.filter(|it| it.port.is_none() && !it.is_wildcard && !it.to_string().ends_with(".arpa"));
    match name.filter(|name| gate.admit(name).is_ok()) {
        Some(_) if question.qtype != QTYPE::TYPE(TYPE::A) => {}
        Some(name) => match gate.address_of(name).await {
            Some(address) => {
                let record = RData::A(address.into());
                reply.answers.push(ResourceRecord::new(question.qname.clone(), CLASS::IN, TTL_SECS, record));
            }
            None => *reply.rcode_mut() = RCODE::NameError,
        },
        None => *reply.rcode_mut() = RCODE::NameError,
    }
    reply.questions.push(question);
    reply.build_bytes_vec().ok()
}
