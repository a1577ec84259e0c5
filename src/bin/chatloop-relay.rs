//! A smaller program with only the long-lived roles. `chatloop-tools` execs it to save memory.

fn main() -> std::io::Result<std::process::ExitCode> {
    chatloop_tools::relay()
}
