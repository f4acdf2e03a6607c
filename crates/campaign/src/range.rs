//! A precondition on an argument.

use std::ops::RangeInclusive;
use std::str::FromStr;

use brink_protocol::float::Float;
use brink_protocol::{Int, Type};
use serde::{Deserialize, Serialize};

/// `ARG=LO..HI`, with both ends included. An end that is left out is the type's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Range {
    /// The argument's name.
    pub name: String,
    ends: [Option<End>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct End {
    real: f64,
    /// The exact value, if it was written as an integer.
    whole: Option<i128>,
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Range, String> {
        let form = || "write it as ARG=LO..HI, such as x=0..1e3 or n=1..".to_owned();
        let (name, ends) = text
            .trim_start_matches('\u{feff}')
            .split_once('=')
            .filter(|(name, _)| !name.trim().is_empty())
            .ok_or_else(form)?;
        let (low, high) =
            ends.split_once("..").filter(|(_, high)| !high.starts_with('.')).ok_or_else(form)?;
        let end = |word: &str| match word.parse::<f64>() {
            _ if word.is_empty() => Ok(None),
            Ok(real) if !real.is_nan() => Ok(Some(End { real, whole: word.parse().ok() })),
            _ => Err(format!("`{word}` is not a number; {}", form())),
        };
        let ends = [end(low.trim())?, end(high.trim())?];
        if ends[0].zip(ends[1]).is_some_and(|(low, high)| low.real > high.real) {
            return Err("the lower end comes first; swap them".into());
        }
        Ok(Range { name: name.trim().into(), ends })
    }
}

impl TryFrom<String> for Range {
    type Error = String;

    fn try_from(text: String) -> Result<Range, String> {
        text.parse()
    }
}

impl From<Range> for String {
    fn from(Range { name, ends }: Range) -> String {
        let show = |End { real, whole }| whole.map_or(format!("{real:e}"), |whole| whole.to_string());
        let [low, high] = ends.map(|end| end.map(show).unwrap_or_default());
        format!("{name}={low}..{high}")
    }
}

/// All numbers of type `ty`: values for an integer, ranks for a float.
pub fn numbers_of(ty: Type, non_finite: bool) -> RangeInclusive<i128> {
    if !ty.is_float() {
        let value = |int: Int| if int.negative { -(int.magnitude as i128) } else { int.magnitude as i128 };
        return value(ty.min())..=value(ty.max());
    }
    let most = Float::infinity(ty) - 1 + if non_finite { Float::least_normal(ty) } else { 0 };
    -most..=most
}

impl Range {
    /// Those of the numbers `within`, of type `ty`, that this range allows.
    pub fn narrow(&self, ty: Type, within: RangeInclusive<i128>) -> RangeInclusive<i128> {
        // An end that the type cannot hold is rounded inwards.
        let number = |end: End, inwards: i128| match ty.is_float() {
            false => {
                end.whole.unwrap_or(if inwards > 0 { end.real.ceil() } else { end.real.floor() } as i128)
            }
            true => {
                let nearest = Float::from_f64(ty, end.real);
                nearest.rank()
                    + if (end.real - nearest.to_f64()) * inwards as f64 > 0.0 { inwards } else { 0 }
            }
        };
        let ordered = if ty.is_float() { Float::infinity(ty) } else { i128::MAX };
        let low = self.ends[0].map_or(-ordered, |end| number(end, 1));
        low.max(*within.start())..=self.ends[1].map_or(ordered, |end| number(end, -1)).min(*within.end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(text: &str, ty: Type) -> RangeInclusive<i128> {
        text.parse::<Range>().unwrap().narrow(ty, numbers_of(ty, false))
    }

    #[test]
    fn ends_are_rounded_inwards_and_may_be_left_out() {
        assert_eq!(narrowed(" n = -2.5 .. 1E1 ", Type::int(true, 32)), -2..=10);
        assert_eq!(
            narrowed("n=9007199254740993..", Type::int(false, 64)),
            9_007_199_254_740_993..=u64::MAX.into()
        );
        assert_eq!(narrowed("n=-inf..7", Type::int(false, 8)), 0..=7);
        assert_eq!(narrowed("x=0..0.1", Type::float(32)), 0..=0.1f32.next_down().to_bits().into());
    }

    #[test]
    fn a_range_reads_the_same_however_it_was_saved() {
        for text in ["é=1..1e3", "\u{feff}é=1..1e3\r\n", "\n é = +1 .. 1E3\r", "é=1.0..1000."] {
            let range: Range = text.parse().unwrap();
            assert_eq!((&*range.name, narrowed(text, Type::int(true, 32))), ("é", 1..=1000), "{text:?}");
            assert_eq!(String::from(range.clone()).parse(), Ok(range));
        }
        assert_eq!(narrowed("n=-INF..Infinity", Type::int(true, 8)), -128..=127);
    }

    #[test]
    fn any_text_is_refused_with_a_remedy_or_allows_only_what_lies_between_its_ends() {
        let ends = [
            "",
            "0",
            "-0",
            "7",
            "-2.5",
            "0.1",
            "1e39",
            "-1e-320",
            "1e999",
            "-inf",
            "nan",
            "1,5",
            "−1",
            ".",
            "=",
            &"9".repeat(60),
        ];
        let types =
            [Type::int(true, 8), Type::int(false, 64), Type::float(32), Type::float(64), Type::float(80)];
        let mut allowed = 0;
        for (low, high) in ends.iter().flat_map(|low| ends.map(|high| (low, high))) {
            let text = format!("x={low}..{high}");
            if let Err(said) = text.parse::<Range>() {
                assert!(said.contains("write it as") || said.contains("swap"), "{text}: {said}");
                continue;
            }
            for (ty, numbers) in
                types.map(|ty| (ty, narrowed(&text, ty))).into_iter().filter(|(_, all)| !all.is_empty())
            {
                let real =
                    |&at: &i128| if ty.is_float() { Float::with_rank(ty, at).to_f64() } else { at as f64 };
                assert!(low.parse().ok().is_none_or(|low: f64| low <= real(numbers.start())), "{text} {ty}");
                assert!(high.parse().ok().is_none_or(|high: f64| real(numbers.end()) <= high), "{text} {ty}");
                allowed += 1;
            }
        }
        assert!(allowed > 200, "{allowed}");
    }

    #[test]
    fn a_mistake_is_refused() {
        for text in ["x", "=1..2", "x=1", "x=1...2", "x=a..b", "x=0,5..1", "x=2..1", "x=nan..1"] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }
}
