//! The judge of `-fbrink-model=ilp32`: a real 32-bit build with UBSan and ASan, which alone can confirm an error of that
//! model.
//!
//! A fork server of the fast program starts it in each child. It thus gets any input as the fast program does.

mod faults;
mod log;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use anyhow::{Result, ensure};
use brink_campaign::Input;
use brink_protocol::symbols::{JUDGE_GREETING, TWIN_PROGRAM};

use self::log::Log;
use crate::command::Purpose;
use crate::server::Server;
use crate::unpacking::{JUDGE_EMULATION, Unpacked};
use crate::{Ending, Fault, Target};

/// The megabytes that the sanitizers need beside those of the program.
const SANITIZER_MEMORY: u64 = 512;
/// How many runs are remembered, and the most bytes in the input of one.
const REMEMBERED: (usize, usize) = (16, 1 << 20);

/// One fork server whose children become the judge.
pub(crate) struct Judge {
    server: Server,
    unpacked: Arc<Unpacked>,
    symbols: faults::Symbols,
    /// The last inputs, each with how its run has ended and what that has said. A finding's input is replayed to confirm it, to
    /// see whether its guard is solved, and to examine it.
    recent: VecDeque<(Vec<u8>, Ending, String)>,
}

impl Judge {
    /// Starts the judge of `target`, whose fast program must have been started before.
    pub(crate) fn start(target: Arc<Target>) -> Result<Judge> {
        let unpacked = Unpacked::of(&target.judges)?;
        unpacked.update_judge(&target.images())?;
        Ok(Judge {
            server: Server::new(target, Purpose::Judge)?,
            unpacked,
            symbols: Default::default(),
            recent: VecDeque::new(),
        })
    }

    /// The judge's path, and then the variables for its run on an input that has these `parts`.
    fn strings(&self, parts: &Input) -> Vec<OsString> {
        let (folder, target) = (self.unpacked.folder.path(), &self.server.target);
        let limit = match target.setup.limits.memory {
            0 => String::new(),
            limit => format!(
                ":max_allocation_size_mb={}:hard_rss_limit_mb={}",
                limit.min(4095),
                limit.min(4095) + SANITIZER_MEMORY
            ),
        };
        let variable = |name: &str, value: &dyn AsRef<std::ffi::OsStr>| {
            OsString::from_iter([name.as_ref(), "=".as_ref(), value.as_ref()])
        };
        let asan = "symbolize=0:redzone=256:detect_leaks=0:allocator_may_return_null=1:halt_on_error=0:verify_asan_link_order=0:detect_odr_violation=0";
        let emulation =
            if target.emulation.is_some() { folder.join(JUDGE_EMULATION) } else { Default::default() };
        let mut all = vec![
            folder.join(TWIN_PROGRAM).into(),
            variable("ASAN_OPTIONS", &format!("{asan}{limit}")),
            variable("UBSAN_OPTIONS", &"symbolize=0:print_summary=0:color=never"),
            variable("LD_LIBRARY_PATH", &folder),
            variable("LD_PRELOAD", &emulation),
            variable("LD_BIND_NOW", &""),
        ];
        let draws =
            parts.rand().map(|values| String::from_iter(values.iter().map(|value| format!("{value} "))));
        all.extend(draws.map(|draws| variable("__BRINK_RAND", &draws)));
        for (pair, paths) in self.server.redirects().chunks_exact(2).enumerate() {
            all.extend(
                ["FROM", "TO"]
                    .iter()
                    .zip(paths)
                    .map(|(end, path)| variable(&format!("__BRINK_{end}{pair}"), path)),
            );
        }
        all
    }

    /// How the judge's run on `input` ends, and what it says.
    fn run(&mut self, input: &[u8]) -> Result<(Ending, String)> {
        if let Some((_, ending, said)) = self.recent.iter().find(|run| run.0 == input) {
            return Ok((*ending, said.clone()));
        }
        self.unpacked.update_judge(&self.server.target.images())?;
        self.server.load(&[input])?;
        let strings = self.strings(&self.server.target.layout().parts_of(input));
        let text =
            Vec::from_iter(strings.iter().flat_map(|string| string.as_bytes().iter().copied().chain([0])));
        self.server.memory.colours.get_mut(text.len()).copy_from_slice(&text);
        self.server.memory.judge_len.set(text.len() as u32);
        let (ending, said) = (self.server.run(0)?, self.server.errors.whole());
        ensure!(
            said.contains(JUDGE_GREETING) || !matches!(ending, Ending::Finished | Ending::Signalled(_)),
            "the 32-bit build does not start: {:.300}. Install libc6-i386 and lib32stdc++6, and check that the kernel runs \
             32-bit programs (`ia32_emulation`)",
            said.trim()
        );
        if matches!(ending, Ending::Finished | Ending::Signalled(_)) && input.len() <= REMEMBERED.1 {
            self.recent.truncate(REMEMBERED.0 - 1);
            self.recent.push_front((input.into(), ending, said.clone()));
        }
        Ok((ending, said))
    }

    /// Runs the judge on `input`, on which the fast program has had these `faults`. Of those at the model's guards, it
    /// keeps what the judge confirms. It adds what the judge alone shows, and gives how the judge's run has ended.
    pub(crate) fn review(
        &mut self,
        input: &[u8],
        faults: &mut Vec<Fault>,
        checks: brink_protocol::Checks,
    ) -> Result<Ending> {
        let (ending, said) = self.run(input)?;
        let log = Log::parse(&said);
        faults::merge(&log, faults, &self.server.target.program(), checks, &mut self.symbols);
        let ending = if log.has_memory_error && ending == Ending::Finished {
            Ending::Signalled(nix::libc::SIGABRT)
        } else {
            ending
        };
        // A 64-bit run may well crash on sizes that the 32-bit build refuses, so only the judge's ending tells of a fix.
        if self.server.target.setup.model.is_some() {
            faults.retain(|fault| fault.firing.is_some());
            if let Ending::Signalled(signal) = ending {
                let program = self.server.target.program();
                let place =
                    log.overflow.and_then(|it| faults::place_of(&it.access, &program, &mut self.symbols));
                faults.push(Fault {
                    signal: Some(crate::diagnosis::signal_name(signal)),
                    ..Fault::new(brink_protocol::Kind::Crash, place.unwrap_or_default())
                });
            }
        }
        Ok(ending)
    }
}
