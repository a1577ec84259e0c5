//! Runs a helper for what it prints. The helper has no terminal to ask on, and nothing is left of it afterwards.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::handle::{KeeperHandle, Pipes, Stop};
use super::protocol::Exit;
use super::spec::LaunchSpec;
use crate::io::awake;

const MAX_OUTPUT: usize = 1 << 20;

/// Gives the program `input`, and returns its output. `on_stderr` gets its standard error as that comes. An error is in
/// words that follow the program's name.
pub async fn output(
    spec: LaunchSpec,
    input: &[u8],
    limit: Duration,
    on_stderr: impl FnMut(&[u8]),
) -> io::Result<Vec<u8>> {
    let cannot_run = |why: String| io::Error::other(format!("could not be run: {why}"));
    let (mut keeper, pipes) =
        KeeperHandle::for_helper(spec).map_err(|error| cannot_run(error.to_string()))?;
    let run = async {
        keeper.launch().await.map_err(cannot_run)?;
        let output = exchange(pipes, input, on_stderr).await?;
        match keeper.wait_for_exit().await.exit() {
            Exit::Status(0) => Ok(output),
            exit => Err(io::Error::other(exit.to_string())),
        }
    };
    let output = awake::timeout(limit, run).await;
    keeper.stop(Stop::AtOnce).await;
    output.ok_or_else(|| io::Error::new(io::ErrorKind::TimedOut, format!("has not answered in {limit:?}")))?
}

/// The pipes end with the program, because the keeper then ends whatever else holds them.
async fn exchange(
    Pipes { stdin, stdout, stderr }: Pipes,
    input: &[u8],
    mut on_stderr: impl FnMut(&[u8]),
) -> io::Result<Vec<u8>> {
    let write = async {
        // A program that does not read its input has done nothing wrong.
        let _ = Sender::from_owned_fd(stdin)?.write_all(input).await;
        Ok(())
    };
    let drain = async {
        let (mut stderr, mut buffer) = (Receiver::from_owned_fd(stderr)?, vec![0; 8 << 10]);
        while let len @ 1.. = stderr.read(&mut buffer).await? {
            on_stderr(&buffer[..len]);
        }
        Ok(())
    };
    let read = async {
        let mut output = Vec::new();
        Receiver::from_owned_fd(stdout)?.take(MAX_OUTPUT as u64 + 1).read_to_end(&mut output).await?;
        if output.len() > MAX_OUTPUT {
            return Err(io::Error::other(format!("has printed more than {} MiB", MAX_OUTPUT >> 20)));
        }
        Ok(output)
    };
    Ok(tokio::try_join!(read, write, drain)?.0)
}
