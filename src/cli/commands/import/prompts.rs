//! The messages and questions of `import` for a person. Without a terminal, nothing is shown or asked.

use std::io::{self, IsTerminal, Write};

use super::results::{Imported, Outcome};
use crate::cli::prompt;
use crate::cli::render::{self, Align};
use crate::clients::definition::Definition;
use crate::fault::Result;
use crate::state_dir;
use crate::visible;

/// Shows what will be run and what is left out, file by file.
pub fn show_plan(results: &[Imported]) {
    if !io::stderr().is_terminal() {
        return;
    }
    let mut results: Vec<_> = results.iter().collect();
    results.sort_by_key(|result| &result.file);
    let actions: Vec<_> = results.iter().map(|result| planned_action(result)).collect();
    let names = results.iter().map(|result| result.name.as_deref().unwrap_or_default());
    let rows: Vec<_> = names.zip(&actions).map(|(name, action)| [name, action]).collect();
    let mut heading = None;
    for (result, line) in results.iter().zip(render::table(&rows, [Align::Left; 2])) {
        if heading != Some(&result.file) {
            heading = Some(&result.file);
            print_line(&result.file);
        }
        print_line(&format!("  {line}"));
    }
}

fn planned_action(result: &Imported) -> String {
    match (result.in_full.as_ref().or(result.runs.as_ref()), &result.reason, result.outcome) {
        (Some(line), ..) => line.clone(),
        (_, Some(reason), _) => format!("(skipped: {})", reason.trim_end_matches('.')),
        (.., Outcome::Merged) => "(the same as another)".into(),
        (.., Outcome::AlreadyImported) => "(imported already)".into(),
        _ => "(disabled, and not run)".into(),
    }
}

/// Line breaks become spaces: a name that has one could otherwise pass for the line of a harmless server.
fn print_line(line: &str) {
    let _ = writeln!(io::stderr(), "{}", visible::one_line(line));
}

pub fn confirm() -> bool {
    prompt::confirm("Run each once, to pin its tools?", true)
}

/// Asks for each missing value that VS Code would ask for, and stores it. Returns why the server cannot be
/// run, if a value is not given.
pub fn missing_input(definition: &Definition, may_ask: bool) -> Result<Option<String>> {
    for input in definition.inputs.iter().filter(|input| definition.is_enabled && !input.file.exists()) {
        let question = format!("{} (hidden; empty to skip): ", visible::escape(&input.question));
        let answer = may_ask.then(|| rpassword::prompt_password(question).ok()).flatten();
        match answer.filter(|answer| !answer.is_empty()) {
            Some(answer) => state_dir::write_atomically(&input.file, &answer)?,
            None => {
                let id = &input.id;
                let file = input.file.display();
                return Ok(Some(format!(
                    "it needs the input `{id}`. Import on a terminal, or write it to {file}"
                )));
            }
        }
    }
    Ok(None)
}
