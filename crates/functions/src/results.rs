//! What a call leaves behind: its result, and what its pointers lead to.

use brink_protocol::Type;
use brink_protocol::prototype::{Shape, Takes};

use crate::c::Place;
use crate::call::Call;

/// The most elements that are shown of an array.
const MOST_SHOWN: u32 = 8;

/// The results of a call, as `printf` takes them.
#[derive(Default)]
pub(crate) struct Results {
    pub(crate) format: String,
    /// Each number of the format.
    pub(crate) numbers: Vec<(Place, Type)>,
    /// The format starts with whether the result is a null pointer.
    is_pointer: bool,
}

impl Results {
    pub(crate) fn of(call: &Call) -> Results {
        let mut results = Results::default();
        let place = Place { code: "result".into(), name: "result".into() };
        let mut parts = vec![match &call.signature.result {
            None => "nothing".into(),
            Some(Shape::Context) => "%s".into(),
            Some(shape) => results.add(&place, shape),
        }];
        for (index, parameter) in call.signature.parameters.iter().enumerate() {
            let place = Place { code: format!("a{index}"), name: parameter.name.clone() };
            let format = match &parameter.takes {
                Takes::Pointer { element: shape @ Shape::Structure(_), len: 1, is_read: false, .. } => {
                    results.add(&place.element(0), shape)
                }
                Takes::Pointer { element, len, is_read: false, .. } => {
                    results.add(&place, &Shape::Array(element.clone().into(), *len))
                }
                _ => continue,
            };
            parts.push(format!("{} = {format}", parameter.name));
        }
        Results {
            format: parts.join(", "),
            is_pointer: call.signature.result == Some(Shape::Context),
            ..results
        }
    }

    /// Adds the numbers of a value of `shape` at `place`, and gives their format.
    fn add(&mut self, place: &Place, shape: &Shape) -> String {
        if let &Shape::Number(ty) = shape {
            self.numbers.push((place.clone(), ty));
            return conversion(ty).0.into();
        }
        let most = if matches!(shape, Shape::Array(..)) { MOST_SHOWN as usize } else { usize::MAX };
        let part = |(place, shape, name): (Place, Shape, Option<String>)| {
            name.map(|name| name + " = ").unwrap_or_default() + &self.add(&place, &shape)
        };
        format!("{{{}}}", Vec::from_iter(place.parts(shape).into_iter().take(most).map(part)).join(", "))
    }

    /// The arguments of `printf` that follow the format.
    pub(crate) fn arguments(&self) -> String {
        let numbers =
            self.numbers.iter().map(|(place, ty)| format!(", ({}){}", conversion(*ty).1, place.code));
        let pointer = self.is_pointer.then(|| r#", result ? "a pointer" : "NULL""#.to_owned());
        pointer.into_iter().chain(numbers).collect()
    }

    /// The floats whose accuracy is judged. A library's estimate of its own error is not meant to have any.
    pub(crate) fn answers(&self) -> impl Iterator<Item = &(Place, Type)> {
        let is_estimate = |place: &Place| {
            place.name.rsplit('.').next().is_some_and(|name| name.to_lowercase().contains("err"))
        };
        self.numbers.iter().filter(move |(place, ty)| ty.is_float() && !is_estimate(place))
    }
}

/// How `printf` shows all of a number of type `ty`, and the type that it takes it as.
fn conversion(ty: Type) -> (&'static str, &'static str) {
    match ty.bits {
        32 if ty.is_float() => ("%.9g", "double"),
        64 if ty.is_float() => ("%.17g", "double"),
        80 => ("%.21Lg", "long double"),
        _ if ty.is_signed() => ("%ld", "long"),
        _ => ("%lu", "unsigned long"),
    }
}
