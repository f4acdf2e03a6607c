use std::cell::RefCell;

use brink_protocol::Action::{self, *};
use brink_protocol::tape::{Entry, INPUT_TAG};
use brink_protocol::{Op, Type};

use super::*;

/// A value with its tag.
type Value = (f64, u8);

type Function = fn(f64) -> f64;

/// A run that notes its steps. Each has its index as its site.
#[derive(Default)]
struct Run(RefCell<Vec<(Entry, Option<&'static str>)>>);

impl Run {
    fn note(&self, action: Action, name: Option<&'static str>, [a, b]: [Value; 2], result: f64) -> Value {
        let (index, operands) = (self.0.borrow().len(), [a.0, b.0, result].map(|it| it.to_bits().into()));
        let tag = (index % usize::from(INPUT_TAG - 1)) as u8 + 1;
        let entry =
            Entry::new(Some(index as u32), Op::uniform(action, Type::float(64)), operands, [a.1, b.1, tag]);
        self.0.borrow_mut().push((entry.unwrap(), name));
        (result, tag)
    }

    fn op(&self, a: Value, action: Action, b: Value) -> Value {
        let result = [(Add, a.0 + b.0), (Sub, a.0 - b.0), (Mul, a.0 * b.0), (Div, a.0 / b.0)]
            .into_iter()
            .find(|it| it.0 == action);
        self.note(action, None, [a, b], result.unwrap().1)
    }

    fn call(&self, name: &'static str, function: fn(f64) -> f64, x: Value) -> Value {
        self.note(Exp, Some(name), [x, x], function(x.0))
    }
}

const ONE: Value = (1.0, 0);

fn judge(x: f64, formula: impl Fn(&Run, Value) -> Value) -> Judgement {
    let run = Run::default();
    let result = formula(&run, (x, INPUT_TAG));
    run.note(Output, None, [result; 2], 0.0);
    let (tape, names): (Vec<_>, Vec<_>) = run.0.into_inner().into_iter().unzip();
    Judge::default().judge(&tape, |site| names[site as usize], 1e-3)
}

#[test]
fn an_unstable_formula_is_blamed_at_the_step_that_loses_the_digits_and_gets_its_cure() {
    let versine =
        |run: &Run, x| run.op(run.op(ONE, Sub, run.call("cos", f64::cos, x)), Div, run.op(x, Mul, x));
    let [Loss { step, inaccuracy }] = &judge(1.1e-8, versine).losses[..] else { panic!() };
    assert_eq!((step.site, &*inaccuracy.better, inaccuracy.digits_lost), (Some(1), "0.5", 16));
    assert!(inaccuracy.is_unstable() && inaccuracy.cure.as_ref().unwrap().starts_with("2 * sin"));
    assert!(judge(0.5, versine).error < 1e-15);

    let cure = |judgement: Judgement| judgement.losses[0].inaccuracy.cure.clone().unwrap();
    assert!(cure(judge(-1e-17, |run, x| run.call("log", f64::ln, run.op(ONE, Add, x)))).starts_with("log1p"));
    assert!(cure(judge(3e-16, |run, x| run.op(run.call("exp", f64::exp, x), Sub, ONE))).starts_with("expm1"));
    let norm = |run: &Run, x| run.call("sqrt", f64::sqrt, run.op(run.op(x, Mul, x), Add, (0.0, 0)));
    assert!(cure(judge(1e-170, norm)).starts_with("hypot"));
}

#[test]
fn an_error_that_the_last_bit_of_the_argument_explains_is_not_unstable() {
    let [loss] = &judge(2f64.sqrt(), |run, x| run.op(run.op(x, Mul, x), Sub, (2.0, 0))).losses[..] else {
        panic!()
    };
    assert!(loss.inaccuracy.error > 0.5 && !loss.inaccuracy.is_unstable());
}

#[test]
fn a_sine_whose_period_is_below_the_last_bit_is_never_unstable() {
    let sine = |run: &Run, x| run.call("sin", f64::sin, run.op((1.1, 0), Mul, x));
    let losses = Vec::from_iter((1..200).flat_map(|n| judge(f64::from(n) * 1e27, sine).losses));
    assert!(losses.len() > 150 && !losses.iter().any(|loss| loss.inaccuracy.is_unstable()));
}

#[test]
fn tricks_that_round_on_purpose_and_flipped_signs_are_no_errors() {
    let shifter = (1.5 * 2f64.powi(52), 0);
    assert_eq!(judge(2.7, |run, x| run.op(run.op(x, Add, shifter), Sub, shifter)).error, 0.0);
    let kahans_log1p = |run: &Run, x| {
        let u = run.op(ONE, Add, x);
        run.op(run.op(run.call("log", f64::ln, u), Mul, x), Div, run.op(u, Sub, ONE))
    };
    assert!(judge(3e-16, kahans_log1p).error < 1e-15);
    let negated = |run: &Run, x| {
        Some(run.op(x, Div, (3.0, 0))).map(|(third, tag)| run.op((-third, tag), Add, ONE)).unwrap()
    };
    assert!(judge(1.0, negated).error < 1e-15);
}

#[test]
fn the_wide_functions_agree_with_the_librarys() {
    let functions: [(&str, Function); 21] = [
        ("sqrt", f64::sqrt),
        ("log", f64::ln),
        ("log2", f64::log2),
        ("log10", f64::log10),
        ("log1p", f64::ln_1p),
        ("exp", f64::exp),
        ("exp2", f64::exp2),
        ("exp10", |x| 10f64.powf(x)),
        ("expm1", f64::exp_m1),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
        ("pow", |x| x.powf(x)),
        ("hypot", |x| x.hypot(x)),
        ("asinh", f64::asinh),
    ];
    for (name, function) in functions {
        let errors = [1e-200, 0.3, -0.7, 3.0, -4.0, 1e100]
            .map(|x| judge(x, |run, x| run.call(name, function, x)).error);
        assert!(errors.iter().all(|&error| error < 1e-15) && errors[1] > 0.0, "{name}: {errors:?}");
    }
}

#[test]
fn a_wide_value_is_shown_rounded_to_the_digits_that_are_asked_for() {
    let third = wide::div(&wide::Wide::from_word(2, 256), &wide::Wide::from_word(3, 256));
    assert_eq!([6, 20].map(|digits| wide::show(&third, digits)), ["0.666667", "6.6666666666666666667e-1"]);
    assert_eq!(wide::show(&wide::scaled(third, 10_000, true), 4), "-1.330e3010");
}

#[test]
fn the_better_value_near_a_pole_takes_pi_as_exact_and_there_is_none_at_the_pole() {
    let cotangent = |run: &Run, x| {
        let angle = run.op((std::f64::consts::PI, 0), Mul, x);
        run.op(run.call("cos", f64::cos, angle), Div, run.call("sin", f64::sin, angle))
    };
    // One last bit above -3, the cotangent is 2^51 / π.
    assert_eq!(judge((-3f64).next_up(), cotangent).losses[0].inaccuracy.better, "716770000000000.0");
    assert!(judge(-3.0, cotangent).losses.is_empty());
}

#[test]
fn there_is_no_better_value_after_a_shortcut_that_only_rounding_has_chosen() {
    // Near 1, the logarithm of the gamma function is that of x + 1, less the logarithm of x. The first term is skipped at 2.
    let log_gamma = |run: &Run, x| {
        let (next, two) = (run.op(x, Add, ONE), (2.0, 0));
        let rest = run.call("log", f64::ln, run.op(ONE, Div, x));
        if next.0 == two.0 {
            run.note(Equal, None, [next, two], 0.0);
            return rest;
        }
        run.op(rest, Add, run.op(run.op(x, Sub, ONE), Mul, (0.422_784_335_098_467, 0)))
    };
    assert!(judge(1f64.next_down(), log_gamma).losses.is_empty());
    // Three last bits below 1, the true value is 3 * 2^-53 times Euler's constant.
    assert_eq!(judge(1.0 - 3.0 * 2f64.powi(-53), log_gamma).losses[0].inaccuracy.better, "1.92251e-16");

    // A series ends when a term no longer changes its sum. That term is far below the result.
    let series = |run: &Run, x| {
        let (mut sum, mut term) = (ONE, ONE);
        for count in 1.. {
            term = run.op(run.op(term, Mul, x), Div, (count.into(), 0));
            let next = run.op(sum, Add, term);
            if next.0 == sum.0 {
                run.note(Equal, None, [next, sum], 0.0);
                break;
            }
            sum = next;
        }
        sum
    };
    assert_eq!(judge(-20.0, series).losses[0].inaccuracy.better, "2.06115e-9");
}
