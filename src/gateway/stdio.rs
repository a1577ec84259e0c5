//! The gateway on this process's standard streams.

use std::io;

use super::Setup;
use crate::io::stdio;

pub async fn serve(setup: Setup, stop: impl Future<Output = ()>) -> io::Result<()> {
    let (input, output, mut loan) = stdio::borrow()?;
    let serve = async {
        // As a task: each wake of the main future costs a system call.
        tokio::spawn(super::serve(setup, input, output)).await??;
        loan.flush().await
    };
    tokio::select! {
        served = serve => served,
        () = stop => Ok(()),
    }
}
