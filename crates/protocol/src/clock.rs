//! The time that a run sees when its input chooses that.

const NANOS_PER_SECOND: u64 = 1_000_000_000;
/// The longest uptime in seconds: about four years.
pub const MOST_UPTIME: u32 = 1 << 27;
/// A run's readings together move its clocks on by at most this many microseconds: about 400 days.
const MOST_ADVANCE: u64 = 1 << 45;
/// Real time counts only in steps of this many nanoseconds. A quick run therefore sees the same times in each replay, and
/// one that waits for the clock still comes to its end.
const REAL_STEP: u64 = 100_000_000;

/// The clocks of one run. An input has these four numbers in this order, each from its least significant byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// The seconds since 1970 at the first reading. They end in 2106.
    pub wall: u32,
    /// The seconds since the machine started, up to [`MOST_UPTIME`].
    pub uptime: u32,
    /// The nanoseconds that both have beyond their seconds.
    pub nanoseconds: u32,
    /// The microseconds that pass from one reading to the next.
    pub step: u32,
}

impl Clock {
    /// The bytes that it has in an input.
    pub const LEN: usize = 16;
    /// A morning in January 2027, an hour after the machine started.
    pub const USUAL: Clock = Clock { wall: 1_800_000_000, uptime: 3600, nanoseconds: 0, step: 1 };

    /// The clock of these bytes. Any that are missing are zero.
    pub fn from_bytes(bytes: &[u8]) -> Clock {
        let number = |index: usize| bytes.as_chunks().0.get(index).map_or(0, |&raw| u32::from_le_bytes(raw));
        Clock {
            wall: number(0),
            uptime: number(1).min(MOST_UPTIME),
            nanoseconds: number(2).min(NANOS_PER_SECOND as u32 - 1),
            step: number(3),
        }
    }

    /// The reverse of [`from_bytes`](Self::from_bytes).
    pub fn to_bytes(self) -> [u8; Clock::LEN] {
        let numbers = [self.wall, self.uptime, self.nanoseconds, self.step].map(u32::to_le_bytes);
        core::array::from_fn(|index| numbers.as_flattened()[index])
    }

    /// The seconds and nanoseconds of the uptime or the date, after `readings` others and `real` nanoseconds.
    pub fn read(self, is_uptime: bool, readings: u64, real: u64) -> [u64; 2] {
        let advance = readings.saturating_mul(self.step.into()).min(MOST_ADVANCE) * 1000;
        let nanoseconds = u64::from(self.nanoseconds) + advance + real / REAL_STEP * REAL_STEP;
        let start = if is_uptime { self.uptime } else { self.wall };
        [u64::from(start) + nanoseconds / NANOS_PER_SECOND, nanoseconds % NANOS_PER_SECOND]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_a_time_that_a_machine_can_have_and_that_never_falls() {
        let clock = Clock::from_bytes(&[0xff; Clock::LEN]);
        assert_eq!(clock.read(true, 0, 0), [MOST_UPTIME.into(), 999_999_999]);
        let times = [0, 1, 2, 1 << 20, u64::MAX].map(|readings| clock.read(false, readings, 0));
        assert!(times.is_sorted() && times[4][0] < u64::from(u32::MAX) + 500 * 86_400);
        assert_eq!(Clock::from_bytes(&Clock::USUAL.to_bytes()), Clock::USUAL);
    }

    #[test]
    fn only_a_long_wait_shows() {
        assert_eq!(Clock::USUAL.read(true, 2, 99_000_000), [3600, 2000]);
        assert_eq!(Clock::USUAL.read(true, 2, 1_150_000_000), [3601, 100_002_000]);
    }
}
