//! Tracks the model's messages within one turn: where each ends, how many tokens it took, and which of its
//! text is new.

use serde_json::Value;

use super::event::Event;
use super::text_stream::TextStream;
use crate::builtin::claude::driver::message::{Message, TextKind, Tokens};

#[derive(Default)]
pub struct Messages {
    text: TextStream,
    thinking: TextStream,
    /// The id and the tokens of the message that the model is writing.
    current: Option<(String, Tokens)>,
    last: (String, Tokens),
}

impl Messages {
    /// Begins `message` if it is new, and ends the previous one: a message that was not streamed has no line
    /// for its end.
    pub fn open(&mut self, message: &Message) -> Option<Event> {
        if self.current.as_ref().unwrap_or(&self.last).0 == message.id {
            return None;
        }
        let ended = self.close();
        self.current = Some((message.id.clone(), Tokens::default().updated(&message.usage)));
        ended
    }

    pub fn close(&mut self) -> Option<Event> {
        self.last = self.current.take()?;
        self.text.end_message();
        self.thinking.end_message();
        Some(Event::MessageEnd(self.last.1))
    }

    /// Drops the current message, which will come again from its start.
    pub fn abandon(&mut self) {
        self.current = None;
        self.text.start_over();
        self.thinking.start_over();
    }

    pub fn piece(&mut self, kind: TextKind, piece: &str) -> Option<Event> {
        delta(kind, self.text_stream(kind).piece(piece))
    }

    /// The events for a complete block, of which some or all may already have come in pieces.
    pub fn whole(&mut self, kind: TextKind, text: String) -> impl Iterator<Item = Event> + use<> {
        let rest = delta(kind, self.text_stream(kind).whole(&text));
        rest.into_iter().chain((!text.is_empty()).then_some(Event::Block(kind, text)))
    }

    pub fn count(&mut self, usage: &Value) {
        if let Some((_, tokens)) = &mut self.current {
            *tokens = tokens.updated(usage);
        }
    }

    /// The size of the conversation at the last message that has ended.
    pub fn context_tokens(&self) -> u64 {
        self.last.1.total()
    }

    fn text_stream(&mut self, kind: TextKind) -> &mut TextStream {
        match kind {
            TextKind::Text => &mut self.text,
            TextKind::Thinking => &mut self.thinking,
        }
    }
}

fn delta(kind: TextKind, fresh: String) -> Option<Event> {
    (!fresh.is_empty()).then_some(Event::Delta(kind, fresh))
}
