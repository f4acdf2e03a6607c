//! The protocol of outside solvers, which `docs/writing-solvers.md` specifies. Each message is one line of JSON.

use anyhow::{Context, Result, bail, ensure};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::field::Layout;
use crate::search::{Halt, Objective, Problem, Reading, Search};
use crate::{Outcome, Random, descent};

/// Adding a member to one of Brink's messages does not raise the version.
const PROTOCOL: u32 = 1;
const LONGEST_NAME: usize = 100;
/// An error quotes this many characters of a bad line.
const QUOTED_CHARACTERS: usize = 80;

/// The two streams that lead to an outside solver.
pub trait Channel {
    /// Sends one line, which has no line end yet.
    fn send(&mut self, line: String);

    /// Waits for the next line. It is an error if the solver has ended, or takes too long.
    fn receive(&mut self) -> Result<Vec<u8>>;
}

/// What Brink writes.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Message<'a> {
    Hello { protocol: u32 },
    Problem(Statement<'a>),
    Fields(Vec<TypedField>),
    Readings(Vec<Measurement>),
    End(&'static str),
}

/// What the solver writes.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Request {
    Hello { protocol: u32, name: String },
    Fields,
    Values(Vec<Vec<i128>>),
    Inputs(Vec<String>),
    GiveUp,
}

#[derive(Serialize)]
struct Statement<'a> {
    seed: u32,
    budget: usize,
    attempt: u32,
    kind: String,
    goal: String,
    input: String,
    offsets: &'a [Vec<u32>; 2],
    by_length: bool,
    start: Measurement,
}

#[derive(Serialize)]
struct TypedField {
    offset: usize,
    len: usize,
    #[serde(rename = "type")]
    ty: String,
    min: i128,
    max: i128,
    value: i128,
}

#[derive(Serialize)]
struct Measurement {
    distance: Option<f64>,
    gap: Option<f64>,
    blocker: Option<usize>,
}

impl From<&Reading> for Measurement {
    fn from(reading: &Reading) -> Measurement {
        Measurement {
            distance: reading.target().map(|gap| gap.distance().as_f64()),
            gap: reading.target().map(|gap| gap.value.as_f64()),
            blocker: reading.blocker(reading.gaps.len() - 1),
        }
    }
}

fn statement<'a>(search: &Search<'a>, rng: &mut Random) -> Statement<'a> {
    let target = search.target();
    let (kind, goal) = target.goal.names(target.site);
    Statement {
        seed: rng.random(),
        budget: search.runs_left(),
        attempt: search.problem.attempt,
        kind,
        goal,
        input: hex::encode(search.problem.input),
        offsets: &target.offsets,
        by_length: target.by_length,
        start: Measurement::from(&search.start()),
    }
}

fn typed_fields(layout: &Layout<'_>) -> Vec<TypedField> {
    let fields = layout.fields.iter().zip(&layout.start);
    fields
        .map(|(field, &value)| {
            let (min, max) = field.range().into_inner();
            TypedField { offset: field.start, len: field.len, ty: field.type_name(), min, max, value }
        })
        .collect()
}

fn check_values(layout: &Layout<'_>, values: &[i128]) -> Result<()> {
    let (given, wanted) = (values.len(), layout.fields.len());
    ensure!(given == wanted, "it sent {given} values for {wanted} fields; send one for each field");
    for (index, (field, value)) in layout.fields.iter().zip(values).enumerate() {
        let (min, max) = field.range().into_inner();
        ensure!(
            field.range().contains(value),
            "it sent {value} for field {index}; keep the value from {min} to {max}"
        );
    }
    Ok(())
}

/// A solver in another program.
pub struct Outside<C> {
    channel: C,
    name: String,
}

