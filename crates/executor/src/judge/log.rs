//! Reading what UBSan and ASan have printed in a run of the judge.

use brink_protocol::{Action, Class, Kind, Op, Operands, Type};

/// The judge writes these before the stack of an allocation, and in the place of the stacks that it leaves out.
const BLOCK: &str = "brink: a block\n";
const FURTHER_BLOCKS: &str = "brink: further blocks\n";

/// A place in an executable or a library.
#[derive(Debug, PartialEq)]
pub(super) struct Frame<'a> {
    pub(super) image: &'a str,
    pub(super) offset: u64,
}

/// ASan's report of an access past the end of a block.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Overflow<'a> {
    /// The bytes of the block.
    pub(super) size: u64,
    /// How far past its end the access reaches.
    pub(super) beyond: u64,
    pub(super) access: Vec<Frame<'a>>,
    pub(super) allocation: Vec<Frame<'a>>,
}

/// UBSan's report of one error.
#[derive(Debug, PartialEq)]
pub(super) struct Error<'a> {
    /// It ends in the file's path as the compiler spelled it. The program's own output may come before that.
    pub(super) file: &'a str,
    pub(super) line: u32,
    pub(super) column: u32,
    pub(super) op: Op,
    pub(super) operands: Operands,
}

#[derive(Debug, Default)]
pub(super) struct Log<'a> {
    pub(super) errors: Vec<Error<'a>>,
    /// The overflow that has ended the run.
    pub(super) overflow: Option<Overflow<'a>>,
    /// The stack of each allocation that has followed an error, unless the judge has left some out.
    pub(super) allocations: Option<Vec<Vec<Frame<'a>>>>,
    /// ASan has reported any error.
    pub(super) has_memory_error: bool,
}

/// The type of integer that `message` names last in quotes. UBSan gives a typedef's own type after its name.
fn type_in(message: &str) -> Option<Type> {
    let name = message.rsplit('\'').nth(1)?;
    let bits = if name.contains("long long") || name.contains("int64") { 64 } else { 32 };
    Some(Type::int(!name.contains("unsigned"), bits))
}

/// The operation and the operands that UBSan's `message` tells of.
fn operation(message: &str) -> Option<(Op, Operands)> {
    let numbers = Vec::from_iter(
        message.split([' ', ',']).filter_map(|word| word.parse::<i128>().ok()).map(|it| it as u128),
    );
    let sized = |signed, bits: &str| {
        Some(Type::int(signed, bits.parse().ok().filter(|bits| (1..=128).contains(bits))?))
    };
    let shift = |left| Op { right: Type::int(true, 32), ..Op::uniform(Action::Shl, left) };
    let (op, operands) = match (message.split(' ').collect::<Vec<_>>().as_slice(), &numbers[..]) {
        (&[sign, "integer", "overflow:", _, symbol, ..], &[left, right, ..]) => {
            let action = [("+", Action::Add), ("-", Action::Sub), ("*", Action::Mul)]
                .into_iter()
                .find(|it| it.0 == symbol)?
                .1;
            (Op::uniform(action, Type::int(sign == "signed", type_in(message)?.bits)), [left, right])
        }
        (["negation", ..], &[value, ..]) => (Op::uniform(Action::Sub, type_in(message)?), [0, value]),
        (["division", "by", "zero"], _) => (Op::uniform(Action::Div, Type::int(true, 32)), [0, 0]),
        (["division", "of", ..], &[left, right, ..]) => {
            (Op::uniform(Action::Div, type_in(message)?), [left, right])
        }
        ([value, "is", "outside", ..], _) => {
            let (value, left) = (value.parse::<f64>().ok()?, Type::float(64));
            let op = Op { action: Action::Convert, left, right: left, result: type_in(message)? };
            // UBSan rounds to six digits, which may bring a value back into the range.
            let mut values = [value, value * 1.00001].map(|it| u128::from(it.to_bits())).into_iter();
            (op, [values.find(|&bits| op.fired(&[bits, 0, 0]).is_some())?, 0])
        }
        (["left", "shift", "of", _, "by", ..], &[left, right, ..]) => {
            (shift(type_in(message)?), [left, right])
        }
        (["shift", "exponent", ..], &[amount, ..]) => {
            (shift(type_in(message).unwrap_or(Type::int(true, 32))), [1, amount])
        }
        (["implicit", "conversion", ..], &[value, ..]) => {
            let mut types = message
                .split("-bit, ")
                .collect::<Vec<_>>()
                .windows(2)
                .map(|pair| sized(pair[1].starts_with("signed"), pair[0].rsplit('(').next()?))
                .collect::<Vec<_>>();
            let (result, left) = (types.pop()??, types.pop()??);
            (Op { action: Action::Convert, left, right: left, result }, [value, 0])
        }
        _ => return None,
    };
    Some((op, [operands[0] & op.left.mask(), operands[1] & op.right.mask(), 0]))
}

