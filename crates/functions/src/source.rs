//! The C of a harness, and of a finding's reproducer.
//!
//! Neither includes a header of the library's. The function is declared under another name, so that no
//! standard header can contradict it.

use brink_campaign::{Finding, numbers_of};
use brink_protocol::float::Float;
use brink_protocol::prototype::{Parameter, Shape, Takes};
use brink_protocol::symbols::OUTCOME_PREFIX;
use brink_protocol::{Kind, Type};

use crate::Plan;
use crate::c::{COEFFICIENTS, c_type, declaration, literal};
use crate::call::{Call, Callback, Slot};
use crate::results::Results;

/// Given `-describe=MS`, a harness that is run by hand prints what the function returns, or gives up after that long.
pub(crate) const DESCRIBE_FLAG: &str = "describe=";
/// What it prints before that.
pub(crate) const RETURNED: &str = "returned ";

/// Room for results beyond those that are known of, should another file's code write more.
const SPARE_RESULTS: u32 = 16;

/// The elements that an array of unknown length has room for: a square of the greatest count, twice over.
const OPEN_ELEMENTS: u32 = 128;

/// The ignore list that leaves the harness's own code without guards.
pub(crate) const EXEMPTIONS: &str = "fun:LLVMFuzzer*\nfun:harness_*\n";

/// The definition of the callback at `index`. `check` is a statement on its `value`.
fn callback(index: usize, Callback { result, parameters, .. }: &Callback, check: &str) -> String {
    let declared =
        parameters.iter().enumerate().map(|(at, ty)| format!("{} p{at}", ty.map_or("void *", c_type)));
    let terms = (0..parameters.len()).filter(|&at| parameters[at].is_some()).map(|at| format!(" + p{at}"));
    format!(
        "static double c{index}[{COEFFICIENTS}];
static {} harness_callback{index}({}) {{
  double t = 0.0{}, value = c{index}[0] + t * (c{index}[1] + t * c{index}[2]);
{check}  return value;
}}
",
        c_type(*result),
        Vec::from_iter(declared).join(", "),
        String::from_iter(terms)
    )
}

/// The types `t0`, `t1` and so on of the parameters, the function as `tested`, the set-up functions as `setup0` and so
/// on, and the callbacks. `check` gives the statement with which one of those checks its value.
fn declarations(call: &Call, setup: &[String], check: impl Fn(&Callback) -> String) -> String {
    let (mut code, mut types) = (String::new(), Vec::new());
    for (index, parameter) in call.signature.parameters.iter().enumerate() {
        let (Takes::Value(shape) | Takes::Pointer { element: shape, .. }) = &parameter.takes;
        code += &format!("typedef {}; // {}\n", declaration(shape, &format!("t{index}")), parameter.name);
        types.push(format!("t{index}{}", if matches!(parameter.takes, Takes::Value(_)) { "" } else { " *" }));
    }
    code += &format!(
        "typedef {};\n",
        call.signature.result.as_ref().map_or("void returned".into(), |it| declaration(it, "returned"))
    );
    code += &format!("returned tested({}) __asm__(\"{}\");\n", types.join(", "), call.symbol);
    for (index, name) in setup.iter().enumerate() {
        code += &format!("void setup{index}(void) __asm__(\"{}\");\n", name.escape_default());
    }
    call.callbacks.iter().enumerate().fold(code, |code, (index, it)| code + &callback(index, it, &check(it)))
}

fn setup_calls(setup: &[String]) -> String {
    (0..setup.len()).map(|index| format!("  setup{index}();\n")).collect()
}

/// The index and the size of the room for the array at `index`, of which `len` elements are known.
fn room(index: usize, len: u32) -> String {
    format!("{index}, sizeof(t{index}[{}])", len + OPEN_ELEMENTS)
}

/// Code that opens a room for each array of unknown length.
fn room_openings(call: &Call) -> String {
    let open = |(index, parameter): (usize, &Parameter)| match parameter.takes {
        Takes::Pointer { len, is_open: true, .. } => format!("  OPEN_ROOM({});\n", room(index, len)),
        _ => String::new(),
    };
    let parameters = &call.signature.parameters;
    format!(
        "  harness_map_rooms({});\n{}",
        parameters.len(),
        String::from_iter(parameters.iter().enumerate().map(open))
    )
}

