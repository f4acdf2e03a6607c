//! Growth as a whole, on programs that are closures.

use anyhow::Result;
use brink_campaign::{Obstacle, Recipe};
use brink_protocol::Kind;

use super::*;
use brink_campaign::recipe::Piece;

const KEY: Key = Key { site: 1, kind: Kind::SignedOverflow };
const LIMIT: i128 = 1 << 21;

/// A program with one guard. It gives the turns of its loop, and the guard's value unless it refuses the input.
type Program = fn(&[u8]) -> (usize, Option<i128>);

struct Fake {
    program: Program,
    /// The program compares the input's length with this, and refuses a longer one.
    longest: Option<i128>,
    memory: u64,
    witness: Option<Recipe>,
}

impl Bench for Fake {
    fn gauge(&mut self, plan: &Plan, with_comparisons: bool) -> Result<Reading> {
        let bytes = plan.recipe.bytes();
        let excess = self.longest.map(|longest| bytes.len() as i128 - longest);
        let (turns, value) = (self.program)(&bytes);
        let value = value.filter(|_| excess <= Some(0));
        if value >= Some(LIMIT) {
            self.witness.get_or_insert(plan.recipe.clone());
        }
        let edges = [(0, (turns % 255) as u8 + 1), (1, value.is_some().into())];
        Ok(Reading {
            levels: Vec::from_iter(value.map(|height| Level {
                key: KEY,
                height,
                limit: LIMIT,
                is_lone: true,
            })),
            comparisons: Vec::from_iter(excess.filter(|&it| with_comparisons && it < 0).map(|it| (2, it))),
            edges: edges.into_iter().filter(|it| it.1 > 0).collect(),
            work: bytes.len() as u64,
            fuel: turns as u64,
            ..Reading::default()
        })
    }

    fn run_large(&mut self, plan: &Plan, terms: Large) -> Result<Reading> {
        match terms.memory > self.memory {
            true => Ok(Reading { outcome: Outcome::NoMemory, ..Reading::default() }),
            false => self.gauge(plan, false),
        }
    }

    fn is_open(&self, _: Key) -> bool {
        self.witness.is_none()
    }

    fn needs_a_use(&self, _: Key) -> bool {
        false
    }

    fn sizes_memory(&mut self, _: &Plan, _: Key) -> Result<bool> {
        Ok(true)
    }
}

fn fake(program: Program) -> Fake {
    Fake { program, longest: None, memory: u64::MAX, witness: None }
}

fn explored(fake: &mut Fake, seed: &[u8], largest: u64) -> Prospects {
    let (mut explorer, mut prospects) = (Explorer::default(), Prospects::default().resumed(largest));
    let plan = Plan { head: [].into(), parent: 0, recipe: Recipe::fixed(seed) };
    explorer.add(fake, &mut prospects, plan, true).unwrap();
    while explorer.is_busy() {
        explorer.explore(fake, &mut prospects).unwrap();
    }
    prospects
}

fn climb(fake: &mut Fake, prospects: &mut Prospects) {
    while let Some(climb) = prospects.next_climb(|key| fake.is_open(key), |_| u64::MAX) {
        prospects.climb(fake, climb).unwrap();
    }
}

fn witness(seed: &[u8], program: Program) -> Recipe {
    let mut fake = fake(program);
    let mut prospects = explored(&mut fake, seed, 1 << 23);
    climb(&mut fake, &mut prospects);
    fake.witness.expect("the guard has not fired")
}

fn count_of(bytes: &[u8], wanted: u8) -> usize {
    bytes.iter().filter(|&&byte| byte == wanted).count()
}

fn escapes(bytes: &[u8]) -> (usize, Option<i128>) {
    let inner = bytes.strip_prefix(b"<").and_then(|rest| rest.strip_suffix(b">"));
    (bytes.len(), inner.map(|inner| (inner.len() + 2 * count_of(inner, b'%')) as i128))
}

