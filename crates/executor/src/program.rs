//! All the sites of a program and its libraries, under one numbering.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use brink_campaign::{Finding, FindingId, Place};
use brink_protocol::coverage::{BLOCK, CONTEXT_BYTES};
use brink_protocol::shared::{MAX_MODULES, MAX_SITES, Placement};
use brink_protocol::table::{Function, ModuleTable, ParameterId, PlainFiles, SIGNED, Site, SourceFile};
use brink_protocol::{Action, Checks, Kind, Kinds, Op, Parse, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checkout::{self, Move};
use crate::image::Image;
use brink_campaign::Setup;
use brink_campaign::project::is_test_beneath;

/// A site's program-wide number. A number holds for one [`Target`](crate::Target), not from one start to the next.
pub type SiteId = u32;

/// One kind of error at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuardId {
    /// The site.
    pub site: SiteId,
    /// The error.
    pub kind: Kind,
}

/// The instrumented modules that are known so far. More are only ever appended, as libraries load.
#[derive(Clone)]
pub struct Program {
    /// A sentence for each group of its sources that have no guards, or no twin.
    pub lacks: Vec<String>,
    /// The first stands for the C and C++ libraries, and has just [`Parse::SITE`].
    modules: Vec<(Arc<ModuleTable>, Placement)>,
    /// For each site, the index of its module.
    owners: Vec<u32>,
    edges: usize,
    /// The checkouts that modules have come from, through a cache.
    pub(crate) moves: Vec<Move>,
    /// If the calls of tests are searched, the project's folder. The tests' own code then has no guards.
    tests_beneath: Option<PathBuf>,
    /// The guards of the 32-bit model.
    model_sites: Vec<SiteId>,
}

impl Default for Program {
    fn default() -> Program {
        let site = Site::bare(Op::uniform(Action::Parse, Type::int(false, 128)));
        let (files, functions) = (vec![SourceFile::default()], vec![Function::default()]);
        let libraries = ModuleTable {
            files,
            functions,
            sites: vec![site; Parse::SITE as usize + 1],
            ..ModuleTable::default()
        };
        Program {
            lacks: Vec::new(),
            owners: vec![0; libraries.sites.len()],
            modules: vec![(Arc::new(libraries), Placement::default())],
            edges: 0,
            moves: Vec::new(),
            tests_beneath: None,
            model_sites: Vec::new(),
        }
    }
}

/// The parameters to which any of `modules` passes a signed value, itself or through others.
fn signed_parameters<'m>(modules: impl Iterator<Item = &'m ModuleTable>) -> FxHashSet<ParameterId> {
    let mut passed = FxHashMap::<_, Vec<_>>::default();
    modules
        .flat_map(|table| &table.arguments)
        .for_each(|&[from, to]| passed.entry(from).or_default().push(to));
    let (mut signed, mut open) = (FxHashSet::default(), vec![SIGNED]);
    while let Some(from) = open.pop() {
        open.extend(passed.remove(&from).into_iter().flatten().filter(|&to| signed.insert(to)));
    }
    signed
}

impl Program {
    /// Reads the sites of one program, library, archive or object, without running anything.
    pub fn of_file(path: &Path) -> Result<Program> {
        Program::of_tables(Image::open(path)?.tables()?, path)
    }

    /// The program that has the modules of these `tables`.
    pub fn of_tables(tables: Vec<ModuleTable>, image: &Path) -> Result<Program> {
        let mut program = Program::default();
        program.add(tables, image).map(|()| program)
    }

    /// A program with no modules yet, for a target that is run as `setup` says.
    pub(crate) fn for_setup(setup: &Setup) -> Program {
        Program { tests_beneath: setup.feed.calls.then(|| setup.start.folder.clone()), ..Program::default() }
    }

    /// Whether the file at `index` of `table` belongs to a test whose calls are searched.
    pub fn is_test_file(&self, table: &ModuleTable, index: u32) -> bool {
        let Some(top) = &self.tests_beneath else { return false };
        table.test_code.files.contains(&index) || is_test_beneath(&table.files[index as usize].path, top)
    }

