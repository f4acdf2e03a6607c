//! Reading the prototypes of external functions from debug information and from what their bodies do.

pub(super) mod interfaces;
mod shapes;
mod usage;

use brink_protocol::prototype::{Parameter, Prototype, Shape, Signature, Takes};
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use self::usage::Usage;
use super::sites::{is_users_code, names_of};
use crate::ir::{self, DebugType, Linkage, Node};

/// The longest array of a fixed length that a harness fills.
const LONGEST_ARRAY: u64 = 256;
/// A result of more bytes than this is returned in memory. A smaller one is only if C++ must construct it there.
const LARGEST_IN_REGISTERS: u64 = 16;

/// The prototypes of the module's external functions, whose variables must be in registers by now.
pub(super) fn read(module: &Module<'_>) -> Vec<Prototype> {
    let is_external = |function: &FunctionValue| {
        matches!(Node::of(*function).linkage(), Linkage::LLVMExternalLinkage | Linkage::LLVMWeakAnyLinkage)
            && is_users_code(*function)
    };
    let mut sources = Sources::default();
    let prototype = |function| {
        let symbol = Node::of(function).name();
        Prototype {
            symbol: symbol.into(),
            name: names_of(symbol).name,
            signature: signature(function, &mut sources),
            constructs: constructed(&DebugType::of_function(function).unwrap_or_default()),
        }
    };
    ir::definitions(module).into_iter().filter(is_external).map(prototype).collect()
}

