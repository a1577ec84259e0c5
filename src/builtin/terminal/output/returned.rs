//! Turns a screen, on which text may be redrawn, into a text that is only ever appended to, so that an offset always
//! names the same character.
//!
//! Text is appended when it scrolls off the screen, or when a caller asks for what is on it. If a line that a caller
//! has seen is redrawn afterwards, the screen's text is appended again from that line on.

/// What has been appended although it is still on the screen.
#[derive(Default)]
pub struct Returned {
    text: String,
    /// How many bytes of `text` have since scrolled off unchanged.
    scrolled: usize,
    full_screen: String,
    /// Whether the last character that was appended is no line break.
    is_line_open: bool,
}

impl Returned {
    /// The text to append, now that `text` has scrolled off the screen.
    pub fn scroll(&mut self, text: String) -> String {
        if text.is_empty() || self.text.is_empty() {
            return self.appended(text);
        }
        if self.text[self.scrolled..].starts_with(&text) {
            self.scrolled += text.len();
            return String::new();
        }
        let news = self.news(&text);
        self.text.clear();
        self.scrolled = 0;
        self.appended(news)
    }

    /// What [`Self::show`] would return.
    pub fn peek(&self, visible: &str, full_screen: Option<&str>) -> String {
        let news = self.news(visible);
        let Some(screen) = full_screen.filter(|screen| !screen.is_empty() && *screen != self.full_screen)
        else {
            return news;
        };
        let is_line_open = if news.is_empty() { self.is_line_open } else { !news.ends_with('\n') };
        [news.as_str(), if is_line_open { "\n" } else { "" }, screen, "\n"].concat()
    }

    /// The text to append so that a caller sees the screen as it is now.
    pub fn show(&mut self, visible: String, full_screen: Option<String>) -> String {
        let news = self.peek(&visible, full_screen.as_deref());
        if !self.text[self.scrolled..].starts_with(&visible) {
            self.text = visible;
            self.scrolled = 0;
        }
        self.full_screen = full_screen.unwrap_or_default();
        self.appended(news)
    }

    /// The part of the screen's `text` that has not been appended as it is now.
    fn news(&self, text: &str) -> String {
        let (before, ahead) = self.text.split_at(self.scrolled);
        if ahead.starts_with(text) {
            return String::new();
        }
        if let Some(rest) = text.strip_prefix(ahead) {
            return rest.into();
        }
        let same = before.len() + ahead.bytes().zip(text.bytes()).take_while(|(old, new)| old == new).count();
        let line_start = memchr::memrchr(b'\n', &self.text.as_bytes()[..same]).map_or(0, |at| at + 1);
        [if self.is_line_open { "\n" } else { "" }, &[before, text].concat()[line_start..]].concat()
    }

    fn appended(&mut self, text: String) -> String {
        if !text.is_empty() {
            self.is_line_open = !text.ends_with('\n');
        }
        text
    }
}
