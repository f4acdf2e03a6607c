//! Turning the arguments of a `memcmp`-like call into operands.

use brink_protocol::shared::BytesProgress;
use brink_protocol::symbols::bytes_flags::{ANY_CASE, PREFIX, TERMINATED};
use brink_protocol::{Operands, Word};

/// The operands of the comparison that `call` describes: two addresses, then the limit and flags.
///
/// # Safety
/// The strings must be as readable as the call itself requires.
pub unsafe fn compare(call: &Operands) -> Operands {
    let strings = [call[0], call[1]].map(|address| address as usize as *const u8);
    let (limit, flags) = (call[2] as usize, call[2]);
    if strings.iter().any(|string| string.is_null()) {
        return [0; 3];
    }
    // SAFETY: the loops below stop at the limit and at a terminator.
    let byte = |side: usize, index: usize| unsafe { strings[side].add(index).read_volatile() };
    let folded = |byte: u8| if flags & ANY_CASE != 0 { byte.to_ascii_lowercase() } else { byte };
    let ends = |byte: u8| flags & TERMINATED != 0 && byte == 0;

    let mut matched = 0;
    while matched < limit && folded(byte(0, matched)) == folded(byte(1, matched)) && !ends(byte(0, matched)) {
        matched += 1;
    }
    let equal = matched == limit || ends(byte(1, matched)) && (flags & PREFIX != 0 || ends(byte(0, matched)));
    let mut operands = [0; 3];
    let mut progress = BytesProgress { matched: matched as u32, window: [0; 2] };
    for side in (0..2).filter(|_| !equal) {
        let mut window = [0; 16];
        for (slot, index) in window.iter_mut().zip(matched..limit) {
            // A call may promise more bytes than there are, knowing that they differ early: stay on this page.
            if index > matched && strings[side].wrapping_add(index).addr().is_multiple_of(4096) {
                break;
            }
            *slot = byte(side, index);
            if ends(*slot) {
                progress.window[side] += u8::from(side == 0 || flags & PREFIX == 0);
                break;
            }
            progress.window[side] += 1;
        }
        operands[side] = u128::from_le_bytes(window);
    }
    operands[2] = progress.pack();
    operands
}

/// The whole string on one `side` of the comparison that `call` describes. A call with a limit may compare only its start,
/// as when the other string is shorter. If what follows is text with a terminator, that belongs to the word too.
///
/// # Safety
/// As for [`compare`].
pub unsafe fn word(call: &Operands, side: usize) -> Word {
    let (start, limit) = (call[side] as usize as *const u8, call[2] as usize);
    let is_readable = |&index: &usize| index == 0 || !start.wrapping_add(index).addr().is_multiple_of(4096);
    // SAFETY: the call reads the first byte, and the others are on its page.
    let bytes = (0..Word::LONGEST).take_while(is_readable).map(|at| unsafe { start.add(at).read_volatile() });
    let text_len = bytes.clone().take_while(|&byte| byte == b' ' || byte.is_ascii_graphic()).count();
    if text_len >= limit && bytes.clone().nth(text_len) == Some(0) {
        return Word::new(bytes.take(text_len));
    }
    Word::new(bytes.take(limit).take_while(|&byte| call[2] & TERMINATED == 0 || byte != 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(64))]
    struct WithinPage([u8; 16]);

    fn compared(left: &[u8], right: &[u8], limit_and_flags: u128) -> ([[u8; 4]; 2], BytesProgress) {
        let strings =
            [left, right].map(|text| WithinPage(core::array::from_fn(|at| *text.get(at).unwrap_or(&0))));
        let [left, right] = strings.each_ref().map(|string| string.0.as_ptr() as u128);
        // SAFETY: both strings end in zero bytes, and no limit passes them.
        let operands = unsafe { compare(&[left, right, limit_and_flags]) };
        ([operands[0], operands[1]].map(|raw| (raw as u32).to_le_bytes()), BytesProgress::unpack(operands[2]))
    }

    #[test]
    fn the_windows_start_at_the_first_difference() {
        let progress = BytesProgress { matched: 2, window: [3, 3] };
        assert_eq!(compared(b"RIxyz!", b"RIFF0?", 5), ([*b"xyz\0", *b"FF0\0"], progress));
        let progress = BytesProgress { matched: 2, window: [1, 4] };
        assert_eq!(
            compared(b"he", b"hello", u128::from(u64::MAX) | TERMINATED),
            ([[0; 4], *b"llo\0"], progress)
        );
    }

    #[test]
    fn a_word_goes_on_past_the_limit_only_as_terminated_text() {
        let text = |bytes: &[u8], limit_and_flags: u128| {
            let string = WithinPage(core::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)));
            // SAFETY: the string ends in a zero byte.
            unsafe { word(&[0, string.0.as_ptr() as u128, limit_and_flags], 1) }
        };
        assert_eq!(text(b"microseconds", 4).text(), b"microseconds");
        assert_eq!(text(b"RIFF\x01", 3).text(), b"RIF");
        assert_eq!(text(b"a\0\x01b", 4).text(), b"a\0\x01b");
        assert_eq!(text(b"a\tb\0c", u128::from(u64::MAX) | TERMINATED).text(), b"a\tb");
    }

    #[test]
    fn flags_decide_what_is_equal() {
        let text = u128::from(u64::MAX) | TERMINATED;
        assert!(!compared(b"Key", b"kEY", text).1.is_equal());
        assert!(compared(b"Key", b"kEY", text | ANY_CASE).1.is_equal());
        assert!(!compared(b"keyword", b"key", text).1.is_equal());
        assert!(compared(b"keyword", b"key", text | PREFIX).1.is_equal());
    }
}
