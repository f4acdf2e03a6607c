//! Arithmetic at 256 bits.

use astro_float_num::{BigFloat, Consts, RoundingMode, Sign};
use brink_protocol::float::Float;

pub(crate) type Wide = BigFloat;

const BITS: usize = 256;
const NEAREST: RoundingMode = RoundingMode::ToEven;
/// A function is not worked out for an argument whose power of two lies beyond this, which would take too long.
const GREATEST_EXPONENT: i32 = 1100;
/// The same for a function that grows exponentially.
const GREATEST_GROWTH: i32 = 20;

/// The value of a finite float.
pub(crate) fn of(float: Float) -> Wide {
    let (odd, exponent) = float.split();
    scaled(Wide::from_word(odd as _, BITS), exponent, float.negative)
}

/// Whether the first 20 bits of the significand of `float` are `bits`.
fn starts_with(float: Float, bits: u64) -> bool {
    let odd = float.split().0 as u64;
    odd != 0 && odd << odd.leading_zeros() >> 44 == bits
}

/// Whether `constant` is what a `double` or a `float` lacks of π, times a power of two.
pub(crate) fn is_rest_of_pi(constant: Float) -> bool {
    const RESTS: [f64; 2] = [1.224_646_799_147_353_2e-16, 8.742_278_000_372_485e-8];
    RESTS.iter().any(|rest| starts_with(constant, rest.to_bits() >> 33 & 0x7_ffff | 1 << 19))
}

/// The sine, cosine or tangent `result` of `x`, less the noise of these 256 bits at a root or a pole.
pub(crate) fn without_noise(result: Wide, x: &Wide) -> Option<Wide> {
    let noise = log2(x) - (BITS - 32) as f64;
    match log2(&result) {
        size if size < noise => Some(Wide::from_word(0, BITS)),
        size if noise < 0.0 && size > -noise => None,
        _ => Some(result),
    }
}

/// `value` times two to the `exponent`, and negated if it is to `flip`.
pub(crate) fn scaled(mut value: Wide, exponent: i32, flip: bool) -> Wide {
    value
        .exponent()
        .filter(|_| !value.is_zero())
        .inspect(|own| value.set_exponent(own.saturating_add(exponent)));
    if flip { value.neg() } else { value }
}

/// The binary logarithm of the magnitude of `value`, which may lie far outside the range of an `f64`.
pub(crate) fn log2(value: &Wide) -> f64 {
    let top = value.mantissa_digits().and_then(|words| words.last().copied()).unwrap_or(0);
    (top as f64).log2() - 64.0 + f64::from(value.exponent().unwrap_or(0))
}

/// `value` to so many `digits`, at most 30, as text that C reads. It must not be zero.
pub(crate) fn show(value: &Wide, digits: u32) -> String {
    let shift = digits as i32 - 1 - (log2(value) * std::f64::consts::LOG10_2).floor() as i32;
    let power = Wide::from_word(10, BITS).powi(shift.unsigned_abs() as usize, BITS, NEAREST);
    let whole = if shift < 0 { div(value, &power) } else { mul(value, &power) };
    let top = whole
        .mantissa_digits()
        .unwrap_or_default()
        .iter()
        .rev()
        .take(2)
        .fold(0, |top, &word| top << 64 | u128::from(word));
    let figures = (top >> (127 - whole.exponent().unwrap_or(0))).div_ceil(2).to_string();
    let sign = if value.sign() == Some(Sign::Neg) { "-" } else { "" };
    let text = format!("{sign}{}.{}e{}", &figures[..1], &figures[1..], figures.len() as i32 - 1 - shift);
    let short = text.parse::<f64>().ok().filter(|short| short.is_normal() && digits <= f64::DIGITS);
    short.map_or(text, |short| format!("{short:?}"))
}

pub(crate) fn add(a: &Wide, b: &Wide) -> Wide {
    a.add(b, BITS, NEAREST)
}

pub(crate) fn sub(a: &Wide, b: &Wide) -> Wide {
    a.sub(b, BITS, NEAREST)
}

pub(crate) fn mul(a: &Wide, b: &Wide) -> Wide {
    a.mul(b, BITS, NEAREST)
}

