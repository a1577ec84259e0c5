//! The program that people run.

fn main() -> std::io::Result<std::process::ExitCode> {
    chatloop_tools::full_program()
}
