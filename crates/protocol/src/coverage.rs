//! The scan of a run's coverage for anything new.
//!
//! A coverage map is a bitmap of calling contexts followed by one 8-bit counter per edge. Beside it
//! stands a map of what has been seen: the same bitmap, then a bit per bucket of each counter.

/// The size in bytes of the bitmap of calling contexts.
pub const CONTEXT_BYTES: usize = 4096;
/// Maps are scanned in blocks of this size, and are a whole number of them long.
pub const BLOCK: usize = 64;
/// A loop's counter restarts here when it wraps, and the run spends one unit of fuel.
pub const LOOP_RESTART: u8 = 128;

/// AFL's buckets of hit counts: 1, 2, 3, 4-7, 8-15, 16-31, 32-127 and 128 or more.
pub(crate) const BUCKETS: [u8; 256] = {
    let mut buckets = [0; 256];
    let mut count = 1;
    while count < 256 {
        buckets[count] = match count {
            1 | 2 => count as u8,
            3 => 4,
            4..8 => 8,
            8..16 => 16,
            16..32 => 32,
            32..128 => 64,
            _ => 128,
        };
        count += 1;
    }
    buckets
};

/// The bits that the byte at `index` of a coverage map sets in the map of what has been seen.
#[inline]
pub fn features(index: usize, byte: u8) -> u8 {
    if index < CONTEXT_BYTES { byte } else { BUCKETS[usize::from(byte)] }
}

/// The index and the [`features`] of each byte of `map` that a run has set.
pub fn hits(map: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let words = map.as_chunks::<8>().0.iter().enumerate().filter(|(_, bytes)| **bytes != [0; 8]);
    let bytes = words.flat_map(|(word, bytes)| (8 * word..).zip(*bytes));
    bytes.filter(|&(_, byte)| byte != 0).map(|(index, byte)| (index, features(index, byte)))
}

/// Zeroes `map` and gives `true` if it holds nothing beyond `seen`; otherwise leaves it whole.
pub(crate) fn clear_if_known(map: &mut [u8], seen: &[u8]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if crate::x86_64::has_avx2() {
        // SAFETY: the processor has AVX2.
        return unsafe { crate::x86_64::clear_if_known(map, seen) };
    }
    clear_if_known_portably(map, seen)
}

fn clear_if_known_portably(map: &mut [u8], seen: &[u8]) -> bool {
    let known = map.chunks(BLOCK).zip(seen.chunks(BLOCK)).enumerate().all(|(block, (bytes, seen))| {
        bytes.iter().fold(0, |any, byte| any | byte) == 0
            || bytes.iter().zip(seen).all(|(&byte, seen)| features(block * BLOCK, byte) & !seen == 0)
    });
    if known {
        map.fill(0);
    }
    known
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_scans_see_exactly_the_unseen_buckets() {
        const LEN: usize = CONTEXT_BYTES + 2 * BLOCK;
        for scan in [clear_if_known, clear_if_known_portably] {
            for index in [0, CONTEXT_BYTES - 1, CONTEXT_BYTES, LEN - 1] {
                for byte in 1..=255 {
                    let (mut map, mut seen) = ([0; LEN], [0; LEN]);
                    map[index] = byte;
                    seen[index] = !features(index, byte);
                    assert!(!scan(&mut map, &seen) && map[index] == byte, "{byte} at {index} is new");
                    seen[index] = features(index, byte);
                    assert!(scan(&mut map, &seen) && map == [0; LEN], "{byte} at {index} is known");
                }
            }
        }
    }
}
