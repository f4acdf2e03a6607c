//! Why a run that does not show a finding is no proof that it is gone.

use std::fmt;

use brink_campaign::Finding;
use brink_executor::{Refusal, Shortage};

/// What stands in the way of a proof. As text it gives the cause and the remedy.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The finding's input cannot be read, or the program does not start, for this reason.
    NoRun(String),
    /// The run wrote over the memory that it shares with Brink.
    Lost,
    /// The input needs a large run, which has lacked this.
    Starved(Shortage),
    /// The program did not read the input.
    Unread,
    /// The test no longer makes a call whose arguments the input changes, or the one that led to the error.
    Uncalled,
    /// Confinement has kept the run from something, so it may have ended before the error.
    Refused(Refusal),
    /// A child outlived the run and was killed, which it was not before. The error may have been still to come in it.
    Survivors,
    /// The program has nothing from this file.
    Absent(String),
    /// The finding's code is, or may be, in a file that `brink-cc` has not compiled. This is the finding's file.
    Plain(String),
    /// The finding's code is in this function, which is exempt from its guard.
    Exempt(String),
    /// The finding is an index past its array, and the compiler no longer sees the size of that.
    Unbounded,
    /// The program is the very one that showed the finding.
    Unchanged,
    /// The run has this error, which may be the finding in another form.
    CouldBe(Box<Finding>),
    /// The run ends in this crash or hang, which it did not have before.
    NewEnding(Box<Finding>),
}

fn described(error: &Finding) -> String {
    let place = &error.place;
    match place.line {
        0 => format!("{} at an unknown place", error.kind),
        line => format!("{} at {}:{line}:{}", error.kind, place.file, place.column),
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Doubt::NoRun(reason) => f.write_str(reason),
            Doubt::Lost => f.write_str("the run writes over Brink's memory. Run it under AddressSanitizer"),
            Doubt::Starved(shortage) => f.write_str(shortage.explanation()),
            Doubt::Refused(refusal) => write!(f, "{}, and may have stopped early. {}", refusal.cause(), refusal.remedy()),
            Doubt::Unread => f.write_str(
                "the program did not read its input. Check its arguments, the place of @@, and the files that it needs",
            ),
            Doubt::Uncalled => f.write_str(
                "the test no longer makes the call that showed it. Restore that call, or run brink project on the new tests",
            ),
            Doubt::Survivors => f.write_str(
                "a child of the program was still at work after its end, and was killed. Have the program wait for it",
            ),
            Doubt::Absent(file) => write!(
                f,
                "the program has no guards from {file}. Name the program that has the finding, and build all of it with \
                 brink-cc; if the code has been removed, suppress the finding or delete its test"
            ),
            Doubt::Plain(file) => write!(
                f,
                "its code from {file} may be in a file that has no guards. Compile all the program's files with brink-cc"
            ),
            Doubt::Exempt(function) => write!(
                f,
                "`{function}` has no guard for it, as under no_sanitize, an ignore list or an overflow builtin \
                 whose flag is ignored. Build without the exemption, or suppress the finding if the error is meant"
            ),
            Doubt::Unbounded => f.write_str(
                "the index has no guard, since the size of its array is no longer in sight. Try the input under \
                 AddressSanitizer, and suppress the finding if that passes",
            ),
            Doubt::Unchanged => f.write_str(
                "the program is the very build that showed it, so something else has changed. Build the fix with \
                 brink-cc, and check the program's arguments and the files that it needs",
            ),
            Doubt::CouldBe(error) => write!(
                f,
                "its input now gives {}, which could be the same error. Fix that too, or suppress it if it is another",
                described(error)
            ),
            Doubt::NewEnding(error) => write!(
                f,
                "its input now ends in a {}, which it did not before. Fix that too, or suppress it if it is meant",
                described(error)
            ),
        }
    }
}