    /// Whether the site `id` has been compiled with a test's source.
    pub fn is_beside_tests(&self, id: SiteId) -> bool {
        !self.find(id).0.test_code.files.is_empty()
    }

    /// Whether the file at `path` is a test's.
    pub(crate) fn is_test_source(&self, path: &str) -> bool {
        self.modules().any(|table| {
            (0..).zip(&table.files).any(|(index, file)| file.path == path && self.is_test_file(table, index))
        })
    }

    /// Whether the file at `path` uses a framework for tests, or has been named as a test's.
    pub(crate) fn is_certain_test_source(&self, path: &str) -> bool {
        let mut tests = self.modules().filter(|table| table.test_code.is_certain);
        tests.any(|table| table.test_code.files.iter().any(|&file| table.files[file as usize].path == path))
    }

    /// Whether the site `id` lies in such a file.
    pub(crate) fn is_certain_test_site(&self, id: SiteId) -> bool {
        let (table, site) = self.find(id);
        table.test_code.is_certain && table.test_code.files.contains(&site.file)
    }

    /// Adds those of the `tables` of `image` that are new.
    pub(crate) fn add(&mut self, tables: Vec<ModuleTable>, image: &Path) -> Result<()> {
        let mut known: FxHashSet<_> = self.modules.iter().map(|(table, _)| table.hash).collect();
        let signed = signed_parameters(self.modules().chain(&tables));
        for mut table in tables.into_iter().filter(|table| known.insert(table.hash)) {
            for site in table.sites.iter_mut().filter(|site| !site.if_signed.is_empty()) {
                if !site.if_signed.iter().any(|parameter| signed.contains(parameter)) {
                    site.kinds = Kinds::NONE;
                }
            }
            let moved = checkout::settle(&mut table, image).filter(|moved| !self.moves.contains(moved));
            self.moves.extend(moved);
            let is_test =
                Vec::from_iter((0..table.files.len() as u32).map(|file| self.is_test_file(&table, file)));
            // The judge cannot be given a test's arguments.
            table.has_model &= self.tests_beneath.is_none();
            for (number, site) in (self.owners.len() as SiteId..).zip(&mut table.sites) {
                if is_test[site.file as usize] || site.is_model && !table.has_model {
                    site.kinds = Kinds::NONE;
                } else if site.is_model {
                    self.model_sites.push(number);
                }
            }
            let (first_site, first_counter) = (self.owners.len() as u32, (CONTEXT_BYTES + self.edges) as u32);
            self.edges += table.edges as usize;
            self.owners.resize(self.owners.len() + table.sites.len(), self.modules.len() as u32);
            ensure!(
                self.modules.len() < MAX_MODULES && self.owners.len().max(self.map_len()) <= MAX_SITES,
                "the program has more than {MAX_MODULES} source files or {MAX_SITES} sites; build some of it with plain clang"
            );
            let placement = Placement { hash: table.hash, first_site, first_counter };
            self.modules.push((Arc::new(table), placement));
        }
        Ok(())
    }

    pub(crate) fn placements(&self) -> impl Iterator<Item = Placement> {
        self.modules[1..].iter().map(|&(_, placement)| placement)
    }

