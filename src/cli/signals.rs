//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Error;

/// Cancelled by the first signal. Ctrl-C after that ends the process at once, which the journal makes safe too.
pub fn interruption() -> Result<CancellationToken, Error> {
    let listen = |kind| signal(kind).map_err(Error::ListenForSignals);
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let token = CancellationToken::new();
    let interrupted = token.clone();
    tokio::spawn(async move {
        loop {
            let is_ctrl_c = tokio::select! {
                _ = interrupt.recv() => true,
                _ = terminate.recv() => false,
            };
            if is_ctrl_c && interrupted.is_cancelled() {
                std::process::exit(1);
            }
            interrupted.cancel();
        }
    });
    Ok(token)
}