#[test]
fn the_byte_that_needs_most_room_is_repeated_just_often_enough() {
    assert_eq!(witness(b"<a>", escapes).to_string(), r#""<" + "%" × 699,051 + ">""#);
}

#[test]
fn a_buffer_that_doubles_is_grown_to_the_edge_of_its_last_step() {
    let size =
        witness(b"word", |bytes| (bytes.len(), Some(2 * (bytes.len() * 7 / 5).next_power_of_two() as i128)))
            .size();
    let least = LIMIT as u64 / 4 * 5 / 7;
    assert!((least..least * 11 / 10).contains(&size), "{size}");
}

#[test]
fn a_buffer_that_doubles_and_adds_is_grown_past_the_step_that_falls_just_short() {
    let program: Program = |bytes| {
        let mut rooms = std::iter::successors(Some(0), |room| Some(2 * room + 256));
        (bytes.len(), rooms.find(|&room| room > bytes.len() as i128))
    };
    let least = LIMIT as u64 - 256;
    assert!((least..least * 11 / 10).contains(&witness(b"word", program).size()));
}

#[test]
fn brackets_grow_together() {
    let nesting = |bytes: &[u8]| {
        let depth = bytes.iter().take_while(|&&byte| byte == b'(').count();
        (depth, (bytes[depth..] == [&b"x"[..], &vec![b')'; depth]].concat()).then_some(8 * depth as i128))
    };
    assert_eq!(witness(b"(x)", nesting).to_string(), r#""(" × 262,144 + "x" + ")" × 262,144"#);
}

#[test]
fn a_count_and_the_length_around_it_stay_right() {
    let container = |bytes: &[u8]| {
        let number = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let count =
            number(8).filter(|count| number(4) == Some(bytes.len() - 8) && bytes.len() == 12 + 3 * count);
        (count.unwrap_or(0), count.map(|count| 16 * count as i128))
    };
    let recipe = witness(b"RIFF\x0d\0\0\0\x03\0\0\0abcdefghi", container);
    assert_eq!(recipe.size(), 12 + 3 * 131_072, "{recipe}");
}

#[test]
fn a_record_gets_its_largest_value() {
    let sum = |bytes: &[u8]| {
        let numbers = str::from_utf8(bytes)
            .unwrap_or("")
            .lines()
            .map(|line| line.parse().ok().filter(|&it: &i128| it < 100));
        (count_of(bytes, b'\n'), numbers.sum())
    };
    assert!(witness(b"1\n2\n", sum).to_string().contains(r#""99\n" ×"#));
}

#[test]
fn a_square_is_reached_with_two_numbers_that_each_have_too_few_bits() {
    let area = |bytes: &[u8]| {
        let [width, height] = [2, 4]
            .map(|at| bytes.get(at..at + 2).map_or(0, |it| i128::from(it[0]) + 256 * i128::from(it[1])));
        (height as usize, (bytes.len() == 6 && width == height).then_some(width * height))
    };
    assert_eq!(witness(b"IM\x02\0\x02\0", area).size(), 6);
}

#[test]
fn a_sum_that_must_not_pass_its_limit_is_made_to_meet_it_exactly() {
    // The program refuses a sum that is too large, and then adds one for a terminator.
    let terminated = |bytes: &[u8]| {
        let sum = (6 * bytes.len() - 5 * count_of(bytes, b'=')) as i128;
        (bytes.len(), (sum < LIMIT).then_some(sum + 1))
    };
    let mut fake = fake(terminated);
    let mut prospects = explored(&mut fake, b"a=b=c=d", 1 << 23);
    climb(&mut fake, &mut prospects);
    assert_eq!((prospects.tally.tested, prospects.tally.confirmed), (1, 1));
    assert_eq!(count_of(&fake.witness.unwrap().bytes(), b'='), 1);
}

#[test]
fn a_long_repeat_does_not_step_over_the_one_length_that_a_limit_lets_through() {
    let mut fake = Fake {
        longest: Some(LIMIT / 100 + 1),
        ..fake(|bytes| (bytes.len(), Some(100 * bytes.len() as i128)))
    };
    let recipe = Recipe { pieces: vec![Piece::Repeat("hello world\n".into())], count: 1 };
    let mut prospects = Prospects::default().resumed(1 << 23);
    prospects.assess(&mut fake, &Plan { head: [].into(), parent: 0, recipe }).unwrap();
    climb(&mut fake, &mut prospects);
    assert_eq!(fake.witness.unwrap().to_string(), r#""hello world\n" × 1,747 + "hello wo""#);
}

#[test]
fn a_recipe_that_the_program_cuts_short_gives_way_to_one_of_another_manner() {
    // Only a long word is held in one piece. The rest is read in blocks, of which a small run has just one.
    let mut fake = fake(|bytes| {
        let word = bytes.split(|&byte| byte == b' ').map(<[u8]>::len).max().unwrap_or(0);
        (bytes.len(), Some((bytes.len() + count_of(bytes, b' ')).min(LIMIT as usize / 2).max(word) as i128))
    });
    let mut prospects = Prospects::default().resumed(1 << 23);
    for repeat in ["a ", "a"] {
        let recipe = Recipe { pieces: vec![Piece::Repeat(repeat.into())], count: 1 };
        prospects.assess(&mut fake, &Plan { head: [].into(), parent: 0, recipe }).unwrap();
    }
    climb(&mut fake, &mut prospects);
    assert_eq!(fake.witness.unwrap().to_string(), r#""a" × 2,097,152"#);
}

#[test]
fn a_limit_in_the_program_is_foreseen_and_ends_the_growth() {
    let mut fake = Fake { longest: Some(600_000), ..fake(escapes) };
    let mut prospects = explored(&mut fake, b"<%>", 1 << 23);
    // The first step follows the guard's result, and the second makes the small runs.
    for _ in 0..2 {
        let step = prospects.next_climb(|_| true, |_| u64::MAX).unwrap();
        prospects.climb(&mut fake, step).unwrap();
    }
    assert_eq!(prospects.predictions()[0].1.obstacle, Obstacle::Comparison);
    climb(&mut fake, &mut prospects);
    assert!(fake.witness.is_none() && prospects.predictions().is_empty() && prospects.tally.confirmed == 0);
}

#[test]
fn what_is_too_large_or_lacks_memory_is_listed_and_resumes() {
    let mut fake = Fake { memory: 500_000, ..fake(escapes) };
    let mut prospects = explored(&mut fake, b"<%>", 100_000);
    for (largest, obstacle) in [(100_000, Obstacle::Largest), (1 << 20, Obstacle::Memory)] {
        prospects = prospects.resumed(largest);
        climb(&mut fake, &mut prospects);
        let [(_, prediction)] = &prospects.predictions()[..] else { panic!("there is one guard") };
        assert_eq!((prediction.size, prediction.obstacle, &fake.witness), (699_053, obstacle, &None));
    }
    (fake.memory, prospects) = (u64::MAX, prospects.resumed(1 << 20));
    climb(&mut fake, &mut prospects);
    assert_eq!((prospects.tally.tested, prospects.tally.confirmed), (1, 1));
}
