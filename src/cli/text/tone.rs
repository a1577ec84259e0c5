//! What a piece of text means to its reader, which decides its colour.

use console::Style;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Heading,
    Faint,
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Faint => Style::new().dim(),
            Self::Good => Style::new().green(),
            Self::Warning => Style::new().yellow(),
            Self::Bad => Style::new().red(),
        }
    }

    /// For a server's state, as a receipt spells it.
    pub fn of_state(state: &str) -> Self {
        match state {
            "RUNNING" => Self::Good,
            "STARTING" | "STOPPING" => Self::Warning,
            "FAILED" | "UNKNOWN" => Self::Bad,
            _ => Self::Plain,
        }
    }
}
