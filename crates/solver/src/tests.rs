//! The solvers against closures.

use brink_protocol::table::Site;
use brink_protocol::{Action, Kind, Op, Operands, Type};
use rand::SeedableRng;

use crate::field::decode;
use crate::*;

const I32: Type = Type::int(true, 32);
const I64: Type = Type::int(true, 64);
const U32: Type = Type::int(false, 32);
const F64: Type = Type::float(64);

type Computation = dyn Fn(&[u8]) -> Operands;

/// A site of a model program: what it does, what is wanted there, the bytes of each operand, and their values.
struct Step {
    site: Site,
    goal: Goal,
    offsets: [Vec<u32>; 2],
    operands: Box<Computation>,
}

fn step(
    op: Op,
    goal: Goal,
    offsets: [std::ops::Range<u32>; 2],
    operands: impl Fn(&[u8]) -> [i128; 3] + 'static,
) -> Step {
    let site = Site { kinds: op.kinds(), ..Site::bare(op) };
    let operands = Box::new(move |input: &[u8]| operands(input).map(|value| value as u128 & op.left.mask()));
    Step { site, goal, offsets: offsets.map(Vec::from_iter), operands }
}

/// A branch that compares a function of the bytes in `offsets` with a constant.
fn branch(
    action: Action,
    ty: Type,
    offsets: std::ops::Range<u32>,
    left: impl Fn(&[u8]) -> i128 + 'static,
    right: i128,
) -> Step {
    step(Op::uniform(action, ty), Goal::Taken(true), [offsets, 0..0], move |input| [left(input), right, 0])
}

/// A program that goes from step to step for as long as each has its wanted outcome.
struct Path<'a>(&'a [Step], usize);

impl Objective for Path<'_> {
    fn read(&mut self, inputs: &[Vec<u8>], readings: &mut Vec<Option<Operands>>) -> bool {
        for input in inputs {
            self.1 += 1;
            let mut on_path = true;
            for step in self.0 {
                let operands = on_path.then(|| (step.operands)(input));
                on_path =
                    operands.is_some_and(|operands| Goal::reached(&step.site, &operands) == Some(step.goal));
                readings.push(operands);
            }
        }
        true
    }
}

/// Makes the given attempt with `solver`, and gives the input if it takes every step within `budget` runs.
fn attempt_by(
    solver: &str,
    (attempt, joins_bytes): (u32, bool),
    budget: usize,
    input: &[u8],
    known_fields: &[Field],
    steps: &[Step],
) -> Option<Vec<u8>> {
    let conditions = steps.iter().map(|step| Condition {
        site: &step.site,
        goal: step.goal,
        operands: (step.operands)(input),
        offsets: step.offsets.clone(),
        by_length: step.offsets.iter().all(Vec::is_empty),
    });
    let problem = Problem {
        input,
        conditions: conditions.collect(),
        known_fields,
        switches: &[],
        joins_bytes,
        min_len: 0,
        max_len: 1 << 16,
        attempt,
        is_fresh: attempt == 0,
        budget,
    };
    let mut path = Path(steps, 0);
    let outcome = solve(named(solver).unwrap(), &problem, &mut path, &mut Random::seed_from_u64(1));
    assert!(path.1 <= budget);
    let Answer::Solved(found) = outcome.answer else { return None };
    assert!(steps.iter().all(|step| Goal::reached(&step.site, &(step.operands)(&found)) == Some(step.goal)));
    Some(found)
}

fn solved_by(
    solver: &str,
    attempt: u32,
    budget: usize,
    input: &[u8],
    known_fields: &[Field],
    steps: &[Step],
) -> Vec<u8> {
    attempt_by(solver, (attempt, true), budget, input, known_fields, steps).expect("not solved")
}

fn solved(budget: usize, input: &[u8], steps: &[Step]) -> Vec<u8> {
    solved_by("auto", 0, budget, input, &[], steps)
}

fn little(input: &[u8], at: usize, len: usize) -> i128 {
    decode(&input[at..at + len], false) as i128
}

fn big(input: &[u8], at: usize, len: usize) -> i128 {
    decode(&input[at..at + len], true) as i128
}

fn int(input: &[u8], index: usize) -> i128 {
    (little(input, 4 * index, 4) as i32).into()
}

