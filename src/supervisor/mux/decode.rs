//! Finds the messages in what a server prints, which real servers mix with other text.

use crate::mcp::json::Object;
use crate::mcp::message::{self, Flaw, Message};
use crate::mcp::salvage::{self, Remains};
use crate::stream::Chunk;

pub enum Item<'a> {
    /// A message, and its text.
    Message(&'a str, Message<'a>),
    /// Text for the log.
    Noise(&'a [u8]),
    /// What can still be read of a broken message.
    Broken(Remains, Flaw),
}

pub fn decode<'a>(chunk: &'a Chunk, mut take: impl FnMut(Item<'a>)) {
    match chunk {
        Chunk::Overlong { head, tail } => {
            take(Item::Noise(head));
            take(Item::Broken(Remains::of_ends(head, tail), Flaw::TooLong));
        }
        Chunk::Lines(lines) => {
            for line in message::lines(lines) {
                match message::parse(line) {
                    Ok((text, message)) => take(Item::Message(text, message)),
                    Err(flaw) => recover(line, flaw, &mut take),
                }
            }
        }
    }
}

#[cold]
fn recover<'a>(line: &'a [u8], flaw: Flaw, take: &mut dyn FnMut(Item<'a>)) {
    // A server of the one revision that has batches may send a batch unasked.
    let items = message::batch(line).unwrap_or_default();
    let batch: Option<Vec<_>> = items.into_iter().map(|item| message::parse(item.as_bytes()).ok()).collect();
    if let Some(batch) = batch.filter(|batch| !batch.is_empty()) {
        for (text, message) in batch {
            take(Item::Message(text, message));
        }
    } else if let Some((text, message)) = salvage::behind_noise(line) {
        take(Item::Noise(&line[..line.len() - text.len()]));
        take(Item::Message(text, message));
    } else {
        let mut remains = Remains::of_line(line);
        // JavaScript leaves out a result that is `undefined`.
        let is_envelope = |text| Object::parse(text).is_some_and(|it| it.get("jsonrpc").is_some());
        remains.has_outcome |= str::from_utf8(line).is_ok_and(is_envelope);
        take(Item::Noise(line));
        take(Item::Broken(remains, flaw));
    }
}
