//! Parses files of `NAME=value` lines, as editors read them. Such a file is not a shell script: a value may hold
//! spaces, and a `$` in a password is not expanded.

/// The variables in order, or the number of the first line that is not a valid assignment.
pub fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            let line = || text[..text.len() - rest.len()].split('\n').count();
            let (name, value, after) = assignment(rest).ok_or_else(line)?;
            variables.push((name.to_owned(), value));
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// The name and value at the start of `text`, and what follows them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, written) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let start = written.trim_start_matches([' ', '\t']);
    let Some(quote) = start.chars().next().filter(|c| "\"'`".contains(*c)) else {
        let (line, after) = written.split_at(written.find('\n').unwrap_or(written.len()));
        let value = [" #", "\t#"].iter().fold(line, |line, mark| line.split(mark).next().unwrap_or(line));
        return Some((name, value.trim().to_owned(), after));
    };
    let mut value = String::new();
    let mut chars = start[1..].chars();
    loop {
        match chars.next()? {
            c if c == quote => return Some((name, value, chars.as_str())),
            '\\' if quote == '"' => match chars.next()? {
                'n' => value.push('\n'),
                c @ ('"' | '\\') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_value_comes_back_however_it_is_quoted(value in "[a-z$é=]([a-z$é=#{}]| [a-z]){0,9}", end in "\r?\n") {
            let text = format!("# note{end}A={value} # note{end}export B = '{value}'{end}{end}C=\"{value}\"");
            prop_assert_eq!(parse(&text).unwrap(), ["A", "B", "C"].map(|name| (name.to_owned(), value.clone())));
        }

        #[test]
        fn any_text_is_read_or_has_a_line_at_fault(text in "[aé=#'\"\\\\ \n]{0,20}") {
            prop_assert!(parse(&text).err().is_none_or(|line| line <= text.lines().count()));
        }
    }
}
