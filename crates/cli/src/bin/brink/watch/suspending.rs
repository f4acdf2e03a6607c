//! Ctrl-Z, or SIGTSTP from elsewhere. The campaign pauses first, so that no run is cut in two and `--time` stands still.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use brink_executor::HALTS_LARGE_RUNS;
use brink_fuzzer::Pause;
use signal_hook::consts::SIGTSTP;
use signal_hook::iterator::Handle;
use signal_hook::low_level::emulate_default_handler;

/// How long the workers get to finish their tasks, while the user waits for the shell.
const PATIENCE: Duration = Duration::from_secs(1);

/// Ends the wait for signals, however the campaign ends.
pub(super) struct Listening(pub(super) Handle);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Stops the process, and returns when it is continued.
pub(super) fn suspend(pause: &Pause) {
    // Nobody would watch a large run's memory, so it is made again later.
    let was_halted = HALTS_LARGE_RUNS.swap(true, Relaxed);
    pause.begin(PATIENCE);
    emulate_default_handler(SIGTSTP).ok();
    HALTS_LARGE_RUNS.store(was_halted, Relaxed);
    pause.end();
}