/// A variable `a0`, `a1` and so on for each parameter, all zero but for the callbacks. With `has_rooms`, an array of unknown
/// length lies in a room of its own.
fn variables(call: &Call, has_rooms: bool) -> String {
    let declare = |(index, parameter): (usize, &Parameter)| match parameter.takes {
        Takes::Value(_) => format!("  t{index} a{index} = {{0}};\n"),
        Takes::Pointer { len, is_open: true, .. } if has_rooms => {
            format!("  t{index} *a{index} = CLEAN_ROOM({});\n", room(index, len))
        }
        // A room is a whole page.
        Takes::Pointer { len, is_open: true, .. } => {
            format!("  static t{index} a{index}[{} + 4096];\n", len + OPEN_ELEMENTS)
        }
        Takes::Pointer { ref element, len, is_read, .. } => {
            let is_structure = matches!(element, Shape::Structure(_));
            let spare = if is_read {
                0
            } else if is_structure {
                1
            } else {
                SPARE_RESULTS
            };
            format!("  t{index} a{index}[{}] = {{0}};\n", len + spare)
        }
    };
    let callbacks = call
        .callbacks
        .iter()
        .enumerate()
        .map(|(index, it)| format!("  {} = (void *)harness_callback{index};\n", it.place.code));
    call.signature.parameters.iter().enumerate().map(declare).chain(callbacks).collect()
}

fn the_call(call: &Call) -> String {
    let arguments: Vec<_> = (0..call.signature.parameters.len()).map(|index| format!("a{index}")).collect();
    let result = if call.signature.result.is_some() { "volatile returned result = " } else { "" };
    format!("  {result}tested({});\n", arguments.join(", "))
}

/// A `printf` of the result and of what the function left behind its pointers.
fn printing(results: &Results) -> String {
    format!("  printf(\"{RETURNED}{}\\n\"{});\n", results.format, results.arguments())
}

/// Code that fills `slot` from the input, and returns if the value is out of range.
fn filling(slot: &Slot) -> String {
    let place = &slot.place.code;
    let (field, range, ty) = (slot.argument.field, &slot.argument.range, slot.ty);
    let end = |number: i128| {
        literal(
            ty,
            if ty.is_float() { Float::with_rank(ty, number).raw() } else { number as u128 & ty.mask() },
        )
    };
    let mut code = format!("  __builtin_memcpy(&{place}, data + {}, {});\n", field.start, field.len);
    if ty.bits == 1 {
        code = format!("  if (data[{}] > 1) return 0;\n{code}", field.start);
    }
    // A check that cannot fail would still be a branch for the solver.
    let may_fail =
        if ty.is_float() { *range.end() <= Float::infinity(ty) } else { *range != numbers_of(ty, false) };
    if may_fail {
        code += &format!(
            "  if (!({place} >= {} && {place} <= {})) return 0;\n",
            end(*range.start()),
            end(*range.end())
        );
    }
    code
}

