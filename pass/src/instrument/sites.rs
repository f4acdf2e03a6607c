//! The site table under construction, and the marker calls that go with it.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use brink_protocol::follow::Step;
use brink_protocol::table::{Function, ModuleTable, Omission, ParameterId, Site, SourceFile, is_system_path};
use brink_protocol::{Action, Idiom, Kinds, Op};
use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::types::{BasicMetadataTypeEnum, BasicType};
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, IntValue};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Marked, context};
use crate::ir::{Location, Node};
use crate::lower::add_attribute;

/// An operation to mark.
pub(super) struct Probe<'c> {
    pub(super) op: Op,
    /// The errors to guard for, before reduction.
    pub(super) kinds: Kinds,
    pub(super) operands: Vec<Node<'c>>,
    /// The marker goes before this instruction.
    pub(super) before: Node<'c>,
    /// The operation's own instruction, or one at its place.
    pub(super) at: Node<'c>,
    pub(super) location: Location,
    pub(super) callee: Option<String>,
    pub(super) cases: Vec<u128>,
    /// For a guard, the value that is wrong when it fires.
    pub(super) result: Option<Node<'c>>,
    pub(super) idiom: Option<Idiom>,
    pub(super) keeps_bits: bool,
    pub(super) is_cast: bool,
    pub(super) wraps: bool,
    /// The guard is for a further lane of the vector operation that the last one was for.
    pub(super) is_further_lane: bool,
    pub(super) if_signed: Vec<ParameterId>,
}

impl<'c> Probe<'c> {
    /// A probe just before the instruction `at`, guarding for all that `op` can do.
    pub(super) fn new(op: Op, operands: &[Node<'c>], at: Node<'c>) -> Probe<'c> {
        let (operands, location) = (operands.to_vec(), at.location());
        Probe {
            op,
            kinds: op.kinds(),
            operands,
            before: at,
            at,
            location,
            callee: None,
            cases: Vec::new(),
            result: None,
            idiom: None,
            keeps_bits: false,
            is_cast: false,
            wraps: false,
            is_further_lane: false,
            if_signed: Vec::new(),
        }
    }
}

/// A marker function. Sites that need the same inline test share one.
pub(crate) struct Shape {
    pub(crate) name: String,
    pub(crate) op: Op,
    pub(crate) kinds: Kinds,
}

pub(super) struct Sites<'m, 'c> {
    pub(super) module: &'m Module<'c>,
    pub(super) builder: Builder<'c>,
    pub(super) table: ModuleTable,
    pub(super) steps: Vec<Step>,
    /// The results in the current function that are marked as steps.
    pub(super) stepped: FxHashSet<Node<'c>>,
    /// The results of guarded operations, which may be wrong although no input feeds them.
    pub(super) guarded: FxHashSet<Node<'c>>,
    /// For each block of the current function, the nearest fork that every path to it passes.
    pub(super) behind: FxHashMap<BasicBlock<'c>, u32>,
    /// For each place in the current function, the kinds and ordinal of each guard there.
    neighbours: FxHashMap<(u32, u32, u32), Vec<(Kinds, u32)>>,
    /// What tells the current function from others that one macro defines, or 0.
    macro_salt: u32,
    shapes: Vec<Shape>,
    markers: FxHashMap<(Op, Kinds), FunctionValue<'c>>,
    files: FxHashMap<PathBuf, u32>,
    folder: PathBuf,
    function: Option<FunctionValue<'c>>,
    context: Option<IntValue<'c>>,
}

impl<'m, 'c> Sites<'m, 'c> {
    pub(super) fn new(module: &'m Module<'c>, hash: u64) -> Result<Self> {
        Ok(Sites {
            module,
            builder: module.get_context().create_builder(),
            table: ModuleTable { hash, ..ModuleTable::default() },
            steps: Vec::new(),
            stepped: FxHashSet::default(),
            guarded: FxHashSet::default(),
            behind: FxHashMap::default(),
            neighbours: FxHashMap::default(),
            macro_salt: 0,
            shapes: Vec::new(),
            markers: FxHashMap::default(),
            files: FxHashMap::default(),
            folder: std::env::current_dir()?,
            function: None,
            context: None,
        })
    }