fn ints(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn the_other_side_of_a_test_for_a_wrap_is_moved_against_its_slope() {
    let sum = |input: &[u8]| [little(input, 0, 4), little(input, 0, 4) + little(input, 4, 4), 0];
    let steps = [
        step(Op::uniform(Action::LessOrEqual, U32), Goal::Taken(true), [0..4, 0..8], sum),
        step(Op::uniform(Action::Add, U32), Goal::Fire(Kind::UnsignedOverflow), [0..4, 0..0], |input| {
            [little(input, 0, 4), 7, 0]
        }),
    ];
    solved(400, &ints(&[5, 242]), &steps);
}

#[test]
fn a_compared_value_is_copied_in_one_run() {
    let steps = [branch(Action::Equal, U32, 1..5, |input| big(input, 1, 4), 0xcafe_f00d)];
    assert_eq!(solved_by("magic", 0, 1, b"-abcd-", &[], &steps), b"-\xca\xfe\xf0\x0d-");
}

#[test]
fn fields_of_any_width_sign_and_order_are_found_from_zeros() {
    for len in [1, 2, 3, 4, 8] {
        for (big_endian, signed) in [(false, false), (false, true), (true, false), (true, true)] {
            let read = move |input: &[u8]| {
                let raw = decode(&input[2..2 + len], big_endian) as i128;
                if signed { raw << (128 - 8 * len) >> (128 - 8 * len) } else { raw }
            };
            let wanted = if signed { -(0x53 << (8 * len - 8)) - 7 } else { (0xd3 << (8 * len - 8)) + 7 };
            let steps = [branch(
                Action::Equal,
                Type::int(true, 128),
                2..2 + len as u32,
                move |input| 3 * read(input) + 1,
                3 * wanted + 1,
            )];
            assert_eq!(read(&solved_by("gd", 0, len + 4, &[0; 12], &[], &steps)), wanted);
        }
    }
}

#[test]
fn a_zero_that_needs_two_fields_at_once_is_hit() {
    let bound = step(Op::uniform(Action::Less, I64), Goal::Taken(false), [4..8, 0..0], |input| {
        [int(input, 1), 500, 0]
    });
    let divisor = |input: &[u8]| [1, 1009 * int(input, 0) + 997 * int(input, 1) - 123_456_789, 0];
    solved(
        150,
        &ints(&[1, 500]),
        &[bound, step(Op::uniform(Action::Div, I64), Goal::Fire(Kind::DivideByZero), [0..0, 0..8], divisor)],
    );
}

#[test]
fn earlier_equalities_are_kept() {
    solved(
        200,
        &ints(&[5, 10, 2]),
        &[
            branch(Action::Equal, I64, 0..8, |input| 2 * int(input, 0) + 3 * int(input, 1), 40),
            branch(Action::Equal, I64, 4..12, |input| int(input, 1) - 5 * int(input, 2), 0),
            branch(Action::Less, I64, 8..12, |input| int(input, 2), -70_000),
        ],
    );
}

#[test]
fn a_corner_of_a_shared_bound_is_reached() {
    let sum =
        branch(Action::LessOrEqual, I64, 0..8, |input| int(input, 0).abs() + int(input, 1).abs(), 92_700);
    let product =
        step(Op::uniform(Action::Mul, I32), Goal::Fire(Kind::SignedOverflow), [0..4, 4..8], |input| {
            [int(input, 0), int(input, 1), 0]
        });
    solved(300, &ints(&[3, 4]), &[sum, product]);
}

#[test]
fn a_product_of_zeros_is_moved() {
    let product =
        step(Op::uniform(Action::Mul, U32), Goal::Fire(Kind::UnsignedOverflow), [0..4, 4..8], |input| {
            [little(input, 0, 4), little(input, 4, 4), 0]
        });
    solved(100, &[0; 8], &[product]);
}

#[test]
fn distances_stay_exact_beyond_a_doubles_precision() {
    let limit = (1 << 62) + 12_345;
    let steps = [
        branch(Action::LessOrEqual, Type::int(false, 64), 0..8, |input| little(input, 0, 8) / 7, limit / 7),
        branch(
            Action::LessOrEqual,
            Type::int(false, 64),
            8..16,
            |input| little(input, 8, 8),
            (1 << 63) - limit,
        ),
        step(Op::uniform(Action::Add, I64), Goal::Fire(Kind::SignedOverflow), [0..8, 8..16], |input| {
            [little(input, 0, 8), little(input, 8, 8), 0]
        }),
    ];
    solved(120, &[[1, 0, 0, 0, 0, 0, 0, 0]; 2].concat(), &steps);
}

#[test]
fn a_checksum_is_mended_after_each_step() {
    let checksum = |input: &[u8]| {
        input[..4]
            .iter()
            .fold(7u32, |sum, &byte| sum.rotate_left(7) ^ u32::from(byte).wrapping_mul(0x9e37_79b1))
    };
    let mut input = ints(&[20, 0]);
    let sum = checksum(&input);
    input[4..].copy_from_slice(&sum.to_le_bytes());
    let intact = step(Op::uniform(Action::Equal, U32), Goal::Taken(true), [0..4, 4..8], move |input| {
        [checksum(input).into(), little(input, 4, 4), 0]
    });
    solved_by(
        "auto",
        1,
        600,
        &input,
        &[],
        &[intact, branch(Action::Equal, I64, 0..4, |input| int(input, 0) * 5, 5_000_005)],
    );
}

#[test]
fn a_wrapping_product_is_matched_bit_by_bit() {
    let steps = [branch(Action::Equal, U32, 0..4, |input| little(input, 0, 4) * 2_654_435_761, 0x1234_5678)];
    solved_by("auto", 1, 100, &[0; 4], &[], &steps);
}

#[test]
fn text_is_rewritten_at_any_length() {
    let number = |input: &[u8]| str::from_utf8(&input[2..input.len() - 1]).unwrap_or("").parse().unwrap_or(0);
    assert_eq!(solved(10, b"n=7;", &[branch(Action::Equal, I64, 2..3, number, -1_234_567)]), b"n=-1234567;");
}

#[test]
fn the_input_grows_until_a_read_succeeds() {
    let steps = [branch(Action::Equal, I64, 0..0, |input| (input.len() >= 900).into(), 1)];
    assert!(solved(10, b"x", &steps).len() < 4 * 900);
}

#[test]
fn a_root_among_all_doubles_is_found() {
    let divisor = |input: &[u8]| {
        let x = f64::from_bits(little(input, 0, 8) as u64);
        let divisor = x * x * x - 7.0 * x - 503.765625;
        [1.0, divisor, 1.0 / divisor].map(|value| value.to_bits().into())
    };
    let steps =
        [step(Op::uniform(Action::Div, F64), Goal::Fire(Kind::FloatDivideByZero), [0..0, 0..8], divisor)];
    let field = Field { start: 0, len: 8, form: Form::Float { big_endian: false } };
    solved_by("gd", 0, 100, &3f64.to_le_bytes(), &[field], &steps);
}

#[test]
fn a_root_is_made_exact_by_a_field_that_does_not_feed_it() {
    let divisor = |input: &[u8]| {
        let x = f64::from_bits(little(input, 0, 8) as u64);
        // No double has the square 2.
        let divisor = x * x - if input[8] % 4 == 3 { 2.25 } else { 2.0 };
        [1.0, divisor, 1.0 / divisor].map(|value| value.to_bits().into())
    };
    let steps =
        [step(Op::uniform(Action::Div, F64), Goal::Fire(Kind::FloatDivideByZero), [0..0, 0..8], divisor)];
    let fields = [
        Field { start: 0, len: 8, form: Form::Float { big_endian: false } },
        Field { start: 8, len: 1, form: Form::Int { big_endian: false, signed: false } },
    ];
    let found = solved_by("gd", 0, 200, &[&3f64.to_le_bytes()[..], &[0]].concat(), &fields, &steps);
    assert_eq!((f64::from_bits(little(&found, 0, 8) as u64).abs(), found[8] % 4), (1.5, 3));
}

#[test]
fn the_descents_and_annealing_hit_a_value_that_chance_does_not() {
    let steps = [branch(Action::Equal, I64, 0..4, |input| 3 * little(input, 0, 4) + 1, 3 * 0x1234_5678 + 1)];
    let solves =
        |solver: &&&dyn Solver| attempt_by(solver.name(), (0, true), 2000, &[0; 4], &[], &steps).is_some();
    let able = Vec::from_iter(SOLVERS.iter().filter(solves).map(|solver| solver.name()));
    assert_eq!(able, ["auto", "gd", "angora", "anneal"]);
}

#[test]
fn errbits_lead_the_float_mutators_into_a_narrow_range() {
    let offset = |input: &[u8]| {
        let x = f64::from_bits(little(input, 0, 8) as u64);
        [(x / 1e40 - 1.0).abs(), 1e-3, 0.0].map(|value| value.to_bits().into())
    };
    let steps = [step(Op::uniform(Action::Less, F64), Goal::Taken(true), [0..8, 0..0], offset)];
    let solves =
        |solver| attempt_by(solver, (0, true), 30_000, &1.7e40f64.to_le_bytes(), &[], &steps).is_some();
    assert_eq!(["numfuzz", "random"].map(solves), [true, false]);
}

#[test]
fn without_typed_fields_text_keeps_its_length() {
    let number = |input: &[u8]| str::from_utf8(input).unwrap_or("").parse().unwrap_or(0);
    let steps = [branch(Action::Equal, I64, 0..1, number, 1234)];
    let solution = |joins_bytes| attempt_by("auto", (0, joins_bytes), 500, b"7", &[], &steps);
    assert_eq!([true, false].map(solution), [Some(b"1234".into()), None]);
}

#[test]
fn every_solver_ends_on_a_predicate_without_bytes_or_slope() {
    for (solver, offsets) in SOLVERS.iter().flat_map(|solver| [(solver, 0..0), (solver, 0..8)]) {
        let steps = [branch(Action::Equal, I64, offsets, |_| 0, 1)];
        assert_eq!(attempt_by(solver.name(), (1, true), 50, &[0; 8], &[], &steps), None, "{}", solver.name());
    }
}