impl<C: Channel> Outside<C> {
    /// Agrees on the protocol's version with the solver behind `channel`.
    pub fn greet(channel: C) -> Result<Outside<C>> {
        let mut solver = Outside { channel, name: String::new() };
        let Request::Hello { protocol, name } = solver.ask(&Message::Hello { protocol: PROTOCOL })? else {
            bail!(
                r#"it did not answer the greeting; write {{"hello": {{"protocol": 1, "name": "NAME"}}}} first"#
            );
        };
        ensure!(
            protocol == PROTOCOL,
            "it speaks protocol {protocol}, and this Brink speaks {PROTOCOL}; update the older of the two"
        );
        ensure!(name.len() <= LONGEST_NAME, "its name is over {LONGEST_NAME} bytes; shorten it");
        Ok(Outside { name, ..solver })
    }

    /// The name that the solver has given itself.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// As [`solve`](crate::solve). After an error the solver is out of step, and must not be used again.
    pub fn solve(
        &mut self,
        problem: &Problem<'_>,
        objective: &mut dyn Objective,
        rng: &mut Random,
    ) -> Result<Outcome> {
        let mut failure = None;
        let outcome = crate::attempt(problem, objective, |search| {
            self.search(search, rng).unwrap_or_else(|error| {
                failure = Some(error);
                Err(Halt::Spent)
            })
        });
        failure.map_or(Ok(outcome), Err)
    }

    fn ask(&mut self, message: &Message<'_>) -> Result<Request> {
        self.channel.send(serde_json::to_string(message)?);
        let line = self.channel.receive()?;
        serde_json::from_slice(&line).map_err(|error| {
            let cause = error.to_string();
            let quoted = String::from_utf8_lossy(line.trim_ascii());
            let quoted = String::from_iter(quoted.chars().take(QUOTED_CHARACTERS));
            anyhow::anyhow!(
                "it wrote `{quoted}`, which is no message of the protocol ({cause:.200}); write one message on each line, \
                 and print anything else to standard error"
            )
        })
    }

    /// Poses one problem, and serves the solver's requests until the problem ends. Every request but one for the fields
    /// costs a run, so the budget bounds the conversation.
    fn search(&mut self, search: &mut Search<'_>, rng: &mut Random) -> Result<Result<(), Halt>> {
        let (mut message, mut layout) = (Message::Problem(statement(search, rng)), None);
        let ending = loop {
            let readings = match self.ask(&message)? {
                Request::Hello { .. } => bail!("it sent `hello` during a problem; send that only once"),
                Request::GiveUp => break Ok(()),
                Request::Fields => {
                    ensure!(layout.is_none(), "it asked for the fields twice in one problem; ask only once");
                    match descent::own_fields(search, rng) {
                        Ok(fields) => {
                            message = Message::Fields(typed_fields(layout.insert(search.layout(fields))));
                            continue;
                        }
                        Err(halt) => break Err(halt),
                    }
                }
                Request::Values(batch) => {
                    let layout =
                        layout.as_ref().context("it sent `values` too early; ask for the fields first")?;
                    batch.iter().try_for_each(|values| check_values(layout, values))?;
                    search.read_all(batch.iter().map(|values| layout.render(values)))
                }
                Request::Inputs(batch) => {
                    let inputs: Result<Vec<_>, _> = batch.iter().map(hex::decode).collect();
                    search.read_all(
                        inputs.context("it sent a bad input; write each byte as two hexadecimal digits")?,
                    )
                }
            };
            match readings {
                Ok(readings) if readings.is_empty() => {
                    bail!("it sent an empty batch; send `give-up` instead")
                }
                Ok(readings) => message = Message::Readings(readings.iter().map(Measurement::from).collect()),
                Err(halt) => break Err(halt),
            }
        };
        let reason = match ending {
            Ok(()) => "given-up",
            Err(Halt::Solved(_)) => "solved",
            Err(Halt::Spent) => "spent",
        };
        self.channel.send(serde_json::to_string(&Message::End(reason))?);
        Ok(ending)
    }
}

#[cfg(test)]
mod tests;
