//! The protocol against scripted solvers.

use brink_protocol::table::Site;
use brink_protocol::{Action, Op, Operands, Type};
use rand::SeedableRng;
use serde_json::{Value, json};

use super::*;
use crate::{Answer, Condition, Goal};

const HELLO: &str = r#"{"hello": {"protocol": 1, "name": "scripted"}}"#;

/// A solver that writes fixed lines, and notes what it is told.
struct Script<'a> {
    lines: std::slice::Iter<'a, &'a str>,
    heard: &'a mut Vec<Value>,
}

impl Channel for Script<'_> {
    fn send(&mut self, line: String) {
        self.heard.push(serde_json::from_str(&line).unwrap());
    }

    fn receive(&mut self) -> Result<Vec<u8>> {
        self.lines.next().map(|line| line.as_bytes().to_vec()).context("it ended")
    }
}

/// A program that compares its first two bytes, as a big-endian number, with 1000.
struct Program;

impl Objective for Program {
    fn read(&mut self, inputs: &[Vec<u8>], readings: &mut Vec<Option<Operands>>) -> bool {
        let number = |input: &Vec<u8>| Some(u16::from_be_bytes(*input.first_chunk()?));
        readings.extend(inputs.iter().map(|input| Some([number(input)?.into(), 1000, 0])));
        true
    }
}

/// The answer of a solver that writes `lines` and has 8 runs, and the messages that it gets.
fn converse(lines: &[&str]) -> (Result<Answer>, Vec<Value>) {
    let site = Site::bare(Op::uniform(Action::Equal, Type::int(false, 16)));
    let (offsets, operands) = ([vec![0, 1], vec![]], [7, 1000, 0]);
    let problem = Problem {
        input: &[0, 7, 0xab],
        conditions: vec![Condition {
            site: &site,
            goal: Goal::Taken(true),
            operands,
            offsets,
            by_length: false,
        }],
        known_fields: &[],
        switches: &[],
        joins_bytes: true,
        min_len: 0,
        max_len: 16,
        attempt: 0,
        is_fresh: true,
        budget: 8,
    };
    let mut heard = Vec::new();
    let outcome = Outside::greet(Script { lines: lines.iter(), heard: &mut heard })
        .and_then(|mut solver| solver.solve(&problem, &mut Program, &mut Random::seed_from_u64(1)));
    (outcome.map(|outcome| outcome.answer), heard)
}

#[test]
fn a_solver_moves_fields_or_whole_inputs_in_batches() {
    let (answer, heard) = converse(&[
        HELLO,
        r#"{"inputs": ["03E9", ""]}"#,
        "\"fields\"\r\n",
        r#"{"values": [[999], [1000], [1001]]}"#,
    ]);
    assert!(matches!(answer, Ok(Answer::Solved(input)) if input == [3, 0xe8, 0xab]));
    let problem = &heard[1]["problem"];
    assert_eq!(
        [&problem["input"], &problem["offsets"], &problem["budget"], &problem["start"]["gap"]],
        [&json!("0007ab"), &json!([[0, 1], []]), &json!(8), &json!(-993.0)]
    );
    let expected = [
        json!({ "readings": [
            { "distance": 1.0, "gap": 1.0, "blocker": null }, { "distance": null, "gap": null, "blocker": null },
        ] }),
        json!({ "fields": [{ "offset": 0, "len": 2, "type": "u16be", "min": 0, "max": 65535, "value": 7 }] }),
        json!({ "end": "solved" }),
    ];
    assert_eq!(heard[2..], expected);
}

#[test]
fn a_problem_ends_when_the_solver_gives_up_or_its_budget_is_spent() {
    let too_late = json!({ "inputs": ([vec!["0000"; 8], vec!["03e8"]].concat()) }).to_string();
    for (line, reason) in [("\"give-up\"", "given-up"), (&too_late, "spent")] {
        let (answer, heard) = converse(&[HELLO, line]);
        assert!(matches!(answer, Ok(Answer::Failed)));
        assert_eq!(heard[2..], [json!({ "end": reason })]);
    }
}

#[test]
fn each_breach_of_the_protocol_is_named() {
    let fields = "\"fields\"";
    let cases: [(&[&str], &str); 12] = [
        (&[fields], "did not answer the greeting"),
        (&[r#"{"hello": {"protocol": 2, "name": ""}}"#], "speaks protocol 2"),
        (&[HELLO], "it ended"),
        (&[HELLO, HELLO], "only once"),
        (&[HELLO, "loss = 3\n"], "it wrote `loss = 3`"),
        (&[HELLO, r#"{"values": [[1]]}"#], "ask for the fields first"),
        (&[HELLO, fields, fields], "twice"),
        (&[HELLO, fields, r#"{"values": [[1, 2]]}"#], "2 values for 1 fields"),
        (&[HELLO, fields, r#"{"values": [[65536]]}"#], "from 0 to 65535"),
        (&[HELLO, fields, r#"{"values": [[1.5]]}"#], "no message of the protocol"),
        (&[HELLO, r#"{"inputs": ["abc"]}"#], "two hexadecimal digits"),
        (&[HELLO, r#"{"inputs": []}"#], "empty batch"),
    ];
    for (lines, said) in cases {
        let error = format!("{:#}", converse(lines).0.unwrap_err());
        assert!(error.contains(said), "{lines:?}: {error}");
    }
}