impl<'a> Error<'a> {
    fn parse(line: &'a str) -> Option<Error<'a>> {
        let (place, message) = line.split_once(": runtime error: ")?;
        let (mut parts, (op, operands)) = (place.rsplitn(3, ':'), operation(message)?);
        let [column, line] = [(); 2].map(|()| parts.next()?.parse().ok());
        Some(Error { file: parts.next()?, line: line?, column: column?, op, operands })
    }

    /// Its kind, under `op`.
    pub(super) fn kind_under(&self, op: Op) -> Option<Kind> {
        if op.left.is_float() || self.op.left.is_float() {
            return (op.left.is_float() && self.op.left.is_float()).then_some(Kind::FloatCast);
        }
        let is_shift = |action| matches!(action, Action::Shl | Action::Shr);
        let is_alike = op.action == self.op.action
            || is_shift(op.action) && is_shift(self.op.action)
            || (op.action, self.op.action) == (Action::Rem, Action::Div);
        let is_same_sign = op.result.class == Class::Either
            || op.action == Action::Convert
            || is_shift(op.action)
            || op.left == self.op.left;
        op.fired(&self.operands).filter(|_| is_alike && is_same_sign)
    }
}

/// The frames of the first stack in `text`.
fn frames<'a>(text: &'a str) -> Vec<Frame<'a>> {
    let frame = |line: &'a str| {
        let (image, offset) = line.split_once("  (")?.1.rsplit_once("+0x")?;
        Some(Frame { image, offset: u64::from_str_radix(offset.split(')').next()?, 16).ok()? })
    };
    text.lines().map(frame).skip_while(Option::is_none).map_while(|frame| frame).collect()
}

impl<'a> Overflow<'a> {
    fn parse(report: &'a str) -> Option<Overflow<'a>> {
        let ((access, rest), number) = (report.split_once(" is located ")?, |text: &str| {
            text.split([' ', '-']).next()?.parse::<u64>().ok()
        });
        let (distance, block) = rest.split_once(" bytes after ")?;
        // ASan names the first byte that lies outside the block.
        let beyond = number(distance)? + 1;
        Some(Overflow { size: number(block)?, beyond, access: frames(access), allocation: frames(block) })
    }
}

impl<'a> Log<'a> {
    pub(super) fn parse(text: &'a str) -> Log<'a> {
        let report =
            text.split_once("ERROR: AddressSanitizer: heap-buffer-overflow").map(|(_, report)| report);
        Log {
            errors: text.lines().filter_map(Error::parse).collect(),
            overflow: report.and_then(Overflow::parse),
            allocations: (!text.contains(FURTHER_BLOCKS) && !text.contains("failed to allocate"))
                .then(|| text.split(BLOCK).skip(1).map(frames).collect()),
            has_memory_error: text.contains("ERROR: AddressSanitizer")
                || text.contains("hard rss limit exhausted"),
        }
    }
}

#[test]
fn the_sanitizers_reports_give_operands_and_the_block() {
    let log = Log::parse(
        "reading...a b.c:4:9: runtime error: unsigned integer overflow: 268435456 * 16 cannot be represented in type 'size_t' (aka 'unsigned int')
a.c:5:2: runtime error: implicit conversion from type 'int64_t' (aka 'long long') of value -4294967295 (64-bit, signed) to type 'long' changed the value to 1 (32-bit, signed)
a.c:6:2: runtime error: shift exponent 40 is too large for 32-bit type 'unsigned long'
a.c:7:2: runtime error: negation of -2147483648 cannot be represented in type 'long'; cast to an unsigned type to negate this value to itself
a.c:8:2: runtime error: something else
==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0xf5a00791
    #0 0x5655a1b2  (/tmp/a (b)/judge+0x11b2) (BuildId: 00)
0xf5a00791 is located 3 bytes after 16-byte region [0xf5a00780,0xf5a00790)
    #0 0x5655a000  (/tmp/judge+0xf0)",
    );
    let kinds = Vec::from_iter(log.errors.iter().map(|it| (it.line, it.kind_under(it.op))));
    let expected = [Kind::UnsignedOverflow, Kind::Truncation, Kind::ShiftAmount, Kind::SignedOverflow];
    assert_eq!(kinds, Vec::from_iter((4..).zip(expected.map(Some))));
    assert_eq!(log.errors[0].operands, [268435456, 16, 0]);
    let (access, allocation) = (
        vec![Frame { image: "/tmp/a (b)/judge", offset: 0x11b2 }],
        vec![Frame { image: "/tmp/judge", offset: 0xf0 }],
    );
    assert_eq!(log.overflow, Some(Overflow { size: 16, beyond: 4, access, allocation }));
}
