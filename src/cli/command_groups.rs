//! The list of commands in `--help`, grouped by what a person wants to do.

use clap::Command;

use super::text::{Sheet, Table, Tone};

/// clap wraps a help at this width.
const MAX_WIDTH: usize = 100;
const TEMPLATE: &str = "{about-with-newline}\n{usage-heading} {usage}\n\n{before-help}";
const GROUPS: [(&str, &[&str]); 8] = [
    ("Get started:", &["setup", "doctor"]),
    ("See what happens:", &["ps", "top", "ui", "status", "logs", "events"]),
    ("Start and stop:", &["start", "stop", "restart", "reload", "shutdown"]),
    (
        "Add and change tools:",
        &["add", "search", "update", "set", "secret", "login", "logout", "enable", "disable", "remove"],
    ),
    ("Review what a tool offers:", &["tools", "diff", "pin"]),
    ("Use tools yourself:", &["call", "terminal", "claude"]),
    ("Connect clients:", &["run", "mcp", "tunnel", "import", "install", "uninstall"]),
    ("For scripts and packages:", &["capabilities", "schema", "completions", "man", "service", "supervise"]),
];

/// Gives `program` a help with groups. Only a run that prints the help pays for laying that out.
pub fn with_grouped_help(program: Command) -> Command {
    let mut sheet = Sheet::for_stdout().at_most(MAX_WIDTH);
    let name_width = GROUPS.iter().flat_map(|(_, names)| *names).map(|name| name.len()).max().unwrap_or(0);
    for (heading, names) in GROUPS {
        let about =
            |name| program.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
        let rows = names.iter().map(|name| [format!("{name:name_width$}"), about(name).unwrap_or_default()]);
        sheet.gap().paragraph(Tone::Heading, 0, heading).table(2, &Table::of_pairs(rows));
    }
    let options = format!("{}\n{{options}}{{after-help}}", sheet.painted(Tone::Heading, "Options:"));
    program.before_help(sheet.finish().trim_end().to_owned()).help_template(format!("{TEMPLATE}{options}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::args::Args;

    #[test]
    fn every_command_is_in_one_group() {
        let program = Args::command();
        let shown = program.get_subcommands().filter(|command| !command.is_hide_set());
        let mut lists = [shown.map(Command::get_name).collect(), GROUPS.map(|(_, names)| names).concat()];
        lists.iter_mut().for_each(|names| names.sort_unstable());
        assert_eq!(lists[0], lists[1]);
    }
}