/// What a function constructs, by the `types` of its result and parameters. It may hand that out through a pointer.
fn constructed(types: &[Option<DebugType<'_>>]) -> Vec<String> {
    let [result, parameters @ ..] = types else { return Vec::new() };
    let given = Vec::from_iter(parameters.iter().flat_map(|&ty| shapes::pointer_names(ty)));
    let handed_out = parameters.iter().filter_map(|&ty| shapes::target(ty)).chain([*result]);
    handed_out.flat_map(shapes::pointer_names).filter(|name| !given.contains(name)).collect()
}

/// The source's parameters, each with its name and its position in the IR. A small structure has several there.
fn source_parameters(function: FunctionValue<'_>) -> Vec<(&str, u32, Node<'_>)> {
    let all = (0..).zip(function.get_param_iter().map(Node::of));
    let is_own = |&(position, value): &(u32, Node)| {
        !value.name().ends_with(".coerce1") && Node::of(function).attribute(position + 1, "sret").is_none()
    };
    all.filter(is_own)
        .map(|(position, value)| (value.name().split('.').next().unwrap_or_default(), position, value))
        .collect()
}

fn signature(function: FunctionValue<'_>, sources: &mut Sources) -> Result<Signature, String> {
    let types = DebugType::of_function(function)
        .filter(|types| !types.is_empty())
        .ok_or("its types are unknown; build it with -g")?;
    let (node, values) = (Node::of(function), source_parameters(function));
    if function.get_type().is_var_arg() {
        return Err("it takes a variable number of arguments".into());
    } else if types.len() - 1 != values.len() {
        return Err("it takes an empty structure, or a number of an unusual type".into());
    }
    let returns_pointer = shapes::target(types[0]).is_some();
    let result = shapes::plain(types[0])
        .0
        .map(|ty| if returns_pointer { Ok(Shape::Context) } else { shapes::of(Some(ty)) })
        .transpose()
        .map_err(|why| format!("its result {why}"))?;
    let is_constructed = |shape: &Shape| {
        node.attribute(1, "sret").is_some() && shapes::layout(shape)[0] <= LARGEST_IN_REGISTERS
    };
    if !returns_pointer
        && result.as_ref().is_some_and(|it| {
            is_constructed(it) || shapes::has(it, |it| matches!(it, Shape::Callback { .. } | Shape::Context))
        })
    {
        return Err("its result is no number, nor a plain structure of numbers".into());
    }
    let has_floats = values.iter().any(|(.., value)| value.float_bits().is_some());
    let parameter = |(index, &(name, position, value)): (usize, &(&str, u32, Node))| {
        let ty = types[index + 1];
        let name = if name.is_empty() { format!("argument{}", index + 1) } else { name.to_owned() };
        let takes = match (shapes::of(ty), shapes::target(ty)) {
            // C++ passes a class that has its own way of copying by its address.
            (Ok(element @ Shape::Structure(_)), _)
                if value.is_pointer()
                    && !value.name().contains(".coerce")
                    && node.attribute(position + 1, "byval").is_none() =>
            {
                Ok(Takes::Pointer { element, len: 1, is_open: false, is_read: true })
            }
            (Ok(shape), _) => Ok(Takes::Value(shape)),
            (Err(_), Some(target)) if !shapes::is_function(target) => {
                pointer(target, value, sources.declared_len(function, &name), has_floats)
                    .map_err(|why| format!("points to what {why}"))
            }
            (Err(why), _) => Err(why.into()),
        };
        let is_integer =
            matches!(takes, Ok(Takes::Value(Shape::Number(ty))) if !ty.is_float() && ty.bits > 1);
        let is_enumeration = shapes::plain(ty).0.is_some_and(|ty| ty.tag() == shapes::ENUMERATION);
        let takes = takes.map_err(|why| format!("`{name}` {why}"))?;
        Ok(Parameter {
            name,
            takes,
            counts: is_integer && !is_enumeration && usage::counts(value),
            type_names: shapes::pointer_names(ty),
        })
    };
    let parameters: Vec<_> = values.iter().enumerate().map(parameter).collect::<Result<_, String>>()?;
    let has = |test| {
        parameters.iter().find(|it| match &it.takes {
            Takes::Value(shape) | Takes::Pointer { element: shape, .. } => shapes::has(shape, test),
        })
    };
    match has(|shape| *shape == Shape::Context) {
        Some(opaque) if has(|shape| matches!(shape, Shape::Callback { .. })).is_none() => {
            Err(format!("`{}` is or holds a `void *`, whose target is not known", opaque.name))
        }
        _ => Ok(Signature { result, parameters }),
    }
}

/// What the pointer `value` to `target` takes. A function that `has_floats` among its parameters computes from those.
fn pointer(
    target: Option<DebugType<'_>>,
    value: Node<'_>,
    declared_len: Option<u64>,
    has_floats: bool,
) -> Result<Takes, &'static str> {
    let (element, is_const, usage) = (shapes::of(target)?, shapes::plain(target).1, Usage::of(value));
    if usage.is_handle {
        return Err("only the system can make, such as a stream or a block of the heap");
    }
    let len = declared_len.unwrap_or(usage.extent.div_ceil(shapes::layout(&element)[0]).max(1));
    if !(1..=LONGEST_ARRAY).contains(&len) {
        return Err("is too long an array");
    }
    let is_structure = matches!(element, Shape::Structure(_));
    let is_open = declared_len.is_none() && (usage.varies || usage.escapes && !is_structure);
    let is_read = is_const
        || shapes::has(&element, |shape| matches!(shape, Shape::Callback { .. }))
        || match (declared_len, usage.varies) {
            (Some(_), _) => usage.reads || usage.escapes,
            (None, true) => usage.reads && !(usage.writes && has_floats),
            (None, false) => usage.reads_first,
        };
    Ok(Takes::Pointer { element, len: len as u32, is_open, is_read })
}

/// The last source file that was read.
#[derive(Default)]
struct Sources(std::path::PathBuf, String);

impl Sources {
    /// The `N` of a parameter declared as `name[N]`. Only the source has it: to the compiler the parameter is a pointer.
    fn declared_len(&mut self, function: FunctionValue<'_>, name: &str) -> Option<u64> {
        let location = Node::of(function).location();
        if self.0 != location.file {
            let text =
                Some(&location.file).filter(|file| file.is_file()).and_then(|file| std::fs::read(file).ok());
            *self = Sources(location.file, String::from_utf8_lossy(&text.unwrap_or_default()).into());
        }
        let head = self
            .1
            .lines()
            .skip(location.line.checked_sub(1)? as usize)
            .take(16)
            .collect::<Vec<_>>()
            .join(" ");
        let mut declarations =
            head.split('{').next()?.split([',', '(', ';']).filter_map(|part| part.split_once('['));
        let (_, size) =
            declarations.find(|(before, _)| before.trim_end().rsplit([' ', '\t']).next() == Some(name))?;
        size.split(']').next()?.split_whitespace().last()?.parse().ok()
    }
}