    /// The site table of each module.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = &ModuleTable> {
        self.modules[1..].iter().map(|(table, _)| &**table)
    }

    /// The one of those at `index`.
    pub(crate) fn module(&self, index: usize) -> &ModuleTable {
        &self.modules[index + 1].0
    }

    /// The index among those of the module that has the site `id`, if any has.
    pub(crate) fn module_of(&self, id: SiteId) -> Option<usize> {
        (self.owners[id as usize] as usize).checked_sub(1)
    }

    /// Whether any module has been compiled with `-fbrink-model=ilp32`.
    pub fn has_model(&self) -> bool {
        self.modules().any(|table| table.has_model)
    }

    pub(crate) fn model_sites(&self) -> &[SiteId] {
        &self.model_sites
    }

    /// The length of the coverage map.
    pub fn map_len(&self) -> usize {
        (CONTEXT_BYTES + self.edges).next_multiple_of(BLOCK)
    }

    /// The number of edges.
    pub fn edge_count(&self) -> usize {
        self.edges
    }

    /// The number of sites.
    pub fn site_count(&self) -> SiteId {
        self.owners.len() as SiteId
    }

    fn find(&self, id: SiteId) -> (&ModuleTable, &Site) {
        let (table, placement) = &self.modules[self.owners[id as usize] as usize];
        (table, &table.sites[(id - placement.first_site) as usize])
    }

    /// The site numbered `id`, which must be below [`site_count`](Self::site_count).
    pub fn site(&self, id: SiteId) -> &Site {
        self.find(id).1
    }

    /// A name for the site numbered `id` that holds for as long as its source file is not built anew.
    pub fn lasting_name(&self, id: SiteId) -> u64 {
        let placement = self.modules[self.owners[id as usize] as usize].1;
        placement.hash.wrapping_add((id - placement.first_site).into())
    }

    /// A number that changes when any module is built from other code.
    pub fn build(&self) -> u64 {
        self.placements().fold(0, |all, placement| all ^ placement.hash)
    }

    /// As [`build`](Self::build), for just the modules that have code from any of the files at `paths`.
    pub fn build_of(&self, paths: &[&str]) -> u64 {
        let has_any = |table: &&ModuleTable| table.files.iter().any(|file| paths.contains(&&*file.path));
        self.modules().filter(has_any).fold(0, |all, table| all ^ table.hash)
    }

    /// Whether the site numbered `id` has a line outside the system's headers.
    pub fn is_users(&self, id: SiteId) -> bool {
        let (table, site) = self.find(id);
        site.line != 0 && !table.files[site.file as usize].is_system_header()
    }

    /// Whether the user has exempted any code from guards, or has built any without `brink-cc`.
    pub fn has_unguarded_code(&self) -> bool {
        let has_exempt = |table: &ModuleTable| {
            let is_users = |function: &Function| !table.files[function.file as usize].is_system_header();
            table.functions.iter().any(|function| function.is_exempt && is_users(function))
                || table.omissions.iter().any(|omission| !omission.unchecked.is_empty())
        };
        PlainFiles::in_notes(&self.lacks).count > 0 || self.modules().any(has_exempt)
    }

    /// Whether any site has a guard for one of `checks`.
    pub fn has_guards(&self, checks: Checks) -> bool {
        self.modules().flat_map(|table| &table.sites).any(|site| !checks.at(site).is_empty())
    }

    /// Where the site numbered `id` is.
    pub fn place(&self, id: SiteId) -> Place {
        let (table, site) = self.find(id);
        let SourceFile { name: file, path } = table.files[site.file as usize].clone();
        let function = table.functions[site.function as usize].name.clone();
        Place { file, path, line: site.line, column: site.column, function }
    }

    /// For a site in a C++ function, the function's name with its parameters.
    pub fn signature(&self, id: SiteId) -> Option<String> {
        let (table, site) = self.find(id);
        table.functions[site.function as usize].signature.clone()
    }

    /// The id that the finding at `guard` has, or would have.
    pub fn finding_id(&self, GuardId { site, kind }: GuardId) -> FindingId {
        FindingId::new(kind, &self.place(site), self.site(site).discriminator)
    }

    /// The reverse of [`finding_id`](Self::finding_id).
    pub fn guard_of(&self, finding: &Finding) -> Option<GuardId> {
        let on_line = (0..self.site_count()).filter(|&site| self.site(site).line == finding.place.line);
        on_line.map(|site| GuardId { site, kind: finding.kind }).find(|&guard| {
            self.site(guard.site).kinds.has(guard.kind) && self.finding_id(guard) == finding.id()
        })
    }
}
