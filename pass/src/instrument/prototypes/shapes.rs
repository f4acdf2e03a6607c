//! The types of debug information that a harness can fill.

use brink_protocol::Type;
use brink_protocol::prototype::Shape;

use crate::ir::DebugType;

// DWARF's tags.
const ARRAY: u16 = 0x01;
const CLASS: u16 = 0x02;
pub(super) const ENUMERATION: u16 = 0x04;
const POINTER: u16 = 0x0f;
pub(super) const REFERENCE: u16 = 0x10;
const STRUCTURE: u16 = 0x13;
const FUNCTION: u16 = 0x15;
const TYPEDEF: u16 = 0x16;
const BASE: u16 = 0x24;
const CONST: u16 = 0x26;
const VOLATILE: u16 = 0x35;
const RESTRICT: u16 = 0x37;

// LLVM's flags of a member.
const ACCESS: i32 = 3;
const PUBLIC: i32 = 3;
const STATIC: i32 = 1 << 12;
const BIT_FIELD: i32 = 1 << 19;

/// The most bytes of one value.
const LARGEST: u64 = 4096;
const UNUSUAL: &str = "is no number, nor a structure of numbers";

pub(super) fn is_alias(ty: DebugType<'_>) -> bool {
    matches!(ty.tag(), TYPEDEF | CONST | VOLATILE | RESTRICT)
}

/// `ty` without its typedefs and qualifiers, and whether one of those was `const`. `None` is `void`.
pub(super) fn plain(mut ty: Option<DebugType<'_>>) -> (Option<DebugType<'_>>, bool) {
    let mut is_const = false;
    while let Some(outer) = ty.filter(|&ty| is_alias(ty)) {
        (ty, is_const) = (outer.base(), is_const || outer.tag() == CONST);
    }
    (ty, is_const)
}

pub(super) fn number(ty: Option<DebugType<'_>>) -> Option<Type> {
    let ty = plain(ty).0?;
    match ty.tag() {
        ENUMERATION => number(ty.base()),
        BASE => number_named(ty.name(), ty.bits()),
        _ => None,
    }
}

/// The type of number that C calls `name`, which has this many `bits`.
pub(super) fn number_named(name: &str, bits: u64) -> Option<Type> {
    let is_integer = name.split(' ').any(|word| ["char", "short", "int", "long"].contains(&word));
    match name {
        "float" => Some(Type::float(32)),
        "double" => Some(Type::float(64)),
        "long double" => Some(Type::float(80)),
        "_Bool" | "bool" => Some(Type::int(false, 1)),
        _ => (is_integer && bits <= 64).then(|| Type::int(!name.contains("unsigned"), bits as u8)),
    }
}

