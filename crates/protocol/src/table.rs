//! The site table: what the compiler tells the fuzzer about one source file.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::prototype::Prototype;
use crate::test_code::{Interface, TestCode};
use crate::{Class, Idiom, Kinds, Op};

/// Everything known about one compiled source file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleTable {
    /// Identifies the module, in the fast program and the twin alike. Never zero.
    pub hash: u64,
    /// The files that its sites lie in.
    pub files: Vec<SourceFile>,
    /// The functions that its sites lie in.
    pub functions: Vec<Function>,
    /// Where it was compiled, if a cache of objects may take it to another checkout.
    pub origin: Option<Origin>,
    /// The module's sites; the index is the number that the code passes to the runtime.
    pub sites: Vec<Site>,
    /// The operations that have no site: reduction has dropped their guards, or the build has exempted them.
    pub omissions: Vec<Omission>,
    /// The number of its edge counters.
    pub edges: u32,
    /// The module's conditional jumps. Each comes after the one that it lies behind.
    pub forks: Vec<Fork>,
    /// For each edge counter, the nearest fork that every path to it passes.
    pub edge_forks: Vec<Option<u32>>,
    /// The module's calls, and its other uses of functions.
    pub calls: Vec<Call>,
    /// The number of guards before reduction, counting each kind of each operation.
    pub guards_before_reduction: u32,
    /// The module's external functions.
    pub prototypes: Vec<Prototype>,
    /// The functions of the module that a test may call.
    pub interfaces: Vec<Interface>,
    /// It has been compiled with `-fbrink-model=ilp32`.
    pub has_model: bool,
    /// The tests in it.
    pub test_code: TestCode,
    /// What the module passes to parameters of other modules' functions: each source with its parameter. A source is a
    /// parameter of its own, or [`SIGNED`].
    pub arguments: Vec<[ParameterId; 2]>,
}

/// Added to the [discriminator](Site::discriminator) of an error that occurs only with 32 bits.
pub const MODEL_DISCRIMINATOR: u32 = 0x3200_0000;

/// A hash of an external function's name and the position of one of its parameters.
pub type ParameterId = u64;

/// Stands among the [`ModuleTable::arguments`] for any value of a signed type.
pub const SIGNED: ParameterId = 0;

/// A conditional jump in the user's source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    /// An index into [`ModuleTable::files`].
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
    /// The nearest other fork that every path to this one passes.
    pub behind: Option<u32>,
}

/// A function calls another, or takes its address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    /// The [symbol](Function::symbol) of the other.
    pub callee: u32,
    /// An index into [`ModuleTable::functions`].
    pub caller: u32,
    /// The nearest fork that every path to the call passes.
    pub behind: Option<u32>,
}

/// What a module was compiled from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The compiler's folder.
    pub folder: String,
    /// The source file, relative to that.
    pub source: String,
    /// The XXH64 hash of its text.
    pub hash: u64,
}

/// An arithmetic operation that has no guard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Omission {
    /// An index into [`ModuleTable::files`].
    pub file: u32,
    /// An index into [`ModuleTable::functions`].
    pub function: u32,
    /// The line, from 1; 0 if unknown.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
    /// The errors that it provably cannot have.
    pub reduced: Kinds,
    /// The errors that it may have unseen, as under `no_sanitize` or `-fwrapv`.
    pub unchecked: Kinds,
}

/// A function that the module defines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// The function's name, with any namespace and class.
    pub name: String,
    /// A hash of its symbol.
    pub symbol: u32,
    /// For a C++ function, its name with the types of its parameters.
    pub signature: Option<String>,
    /// An index into [`ModuleTable::files`].
    pub file: u32,
    /// The line on which it starts; 0 if unknown.
    pub line: u32,
    /// It has no guards at all: an attribute or an ignore list exempts it, or it lies in a system header.
    pub is_exempt: bool,
}

/// A source file or header.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceFile {
    /// The name to show: relative to the compiler's folder if the file lies beneath it.
    pub name: String,
    /// The absolute path.
    pub path: String,
}

impl SourceFile {
    /// Whether it belongs to the system's or the compiler's libraries, whose arithmetic is not the user's.
    pub fn is_system_header(&self) -> bool {
        is_system_path(&self.path)
    }
}

/// Whether the absolute path `path` is that of a [system header](SourceFile::is_system_header).
pub fn is_system_path(path: &str) -> bool {
    path.starts_with("/usr/include/") || path.starts_with("/usr/lib/")
}

