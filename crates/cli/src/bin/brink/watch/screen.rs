//! A campaign on the screen. A thread of its own draws, so a terminal that stalls never holds up the search.

use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use anyhow::Result;
use brink_fuzzer::{Event, Options, Progress};
use ratatui::buffer::Buffer;
use ratatui::widgets::Widget;
use signal_hook::consts::{SIGCONT, SIGQUIT, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::board::Board;
use super::suspending::{Listening, suspend};
use super::terminal::{self, Terminal};
use crate::tell;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Draws the board, if the terminal is ours. Before the first report there is no screen, so a campaign that cannot
/// start never flashes one.
fn draw(board: &Mutex<Board>, terminal: &mut Terminal) {
    let Some(area) = terminal::area().filter(|_| lock(board).progress.is_some()) else { return };
    let mut frame = Buffer::empty(area);
    lock(board).render(area, &mut frame);
    terminal.show(frame).ok();
}

/// Runs the campaign of `options` behind a screen, and then prints its findings and warnings.
pub(super) fn show(options: &Options, search: super::Search<'_>) -> Result<Progress> {
    let mut signals = Signals::new([SIGWINCH, SIGCONT, SIGTSTP, SIGQUIT])?;
    let (board, terminal) = (Mutex::new(Board::open(options)), Mutex::new(Terminal::new()));
    let progress = thread::scope(|scope| {
        let (board, terminal, _listening) = (&board, &terminal, Listening(signals.handle()));
        // Requests to draw do not pile up: one that waits stands for all.
        let (redraw, requests) = mpsc::sync_channel(1);
        scope.spawn(move || requests.iter().for_each(|()| draw(board, &mut lock(terminal))));
        let on_signal = redraw.clone();
        scope.spawn(move || {
            for signal in signals.forever() {
                if matches!(signal, SIGTSTP | SIGQUIT) {
                    let _no_drawing = lock(terminal);
                    terminal::leave();
                    if signal == SIGTSTP {
                        suspend(&options.pause);
                    } else {
                        emulate_default_handler(signal).ok();
                    }
                } else {
                    on_signal.try_send(()).ok();
                }
            }
        });
        search(&|event| {
            lock(board).note(&event);
            if matches!(event, Event::Progress(_)) {
                redraw.try_send(()).ok();
            }
        })
    });
    drop(terminal);
    lock(&board).transcript().for_each(|line| tell(&line));
    progress
}
