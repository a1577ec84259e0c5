//! `service`: prints the file with which systemd or launchd runs the supervisor from login. The command
//! installs nothing.
//!
//! The service manager restarts the supervisor only after a crash. So it stays down after `shutdown`, and if
//! another supervisor runs already, the service fails once and leaves that one alone.

use std::path::Path;

use crate::clients::gateway;
use crate::fault::{Code, Result};
use crate::state_dir::{StateDir, VARIABLE};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Launcher {
    /// For ~/.config/systemd/user/chatloop-tools.service
    Systemd,
    /// For ~/Library/LaunchAgents/chatloop-tools.plist
    Launchd,
}

impl Launcher {
    pub fn file(self) -> Result<String> {
        // The state directory is always named: a service need not have the HOME of this shell.
        let program = gateway::program()?;
        let state = StateDir::open()?;
        let program = as_text(&program)?;
        let state = as_text(state.path())?;
        Ok(match self {
            Self::Systemd => unit(program, state),
            Self::Launchd => agent(program, state),
        })
    }
}

fn as_text(path: &Path) -> Result<&str> {
    path.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        let message = format!("{path:?} has a control character or is not UTF-8, so no service can name it");
        Code::InvalidArgument.fault(message, "Move it to a path of plain text.")
    })
}

fn unit(program: &str, state: &str) -> String {
    let quote =
        |word: &str| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    // systemd refuses these characters in the name of a program, but accepts them in an argument.
    let program = match program.contains(['"', '\'', '\\', '$']) {
        true => format!(r#"/bin/sh -c 'exec "$$@"' sh {}"#, quote(program).replace('$', "$$")),
        false => quote(program),
    };
    let variable = quote(&format!("{VARIABLE}={state}"));
    format!(
        "\
[Unit]
Description=Supervisor of local MCP servers

[Service]
Type=exec
ExecStart={program} supervise
ExecReload={program} reload
Environment={variable}
# After a crash, but not after `shutdown`, nor where another supervisor runs.
Restart=on-abnormal
# The supervisor ends its tools itself, in order.
KillMode=mixed
# One tool that runs out of memory must not end the others.
OOMPolicy=continue

[Install]
WantedBy=default.target
"
    )
}

fn agent(program: &str, state: &str) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let program = escape(program);
    let state = escape(state);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>chatloop-tools</string>
  <key>ProgramArguments</key><array><string>{program}</string><string>supervise</string></array>
  <key>EnvironmentVariables</key><dict><key>{VARIABLE}</key><string>{state}</string></dict>
  <key>RunAtLoad</key><true/>
  <!-- After a crash, but not after `shutdown`, nor where another supervisor runs. -->
  <key>KeepAlive</key><dict><key>Crashed</key><true/></dict>
  <!-- Time to end its tools in order. -->
  <key>ExitTimeOut</key><integer>90</integer>
  <!-- Someone waits for each call, so it must not be throttled. -->
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
"#
    )
}
