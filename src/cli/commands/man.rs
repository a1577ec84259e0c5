//! `man`: prints the man page, which is generated from the definition of the arguments.

use std::io::{self, Write};

use clap::Command;

use crate::cli::help::PROGRAM;

/// The sections that cannot be generated from the arguments.
const LAST_SECTIONS: &str = r#".SH "EXIT STATUS"
0 fine; 1 \fBdoctor\fR found something; 2 a bad argument or tool; 3 no supervisor to be had;
4 some tools failed and some did not; 5 failed or unknown.
.SH ENVIRONMENT
.TP
.B CHAT_LOOP_LOCAL_TOOLS_STATE_DIR
The state directory, by default \fI~/.chat\-loop/local\-tools\fR. Each tool is a file \fIregistry/ID.toml\fR
in it, each profile a file \fIprofiles/NAME.toml\fR, and a tool's log is \fItools/ID/tool.log\fR.
.TP
.B CHAT_LOOP_FORMAT
\fBtext\fR or \fBjson\fR, for a command that has no \fB\-\-format\fR. Without either, \fIformat\fR in
\fIsettings.toml\fR decides on a terminal.
"#;

/// All commands are on one page, so that there is one file to install and to search.
pub fn page(program: &Command) -> String {
    let mut page = Vec::new();
    write_page(&mut page, program).expect("memory can be written");
    String::from_utf8_lossy(&page).into()
}

fn write_page(out: &mut impl Write, program: &Command) -> io::Result<()> {
    let page = clap_mangen::Man::new(program.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    write_commands(out, program, PROGRAM)?;
    out.write_all(LAST_SECTIONS.as_bytes())
}

fn write_commands(out: &mut impl Write, parent: &Command, path: &str) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let path = format!("{path} {}", command.get_name());
        let page = clap_mangen::Man::new(command.clone().bin_name(&path).disable_help_flag(true));
        let mut sections = Vec::new();
        page.render_synopsis_section(&mut sections)?;
        page.render_description_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        writeln!(out, ".SS \"{}\"", &path[PROGRAM.len() + 1..])?;
        for line in String::from_utf8_lossy(&sections).lines().filter(|line| !line.contains(".ds Aq")) {
            writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
        if let Some(example) = command.get_after_help() {
            let example = example.to_string().replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq");
            writeln!(out, ".PP\n.nf\n{example}\n.fi")?;
        }
        write_commands(out, command, &path)?;
    }
    Ok(())
}
