//! The model's messages within one turn: where each ends, what it took, and which of its words are new.

use serde_json::Value;

use super::event::Event;
use super::prose::Prose;
use crate::builtin::claude::driver::message::{Message, Tokens, Voice};

#[derive(Default)]
pub struct Speech {
    text: Prose,
    thinking: Prose,
    /// The id and the tokens of the message that the model is writing.
    current: Option<(String, Tokens)>,
    last: (String, Tokens),
}

impl Speech {
    /// Ends the message before it. One that was not streamed has no line for its end.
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
        [&mut self.text, &mut self.thinking].into_iter().for_each(Prose::end_message);
        Some(Event::MessageEnd(self.last.1))
    }

    /// The message will come again from its start.
    pub fn abandon(&mut self) {
        self.current = None;
        [&mut self.text, &mut self.thinking].into_iter().for_each(Prose::start_over);
    }

    pub fn piece(&mut self, voice: Voice, piece: &str) -> Option<Event> {
        delta(voice, self.prose(voice).piece(piece))
    }

    /// A block that is complete, of which some or all may have come in pieces.
    pub fn whole(&mut self, voice: Voice, words: String) -> impl Iterator<Item = Event> + use<> {
        let rest = delta(voice, self.prose(voice).whole(&words));
        rest.into_iter().chain((!words.is_empty()).then_some(Event::Block(voice, words)))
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

    fn prose(&mut self, voice: Voice) -> &mut Prose {
        match voice {
            Voice::Text => &mut self.text,
            Voice::Thinking => &mut self.thinking,
        }
    }
}

fn delta(voice: Voice, fresh: String) -> Option<Event> {
    (!fresh.is_empty()).then_some(Event::Delta(voice, fresh))
}
