//! Shapes and numbers as C.

use brink_protocol::Type;
use brink_protocol::float::Float;
use brink_protocol::prototype::Shape;

/// How many coefficients the polynomial has that stands in for a callback.
pub(crate) const COEFFICIENTS: usize = 3;

/// A value of some shape: how C reaches it, and how the function's source names it.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) code: String,
    pub(crate) name: String,
}

impl Place {
    pub(crate) fn element(&self, index: u32) -> Place {
        Place { code: format!("{}[{index}]", self.code), name: format!("{}[{index}]", self.name) }
    }

    /// The places directly within a value of `shape` here, each with its shape and any name of its own.
    pub(crate) fn parts(&self, shape: &Shape) -> Vec<(Place, Shape, Option<String>)> {
        let Place { code, name } = self;
        match shape {
            Shape::Complex(ty) => Vec::from(["real", "imag"].map(|part| {
                (
                    Place { code: format!("(__{part}__ {code})"), name: format!("{name}.{part}") },
                    Shape::Number(*ty),
                    None,
                )
            })),
            Shape::Array(element, len) => {
                (0..*len).map(|index| (self.element(index), (**element).clone(), None)).collect()
            }
            Shape::Structure(members) => {
                Vec::from_iter(members.iter().enumerate().map(|(index, (member, shape))| {
                    (
                        Place { code: format!("{code}.m{index}"), name: format!("{name}.{member}") },
                        shape.clone(),
                        Some(member.clone()),
                    )
                }))
            }
            Shape::Number(_) | Shape::Callback { .. } | Shape::Context => Vec::new(),
        }
    }
}

/// The declaration of `name` as a value of `shape`. The members of a structure are `m0`, `m1` and so on.
pub(crate) fn declaration(shape: &Shape, name: &str) -> String {
    match shape {
        Shape::Number(ty) => format!("{} {name}", c_type(*ty)),
        Shape::Complex(ty) => format!("{} _Complex {name}", c_type(*ty)),
        Shape::Array(element, len) => declaration(element, &format!("{name}[{len}]")),
        Shape::Callback { .. } | Shape::Context => format!("void *{name}"),
        Shape::Structure(members) => {
            let members = members
                .iter()
                .enumerate()
                .map(|(index, (_, shape))| declaration(shape, &format!("m{index}")) + "; ");
            format!("struct {{ {}}} {name}", String::from_iter(members))
        }
    }
}

/// The value `raw` of type `ty` as a C constant.
pub(crate) fn literal(ty: Type, raw: u128) -> String {
    let shown = ty.show(raw);
    match ty.bits {
        _ if !ty.is_float() && ty.read(raw).magnitude > i64::MAX as u128 => {
            format!("({})0x{raw:x}u", c_type(ty))
        }
        _ if !ty.is_float() => shown,
        _ if !Float::new(ty, raw).is_finite() => {
            shown.replace("nan", "__builtin_nan(\"\")").replace("inf", "__builtin_inf()")
        }
        32 => shown + "f",
        // A decimal stands for a `double`, which a suffix would read as a different number.
        80 if shown.contains('p') => shown + "L",
        _ => shown,
    }
}

pub(crate) fn c_type(ty: Type) -> &'static str {
    match (ty.is_float(), ty.is_signed(), ty.bits) {
        (true, _, 32) => "float",
        (true, _, 64) => "double",
        (true, ..) => "long double",
        (_, _, 1) => "_Bool",
        (_, true, 8) => "signed char",
        (_, true, 16) => "short",
        (_, true, 32) => "int",
        (_, true, _) => "long",
        (_, _, 8) => "unsigned char",
        (_, _, 16) => "unsigned short",
        (_, _, 32) => "unsigned",
        _ => "unsigned long",
    }
}