/// One instrumented operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// What it does.
    pub op: Op,
    /// The errors that it is guarded for, after reduction. Empty for a branch.
    pub kinds: Kinds,
    /// An index into [`ModuleTable::files`].
    pub file: u32,
    /// An index into [`ModuleTable::functions`].
    pub function: u32,
    /// The line, from 1; 0 if unknown.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
    /// The nearest fork that every path to it passes, as an index into [`ModuleTable::forks`].
    pub behind: Option<u32>,
    /// Tells a guard from others at its place, as in a macro. It is 0 for the first.
    pub discriminator: u32,
    /// One of its two operands is a constant.
    pub has_constant: bool,
    /// The function that it calls, if it is a call.
    pub callee: Option<String>,
    /// The values of a switch's cases.
    pub cases: Vec<u128>,
    /// For an integer guard, the idiom that it is part of.
    pub idiom: Option<Idiom>,
    /// The site is a left shift whose operands are too small for it ever to lose bits.
    pub keeps_bits: bool,
    /// The twin can label its result. A folded constant has none, nor has a change of sign alone.
    pub has_step: bool,
    /// The site's conversion is a cast in the source, and not implicit.
    pub is_cast: bool,
    /// Signed arithmetic is defined to wrap here, by `-fwrapv`.
    pub wraps: bool,
    /// The kinds that the build has asked UBSan to report here.
    pub reported: Kinds,
    /// Those of them that it has made fatal.
    pub fatal: Kinds,
    /// If there are any, the site is guarded only if some module passes a signed value to one of these.
    pub if_signed: Vec<ParameterId>,
    /// The guard judges its operation at the width that it has on i386. Only a 32-bit build can confirm its error.
    pub is_model: bool,
}

impl Site {
    /// A site for `op` that has no guard and no place.
    pub const fn bare(op: Op) -> Site {
        Site {
            op,
            kinds: Kinds::NONE,
            file: 0,
            function: 0,
            line: 0,
            column: 0,
            behind: None,
            discriminator: 0,
            has_constant: false,
            callee: None,
            cases: Vec::new(),
            idiom: None,
            keeps_bits: false,
            has_step: false,
            is_cast: false,
            wraps: false,
            reported: Kinds::NONE,
            fatal: Kinds::NONE,
            if_signed: Vec::new(),
            is_model: false,
        }
    }
}

impl ModuleTable {
    /// The bytes that the compiler stores.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("plain data always serialises")
    }

    /// Reads a stored table, or gives `None` if it is damaged. Its indices and widths are then valid.
    pub fn decode(bytes: &[u8]) -> Option<ModuleTable> {
        let table: ModuleTable = postcard::from_bytes(bytes).ok()?;
        let valid = |site: &Site| {
            (site.file as usize) < table.files.len()
                && (site.function as usize) < table.functions.len()
                && [site.op.left, site.op.right, site.op.result].iter().all(|ty| match ty.class {
                    Class::Float => matches!(ty.bits, 32 | 64 | 80),
                    _ => matches!(ty.bits, 1..=128),
                })
        };
        let has_file = |file: u32| (file as usize) < table.files.len();
        let is_placed = |it: &Omission| has_file(it.file) && (it.function as usize) < table.functions.len();
        let is_before = |fork: Option<u32>, end: usize| fork.is_none_or(|fork| (fork as usize) < end);
        let behind = table.sites.iter().map(|it| it.behind).chain(table.calls.iter().map(|it| it.behind));
        (table.hash != 0
            && behind.chain(table.edge_forks.iter().copied()).all(|fork| is_before(fork, table.forks.len()))
            && table.forks.iter().enumerate().all(|(at, it)| has_file(it.file) && is_before(it.behind, at))
            && table.calls.iter().all(|call| (call.caller as usize) < table.functions.len())
            && table.sites.iter().all(valid)
            && table
                .test_code
                .calls
                .iter()
                .map(|call| &call.file)
                .chain(&table.test_code.files)
                .all(|&file| has_file(file))
            && table.functions.iter().all(|function| has_file(function.file))
            && table.omissions.iter().all(is_placed))
        .then_some(table)
    }
}

/// The end of a link's note on the source files that have no guards.
pub const NO_GUARDS: &str = "no guards. Compile them from their sources with brink-cc";

/// The source files of a program that were not compiled by `brink-cc`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlainFiles {
    /// How many there are.
    pub count: u32,
    /// The names of the first few of each link, without folders.
    pub names: Vec<String>,
}

impl PlainFiles {
    /// Reads the `notes` of a program's links, such as "the files a.c, b.c and 3 more have no guards. …".
    pub fn in_notes(notes: &[String]) -> PlainFiles {
        let mut all = PlainFiles::default();
        for note in notes {
            let list = note.strip_suffix(NO_GUARDS).and_then(|start| start.strip_suffix(" have "));
            let Some((_, list)) = list.and_then(|start| start.split_once("the files ")) else { continue };
            let counted = list.strip_suffix(" more").and_then(|list| list.rsplit_once(" and "));
            let (named, more) = counted.map_or((list, 0), |(named, more)| (named, more.parse().unwrap_or(0)));
            all.count = all.count.saturating_add(more).saturating_add(named.split(", ").count() as u32);
            all.names.extend(named.split(", ").map(|path| path.rsplit('/').next().unwrap_or(path).into()));
        }
        all
    }
}
