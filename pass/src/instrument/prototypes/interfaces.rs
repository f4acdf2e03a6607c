//! What each parameter of a function takes, as far as a test's argument for it can be searched.

use brink_protocol::Type;
use brink_protocol::test_code::{Formal, Interface, Sort};
use inkwell::values::FunctionValue;

use super::{shapes, source_parameters};
use crate::instrument::sites::names_of;
use crate::ir::{DebugType, Node};

/// An enumerator with one of these words counts the others, or stands for none of them.
const SENTINELS: [&str; 9] = ["COUNT", "END", "FORCE", "INVALID", "LAST", "MAX", "N", "NB", "NUM"];

fn of_debug_type(ty: Option<DebugType<'_>>) -> Sort {
    let Some(plain) = shapes::plain(ty).0 else { return Sort::Other };
    if let Some(number) = shapes::number(ty) {
        if plain.tag() != shapes::ENUMERATION {
            return Sort::Number(number);
        }
        let is_real =
            |(name, _): &(String, i64)| !name.to_uppercase().split('_').any(|word| SENTINELS.contains(&word));
        return Sort::Enumeration(
            number,
            plain.enumerators().into_iter().filter(is_real).map(|it| it.1).collect(),
        );
    }
    let Some(target) = shapes::target(ty) else { return Sort::Other };
    let (element, is_const) = shapes::plain(target);
    if plain.tag() == shapes::REFERENCE {
        return if is_const && shapes::number(target).is_some() {
            of_debug_type(target)
        } else {
            Sort::Other
        };
    }
    let size = match element {
        None => 1,
        Some(element) if shapes::number(target).is_some() && element.tag() != shapes::ENUMERATION => {
            element.bits() / 8
        }
        _ if shapes::target(target).is_some() || shapes::number(target).is_some() => 0,
        _ => return Sort::Other,
    };
    let is_text = element.is_some_and(|it| it.name() == "char") || size == 1 && names_character(target);
    Sort::Elements { size: size as u8, is_const, is_text }
}

/// Whether a typedef calls `ty` a character, as `xmlChar` and `FcChar8` do. `UChar` and `uchar` just mean a byte.
fn names_character(ty: Option<DebugType<'_>>) -> bool {
    let mut aliases = std::iter::successors(ty, |ty| shapes::is_alias(*ty).then(|| ty.base())?);
    aliases
        .any(|ty| ty.name().trim_end_matches('8').strip_suffix("Char").is_some_and(|it| !it.ends_with('U')))
}

/// The sort of the type that a demangled signature spells as `name`.
fn of_name(name: &str) -> Sort {
    let number = |name: &str| shapes::number_named(name, bits_of(name)?);
    if let Some(target) = name.strip_suffix('*') {
        let element = target.trim_end_matches(" const");
        let size = if element == "void" {
            Some(8)
        } else {
            bits_of(element).or(element.ends_with('*').then_some(0))
        };
        let (is_const, is_text) = (element != target, element == "char");
        return size.map_or(Sort::Other, |bits| Sort::Elements { size: (bits / 8) as u8, is_const, is_text });
    }
    number(name.trim_end_matches(" const&")).map_or(Sort::Other, Sort::Number)
}

fn bits_of(name: &str) -> Option<u64> {
    Some(match name.trim_start_matches("unsigned ").trim_start_matches("signed ") {
        "bool" | "char" => 8,
        "short" => 16,
        "int" | "float" => 32,
        "long" | "long long" | "double" => 64,
        _ => return None,
    })
}

/// The types in the last list of parameters of a demangled `signature`.
fn parameter_types(signature: &str) -> Vec<&str> {
    let (mut types, mut depth, mut end) = (Vec::new(), 0, signature.rfind(')').unwrap_or(0));
    for (at, letter) in signature[..end].char_indices().rev() {
        match letter {
            ')' | '>' => depth += 1,
            '(' | '<' if depth > 0 => depth -= 1,
            ',' | '(' if depth == 0 => {
                types.push(signature[at + 1..end].trim());
                end = at;
                if letter == '(' {
                    break;
                }
            }
            _ => {}
        }
    }
    types.into_iter().rev().filter(|ty| !ty.is_empty() && *ty != "...").collect()
}

/// The interface of `function`, if the types of its parameters are known. C++ without `-g` has them only in the symbol.
pub(in crate::instrument) fn of(function: FunctionValue<'_>) -> Option<Interface> {
    let (symbol, values) = (Node::of(function).name(), source_parameters(function));
    let names = names_of(symbol);
    let sorts = match DebugType::of_function(function).filter(|types| !types.is_empty()) {
        Some(types) => Vec::from_iter(types[1..].iter().flatten().map(|&ty| of_debug_type(Some(ty)))),
        None => {
            let this = values.iter().take(1).filter(|(name, ..)| *name == "this").map(|_| Sort::Other);
            this.chain(parameter_types(names.signature.as_ref()?).into_iter().map(of_name)).collect()
        }
    };
    let formal = |(&(name, position, _), sort): (&(&str, u32, Node), Sort)| {
        let is_too_wide = matches!(sort, Sort::Number(Type { bits: 65.., .. }));
        Formal { name: name.into(), position, sort: if is_too_wide { Sort::Other } else { sort } }
    };
    (sorts.len() == values.len() && !sorts.is_empty()).then(|| Interface {
        symbol: symbol.into(),
        name: names.name,
        parameters: values.iter().zip(sorts).map(formal).collect(),
        is_variadic: function.get_type().is_var_arg(),
    })
}

#[test]
fn a_demangled_signature_tells_numbers_and_buffers() {
    let signature =
        "A<int (*)(int)>::f(unsigned long, std::pair<int, int>, char const*, double const&, int&) const";
    let text = Sort::Elements { size: 1, is_const: true, is_text: true };
    assert_eq!(
        Vec::from_iter(parameter_types(signature).into_iter().map(of_name)),
        [Sort::Number(Type::int(false, 64)), Sort::Other, text, Sort::Number(Type::float(64)), Sort::Other]
    );
}