/// What `ty` points or refers to, if it is a pointer or a reference. `None` within is `void`.
pub(super) fn target(ty: Option<DebugType<'_>>) -> Option<Option<DebugType<'_>>> {
    plain(ty).0.filter(|ty| matches!(ty.tag(), POINTER | REFERENCE)).map(DebugType::base)
}

/// The size and the alignment of `shape` in bytes, as C lays it out.
pub(super) fn layout(shape: &Shape) -> [u64; 2] {
    let of_number = |ty: &Type| u64::from(ty.bits).div_ceil(8).next_power_of_two();
    match shape {
        Shape::Number(ty) => [of_number(ty); 2],
        Shape::Complex(ty) => [2 * of_number(ty), of_number(ty)],
        Shape::Array(element, len) => [layout(element)[0] * u64::from(*len), layout(element)[1]],
        Shape::Callback { .. } | Shape::Context => [8; 2],
        Shape::Structure(members) => {
            let add = |[end, most]: [u64; 2], [size, alignment]: [u64; 2]| {
                [end.next_multiple_of(alignment) + size, most.max(alignment)]
            };
            let [end, alignment] = members.iter().map(|(_, shape)| layout(shape)).fold([0, 1], add);
            [end.next_multiple_of(alignment), alignment]
        }
    }
}

fn callback(function: DebugType<'_>) -> Option<Shape> {
    let types = function.signature()?;
    let parameter = |&ty: &Option<DebugType>| {
        number(ty).map(Some).or(target(ty).filter(|it| plain(*it).0.is_none()).map(|_| None))
    };
    Some(Shape::Callback {
        result: number(*types.first()?)?,
        parameters: types[1..].iter().map(parameter).collect::<Option<_>>()?,
    })
}

fn structure(ty: DebugType<'_>) -> Result<Shape, &'static str> {
    let (mut members, mut end) = (Vec::new(), 0u64);
    for member in ty.members().into_iter().filter(|member| member.flags() & STATIC == 0) {
        let is_public =
            member.flags() & ACCESS == PUBLIC || member.flags() & ACCESS == 0 && ty.tag() == STRUCTURE;
        if !is_public && !ty.name().starts_with("complex<") {
            return Err("has private members, which only its own code may set");
        }
        let shape = of(member.base()).map_err(|_| "is a structure with more than numbers in it")?;
        let [size, alignment] = layout(&shape);
        if member.flags() & BIT_FIELD != 0 || member.offset() != 8 * end.next_multiple_of(alignment) {
            return Err("is a structure with bit-fields, or a packed one");
        }
        end = member.offset() / 8 + size;
        members.push((if member.name().is_empty() { "base" } else { member.name() }.to_owned(), shape));
    }
    Some(members)
        .filter(|members| !members.is_empty())
        .map(Shape::Structure)
        .ok_or("is a structure whose members are not known here")
}

/// The shape of a value of type `ty`, or why a harness cannot make one.
pub(super) fn of(ty: Option<DebugType<'_>>) -> Result<Shape, &'static str> {
    if let Some(number) = number(ty) {
        return Ok(Shape::Number(number));
    }
    let ty = plain(ty).0.ok_or(UNUSUAL)?;
    let shape = match (ty.tag(), plain((ty.tag() == POINTER).then(|| ty.base()).flatten()).0) {
        _ if ty.bits() > 8 * LARGEST => return Err("is too large"),
        (BASE, _) if ty.name().starts_with("complex") && matches!(ty.bits(), 64 | 128 | 256) => {
            Shape::Complex(Type::float((ty.bits() / 2).min(80) as u8))
        }
        (STRUCTURE | CLASS, _) => structure(ty)?,
        (ARRAY, _) if ty.flags() == 0 => {
            let element = of(ty.base())?;
            let len = Some(ty.bits() / 8 / layout(&element)[0]).filter(|&len| len > 0).ok_or(UNUSUAL)?;
            Shape::Array(element.into(), len as u32)
        }
        (POINTER, None) => return Ok(Shape::Context),
        (POINTER, Some(function)) if function.tag() == FUNCTION => {
            return callback(function).ok_or("is a callback on more than numbers");
        }
        _ => return Err(UNUSUAL),
    };
    if 8 * layout(&shape)[0] == ty.bits() { Ok(shape) } else { Err("is laid out in an unusual way") }
}

/// Whether `shape` is, or holds, one that passes `test`.
pub(super) fn has(shape: &Shape, test: fn(&Shape) -> bool) -> bool {
    match shape {
        Shape::Structure(members) => members.iter().any(|(_, member)| has(member, test)),
        Shape::Array(element, _) => has(element, test),
        _ => test(shape),
    }
}

pub(super) fn is_function(ty: Option<DebugType<'_>>) -> bool {
    plain(ty).0.is_some_and(|ty| ty.tag() == FUNCTION)
}

/// The names of the pointer type `ty`, and of any structure that it points to. A pointer to characters has none.
pub(super) fn pointer_names(ty: Option<DebugType<'_>>) -> Vec<String> {
    let Some(target) = target(ty).filter(|&it| number(it).is_none_or(|number| number.bits > 8)) else {
        return Vec::new();
    };
    let is_structure = plain(target).0.is_some_and(|ty| matches!(ty.tag(), STRUCTURE | CLASS));
    let layers = |ty| {
        std::iter::successors(ty, |ty: &DebugType| is_alias(*ty).then(|| ty.base())?).map(DebugType::name)
    };
    let names = layers(ty).chain(layers(target.filter(|_| is_structure)));
    names.filter(|name| !name.is_empty()).map(String::from).collect()
}
