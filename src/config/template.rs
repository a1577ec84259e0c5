//! The syntax of an entry's strings: text with `${…}` in it. Nothing is looked up here.

/// The name in `${project}`, which stands for the client's directory.
const PROJECT: &str = "project";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Project,
    /// `${file:PATH}`
    File(&'a str),
    /// `${secret:NAME}`
    Secret(&'a str),
    /// `${cmd:COMMAND}`
    Command(&'a str),
    /// `${NAME}` or `${NAME:-default}`
    Variable(&'a str, Option<&'a str>),
}

impl<'a> Piece<'a> {
    /// Parses the text between `${` and `}`. With a `:-` in it, that is a variable: one may be called `cmd`.
    pub fn of_reference(inner: &'a str) -> Self {
        match (inner.split_once(':'), inner.split_once(":-")) {
            (Some(("file", path)), _) => Self::File(path),
            (_, Some((name, default))) => Self::Variable(name, Some(default)),
            (Some(("secret", name)), None) => Self::Secret(name),
            (Some(("cmd", line)), None) => Self::Command(line),
            (_, None) if inner == PROJECT => Self::Project,
            (_, None) => Self::Variable(inner, None),
        }
    }
}

/// Escapes `text` so that an entry reads no reference in it.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

/// `None` if a `${` is not closed. `$${` stands for the text `${`.
pub fn pieces(mut written: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = written.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            pieces.extend([Piece::Text(before), Piece::Text("${")]);
            written = after;
        } else {
            let (inner, rest) = after.split_once('}')?;
            pieces.extend([Piece::Text(before), Piece::of_reference(inner)]);
            written = rest;
        }
    }
    pieces.push(Piece::Text(written));
    Some(pieces)
}

/// The names of the variables that `written` refers to.
pub fn variables(written: &str) -> impl Iterator<Item = &str> {
    pieces(written).into_iter().flatten().filter_map(|piece| match piece {
        Piece::Variable(name, _) => Some(name),
        _ => None,
    })
}

/// Whether `written` is one reference and nothing else, and so holds no secret itself.
pub fn is_reference(written: &str) -> bool {
    use Piece::{File, Project, Secret, Text, Variable};
    matches!(
        pieces(written).as_deref(),
        Some([Text(""), Project | File(_) | Secret(_) | Variable(_, None), Text("")])
    )
}

/// Whether `written` runs a command or reads a stored secret, which only the user may ask for.
pub fn needs_trust(written: &str) -> bool {
    pieces(written).into_iter().flatten().any(|piece| matches!(piece, Piece::Command(_) | Piece::Secret(_)))
}