pub(crate) fn div(a: &Wide, b: &Wide) -> Wide {
    a.div(b, BITS, NEAREST)
}

/// The functions of the maths library, with the constants that they have worked out so far.
pub(crate) struct Library(Consts);

impl Library {
    pub(crate) fn new() -> Library {
        Library(Consts::new().expect("a few constants fit in memory"))
    }

    /// π times a power of two, if `constant` is that number rounded to its type.
    pub(crate) fn pi_for(&mut self, constant: Float) -> Option<Wide> {
        const FIRST_BITS: u64 = std::f32::consts::PI.to_bits() as u64 >> 4 & 0x7_ffff | 1 << 19;
        starts_with(constant, FIRST_BITS).then_some(())?;
        let (given, pi) = (of(constant), self.0.pi(BITS, NEAREST));
        let power = given.exponent()? - pi.exponent()?;
        let exact = scaled(pi, power, constant.negative);
        let error = log2(&sub(&given, &exact)) - log2(&exact);
        (error < -f64::from(Float::fraction_bits(constant.ty))).then_some(exact)
    }

    /// The function `name` of `x`, and of `y` if it takes two. `None` for one that is not known, or would be slow.
    pub(crate) fn call(&mut self, name: &str, x: &Wide, y: &Wide) -> Option<Wide> {
        let (number, cache, exponent) = (|value| Wide::from_word(value, BITS), &mut self.0, x.exponent()?);
        // Here the next term of a series that starts with `x` is below the last bit.
        let is_tiny = x.is_zero() || exponent < -(BITS as i32) / 2;
        Some(match name {
            "sqrt" => x.sqrt(BITS, NEAREST),
            "hypot" => add(&mul(x, x), &mul(y, y)).sqrt(BITS, NEAREST),
            "log" => x.ln(BITS, NEAREST, cache),
            "log2" => div(&x.ln(BITS, NEAREST, cache), &cache.ln_2(BITS, NEAREST)),
            "log10" => div(&x.ln(BITS, NEAREST, cache), &cache.ln_10(BITS, NEAREST)),
            "pow" if y.is_int() && y.exponent() <= Some(10) => {
                let power = x.powi(log2(y).exp2().round() as usize, BITS, NEAREST);
                if y.is_negative() { div(&number(1), &power) } else { power }
            }
            "pow" => {
                let power = mul(y, &x.ln(BITS, NEAREST, cache));
                return self.call("exp", &power, y);
            }
            "log1p" | "expm1" | "sin" | "tan" | "asin" | "atan" | "sinh" | "tanh" | "asinh" | "atanh"
                if is_tiny =>
            {
                x.clone()
            }
            "cos" | "cosh" | "exp" if is_tiny => {
                add(&number(1), &if name == "exp" { x.clone() } else { number(0) })
            }
            "log1p" => add(x, &number(1)).ln(BITS, NEAREST, cache),
            _ if exponent.abs() > GREATEST_EXPONENT => return None,
            "sin" => x.sin(BITS, NEAREST, cache),
            "cos" => x.cos(BITS, NEAREST, cache),
            "tan" => x.tan(BITS, NEAREST, cache),
            "asin" => x.asin(BITS, NEAREST, cache),
            "acos" => x.acos(BITS, NEAREST, cache),
            "atan" => x.atan(BITS, NEAREST, cache),
            "asinh" => x.asinh(BITS, NEAREST, cache),
            "acosh" => x.acosh(BITS, NEAREST, cache),
            "atanh" => x.atanh(BITS, NEAREST, cache),
            _ if exponent > GREATEST_GROWTH => return None,
            "exp" => x.exp(BITS, NEAREST, cache),
            "exp2" => mul(x, &cache.ln_2(BITS, NEAREST)).exp(BITS, NEAREST, cache),
            "exp10" => mul(x, &cache.ln_10(BITS, NEAREST)).exp(BITS, NEAREST, cache),
            "expm1" => sub(&x.exp(BITS, NEAREST, cache), &number(1)),
            "sinh" => x.sinh(BITS, NEAREST, cache),
            "cosh" => x.cosh(BITS, NEAREST, cache),
            "tanh" => x.tanh(BITS, NEAREST, cache),
            _ => return None,
        })
    }
}