    /// Makes `function` the one that later sites lie in. If it `is_exempt`, it gets no guards.
    pub(super) fn enter(&mut self, function: FunctionValue<'c>, body: &[Node<'c>], is_exempt: bool) {
        let names = names_of(Node::of(function).name().trim_start_matches('\u{1}'));
        // A function that a macro defines has all its code at one place, and may share that with others.
        let mut places = body.iter().map(|at| at.position()).filter(|&(_, column)| column != 0);
        let is_from_macro = places.next().is_some_and(|first| places.all(|place| place == first));
        let hash = twox_hash::XxHash64::oneshot(0, names.name.as_bytes()) as u32;
        self.macro_salt = if is_from_macro { hash } else { 0 };
        self.stepped.clear();
        self.neighbours.clear();
        (self.function, self.context) = (Some(function), None);
        // The table lists a file even if it has no site, so that a crash there is known to be in the user's source.
        let start = Node::of(function).location();
        let file = self.file(&start.file);
        self.table.functions.push(Function { file, line: start.line, is_exempt, ..names });
    }

    /// Notes an operation of the current function that gets no guard, as an [`Omission`].
    pub(super) fn omit(
        &mut self,
        &Location { ref file, line, column }: &Location,
        reduced: Kinds,
        unchecked: Kinds,
    ) {
        if line != 0 {
            let (file, function) = (self.file(file), self.table.functions.len() as u32 - 1);
            self.table.omissions.push(Omission { file, function, line, column, reduced, unchecked });
        }
    }

    /// The calling context as it was on entry to the current function.
    pub(super) fn context(&mut self) -> Result<IntValue<'c>> {
        if self.context.is_none() {
            self.context = Some(context::load(self.module, self.function.expect("a function was entered"))?);
        }
        Ok(self.context.expect("it was just loaded"))
    }

    /// A number that is the same for each build of this source, and unlike that of any other `index` or function.
    pub(super) fn salt(&self, index: usize) -> IntValue<'c> {
        let words = [self.table.functions.len(), index].map(usize::to_le_bytes);
        self.number(twox_hash::XxHash64::oneshot(self.table.hash, words.as_flattened()) as u32)
    }

    pub(super) fn number(&self, value: u32) -> IntValue<'c> {
        self.module.get_context().i32_type().const_int(value.into(), false)
    }

    /// Counts a guard, and marks it for the `kinds` that reduction left. Gives its site, if any are left.
    pub(super) fn add_guard(&mut self, guard: Probe<'c>, kinds: Kinds) -> Result<Option<u32>> {
        self.table.guards_before_reduction += (guard.kinds | kinds).len() as u32;
        if kinds.is_empty() {
            self.omit(&guard.location, guard.kinds, Kinds::NONE);
            return Ok(None);
        }
        let is_further_lane = guard.is_further_lane;
        self.add(Probe { kinds, ..guard })?;
        let site = self.table.sites.last_mut().expect("it was just added");
        let neighbours = self.neighbours.entry((site.file, site.line, site.column)).or_default();
        let latest =
            neighbours.iter().filter(|(known, _)| !(*known & kinds).is_empty()).map(|&(_, ordinal)| ordinal);
        let ordinal = latest.max().map_or(0, |latest| latest + u32::from(!is_further_lane));
        neighbours.retain(|&(known, _)| known != kinds);
        neighbours.push((kinds, ordinal));
        site.discriminator = ordinal.wrapping_add(self.macro_salt);
        Ok(Some(self.table.sites.len() as u32 - 1))
    }

    /// Adds a site and its marker.
    pub(super) fn add(&mut self, probe: Probe<'c>) -> Result<()> {
        let context = if probe.op.is_sink() { self.number(0) } else { self.context()? };
        let mut arguments: Vec<BasicMetadataValueEnum> = vec![self.describe(&probe).into(), context.into()];
        arguments.extend(probe.operands.iter().map(|operand| BasicMetadataValueEnum::from(operand.basic())));
        let marker = match self.markers.get(&(probe.op, probe.kinds)) {
            Some(&marker) => marker,
            None => {
                let name = format!("brink.site.{}", self.shapes.len());
                let marker =
                    declare_marker(self.module, &name, &arguments, None, probe.op.action == Action::Bytes);
                self.markers.insert((probe.op, probe.kinds), marker);
                self.shapes.push(Shape { name, op: probe.op, kinds: probe.kinds });
                marker
            }
        };
        probe.before.insert_before(&self.builder);
        self.builder.build_call(marker, &arguments, "")?;
        Ok(())
    }

    /// Adds a site to the table alone, and gives its number.
    pub(super) fn describe(&mut self, probe: &Probe<'c>) -> IntValue<'c> {
        let function = Node::of(probe.before.enclosing_function());
        let location = if probe.location.line == 0 { &function.location() } else { &probe.location };
        let file = self.file(&location.file);
        self.table.sites.push(Site {
            op: probe.op,
            kinds: probe.kinds,
            file,
            function: self.table.functions.len() as u32 - 1,
            line: location.line,
            column: location.column,
            behind: self.behind.get(&probe.before.block()).copied(),
            discriminator: 0,
            has_constant: probe.operands.iter().take(2).any(|operand| operand.is_constant()),
            callee: probe.callee.clone(),
            cases: probe.cases.clone(),
            idiom: probe.idiom,
            keeps_bits: probe.keeps_bits,
            is_cast: probe.is_cast,
            wraps: probe.wraps,
            has_step: false,
            reported: Kinds::NONE,
            fatal: Kinds::NONE,
            if_signed: probe.if_signed.clone(),
            is_model: false,
        });
        self.number(self.table.sites.len() as u32 - 1)
    }

    pub(super) fn file(&mut self, spelled: &Path) -> u32 {
        if let Some(&index) = self.files.get(spelled) {
            return index;
        }
        let path = normalised(&self.folder.join(spelled));
        let name = path.strip_prefix(&self.folder).unwrap_or(&path);
        let file = SourceFile { name: name.to_string_lossy().into(), path: path.to_string_lossy().into() };
        let files = &mut self.table.files;
        let index = files.iter().position(|known| *known == file).unwrap_or_else(|| {
            files.push(file);
            files.len() - 1
        });
        *self.files.entry(spelled.to_owned()).or_insert(index as u32)
    }

    pub(super) fn finish(mut self) -> Marked {
        self.table.arguments.sort_unstable();
        self.table.arguments.dedup();
        self.table.calls.sort_unstable();
        self.table.calls.dedup();
        Marked { table: self.table, shapes: self.shapes, steps: self.steps }
    }
}

