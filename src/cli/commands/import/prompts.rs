//! The messages and questions of `import` for a person. Without a terminal, nothing is shown or asked.

use std::io::{self, IsTerminal};

use super::results::{Imported, Outcome};
use crate::cli::prompt;
use crate::cli::text::{Sheet, Table, Tone};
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
    let mut sheet = Sheet::for_stderr();
    for results in results.chunk_by(|one, other| one.file == other.file) {
        let rows = results.iter().map(|it| [it.name.clone().unwrap_or_default(), planned_action(it)]);
        sheet.line(Tone::Heading, 0, &results[0].file).table(2, &Table::of_pairs(rows));
    }
    sheet.print();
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