pub(crate) fn harness(call: &Call, setup: &[String]) -> String {
    let check = |Callback { result, .. }: &Callback| {
        let limit = if result.is_float() {
            if result.bits == 32 { "3e38" } else { "1e308" }.into()
        } else {
            result.max().to_string()
        };
        let least = if result.is_float() || result.is_signed() { format!("-{limit}") } else { "0".into() };
        format!("  if (!(value >= {least} && value <= {limit})) siglongjmp(dropped, 1);\n")
    };
    let (results, may_drop) = (Results::of(call), call.has_open_array() || !call.callbacks.is_empty());
    let openings = room_openings(call);
    let [rooms, openings, escape] =
        [include_str!("rooms.h"), &openings, "  if (sigsetjmp(dropped, 0)) return 0;\n"]
            .map(|code| if may_drop { code } else { "" });
    let outcomes = String::from_iter([32, 64, 80].map(|bits| {
        format!("static void {OUTCOME_PREFIX}{bits}({} value) {{}}\n", c_type(Type::float(bits)))
    }));
    let answers = String::from_iter(
        results.answers().map(|(place, ty)| format!("  {OUTCOME_PREFIX}{}({});\n", ty.bits, place.code)),
    );
    let (declarations, variables) = (declarations(call, setup, check), variables(call, true));
    let entry = brink_protocol::symbols::harness_entry();
    format!(
        "// The harness that `brink function` generated for {name}.
#include <stdio.h>
#include <sys/time.h>

{rooms}{declarations}{outcomes}static int describe_ms;

int LLVMFuzzerInitialize(int *argc, char ***argv) {{
  if (*argc > 1 && sscanf((*argv)[1], \"-{DESCRIBE_FLAG}%d\", &describe_ms) == 1)
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{.it_value = {{describe_ms / 1000, describe_ms % 1000 * 1000}}}}, 0);
{setup}{openings}  return 0;
}}

int {entry}(const unsigned char *data, size_t size) {{
  if (size < {len}) return 0;
{escape}{variables}{fills}{the_call}{answers}  if (describe_ms)
  {printing}  return 0;
}}
",
        name = call.symbol,
        setup = setup_calls(setup),
        len = call.input_len(),
        fills = call.slots.iter().map(filling).collect::<String>(),
        the_call = the_call(call),
        printing = printing(&results),
    )
}

/// A program that makes the call of `finding` with no part of Brink. It exits with status 1 if the processor raises the
/// exception, or if the result is as inaccurate.
pub(crate) fn reproducer(call: &Call, input: &[u8], finding: &Finding, plan: &Plan) -> String {
    let flag = match finding.kind {
        Kind::FloatOverflow => Some("FE_OVERFLOW"),
        Kind::FloatUnderflow => Some("FE_UNDERFLOW"),
        Kind::FloatDivideByZero => Some("FE_DIVBYZERO"),
        Kind::FloatInvalid => Some("FE_INVALID"),
        _ => None,
    };
    let results = Results::of(call);
    let loss = finding
        .inaccuracy
        .as_ref()
        .and_then(|loss| Some((&loss.better, results.answers().nth(loss.output as usize)?)));
    let (advice, verdict) = match flag {
        _ if let Some((better, (place, _))) = loss => (
            "-ffp-contract=off",
            format!(
                "  (void)raised;
  long double error = {} / {better}L - 1;
  printf(\"should be {better}: a relative error of %Lg\\n\", error);
  return !(error < {limit:e} && error > -{limit:e});
",
                place.code,
                limit = finding.setup.accuracy_threshold()
            ),
        ),
        Some(flag) => (
            "-ffp-contract=off",
            format!(
                "  printf(\"{flag} %s\\n\", raised & {flag} ? \"raised\" : \"not raised\");\n  return (raised & {flag}) != 0;\n"
            ),
        ),
        None => ("clang's -fsanitize=integer,float-cast-overflow", "  (void)raised;\n  return 0;\n".into()),
    };
    let place = format!("{}:{}:{}", finding.place.file, finding.place.line, finding.place.column);
    format!(
        "// {kind} at {place}
// Build the library with {advice}, then: cc reproducer.c LIBRARY -lm && ./a.out
#include <fenv.h>
#include <stdio.h>

{declarations}
int main(void) {{
{setup}{variables}{values}  feclearexcept(FE_ALL_EXCEPT);
{the_call}  int raised = fetestexcept(FE_ALL_EXCEPT);
{printing}{verdict}}}
",
        kind = finding.kind,
        place = place.escape_default(),
        declarations = declarations(call, &plan.setup, |_| String::new()),
        setup = setup_calls(&plan.setup),
        variables = variables(call, false),
        values = String::from_iter(
            call.values(input, literal)
                .map(|(slot, value)| format!("  {} = {value}; // {}\n", slot.place.code, slot.place.name))
        ),
        the_call = the_call(call),
        printing = printing(&results),
    )
}