/// The names of the function whose symbol is `symbol`.
pub(super) fn names_of(symbol: &str) -> Function {
    let parsed = Some(symbol)
        .filter(|name| name.starts_with("_Z"))
        .and_then(|name| cpp_demangle::Symbol::new(name).ok());
    let brief = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let name = parsed.as_ref().and_then(|parsed| parsed.demangle_with_options(&brief).ok());
    Function {
        name: name.unwrap_or_else(|| symbol.to_owned()),
        symbol: super::forks::symbol_hash(symbol),
        signature: parsed.and_then(|parsed| parsed.demangle().ok()),
        ..Function::default()
    }
}

/// Declares a function that the optimiser must call in order, but that is not in its way otherwise.
/// The marker's result has the type of `like`.
pub(super) fn declare_marker<'c>(
    module: &Module<'c>,
    name: &str,
    arguments: &[BasicMetadataValueEnum<'c>],
    like: Option<Node<'c>>,
    reads_arguments: bool,
) -> FunctionValue<'c> {
    /// `memory(inaccessiblemem: readwrite)`; the lowest bit adds `argmem: read`.
    const OWN_MEMORY_ONLY: u64 = 0b1100;
    module.get_function(name).unwrap_or_else(|| {
        let context = module.get_context();
        let types = arguments
            .iter()
            .map(|&argument| BasicMetadataTypeEnum::from(Node::of(argument).basic().get_type()));
        let types = types.collect::<Vec<_>>();
        let ty = like.map_or(context.void_type().fn_type(&types, false), |like| {
            like.basic().get_type().fn_type(&types, false)
        });
        let marker = module.add_function(name, ty, None);
        add_attribute(marker, "memory", OWN_MEMORY_ONLY | u64::from(reads_arguments));
        for attribute in ["nounwind", "nomerge", "nocallback", "nofree", "nosync"] {
            add_attribute(marker, attribute, 0);
        }
        // Priced as a call, a few markers would stop the inlining of any function.
        marker
            .add_attribute(AttributeLoc::Function, context.create_string_attribute("call-inline-cost", "15"));
        marker
    })
}

/// `path` with its `.` and `..` resolved.
pub(super) fn normalised(path: &Path) -> PathBuf {
    if path.components().any(|part| part == Component::ParentDir)
        && let Ok(real) = path.canonicalize()
    {
        return real;
    }
    path.components().collect()
}

/// Whether the arithmetic in `function` is guarded. That of the system's headers is only where it has been inlined.
pub(super) fn is_users_code(function: FunctionValue<'_>) -> bool {
    !is_system_header(&Node::of(function).location().file)
}

pub(super) fn is_system_header(file: &Path) -> bool {
    is_system_path(&normalised(file).to_string_lossy())
}
