//! A campaign on the screen. A thread of its own draws, so a terminal that stalls never holds up the search.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use brink_fuzzer::{Event, Options, Progress};
use parking_lot::Mutex;
use ratatui::buffer::Buffer;
use ratatui::widgets::Widget;
use signal_hook::consts::{SIGCONT, SIGQUIT, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::board::Board;
use super::suspending::{Listening, suspend};
use super::terminal::{self, Terminal};
use crate::tell;

/// Draws the board, if the terminal is ours. Before the first report there is no screen, so a campaign that cannot
/// start never flashes one.
fn draw(board: &Mutex<Board>, terminal: &mut Terminal) {
    let Some(area) = terminal::area().filter(|_| board.lock().progress.is_some()) else { return };
    let mut frame = Buffer::empty(area);
    board.lock().render(area, &mut frame);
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
        scope.spawn(move || requests.iter().for_each(|()| draw(board, &mut terminal.lock())));
        let on_signal = redraw.clone();
        scope.spawn(move || {
            for signal in signals.forever() {
                if matches!(signal, SIGTSTP | SIGQUIT) {
                    let _no_drawing = terminal.lock();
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
            board.lock().note(&event);
            if matches!(event, Event::Progress(_)) {
                redraw.try_send(()).ok();
            }
        })
    });
    drop(terminal);
    board.lock().transcript().for_each(|line| tell(&line));
    progress
}
