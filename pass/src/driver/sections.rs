//! Reading the twins out of objects and archives, and putting a linked twin back.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use brink_protocol::section::{self, SectionError, TWIN_SECTION, Tag};
use object::elf::SectionHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol};

pub(super) type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// Whether `bytes` are a relocatable object that carries a twin.
fn is_object_with_twin(bytes: &[u8]) -> bool {
    Elf::parse(bytes)
        .is_ok_and(|elf| elf.kind() == ObjectKind::Relocatable && elf.section_by_name(TWIN_SECTION).is_some())
}

/// The twins of all the objects that went into a linked file, in link order.
pub(super) fn twin_objects(linked: &[u8]) -> Result<Vec<&[u8]>> {
    pieces_in(linked, TWIN_SECTION, Tag::TwinObject)
}

/// The pieces that have the `wanted` tag in the section `name` of a `linked` file.
pub(super) fn pieces_in<'a>(linked: &'a [u8], name: &str, wanted: Tag) -> Result<Vec<&'a [u8]>> {
    let elf = Elf::parse(linked)?;
    let section = elf.section_by_name(name).map(|section| section.data()).transpose()?;
    let pieces =
        section::pieces(section.unwrap_or_default()).collect::<Result<Vec<_>, _>>().map_err(|error| {
            match error {
                SectionError::Version(_) => {
                    anyhow!("some objects come from another version of Brink; rebuild them all")
                }
                SectionError::Damaged => {
                    anyhow!("the section {name} of an object is damaged; rebuild it")
                }
            }
        })?;
    Ok(pieces.into_iter().filter(|&(tag, _)| tag == wanted).map(|(_, object)| object).collect())
}

/// The bytes of the file at `path`, if it is a relocatable object or an archive. Shared libraries may be huge.
fn read_linkable(path: &Path) -> Option<Vec<u8>> {
    let mut start = [0; 18];
    File::open(path).ok()?.read_exact_at(&mut start, 0).ok()?;
    let is_object = start.starts_with(&object::elf::ELFMAG) && start[16..] == [1, 0];
    (is_object || start.starts_with(b"!<")).then(|| fs::read(path).ok())?
}

/// Calls `visit` with the object at `path`, or with each member if it is an archive, and tells it which.
pub(super) fn each_object(path: &Path, mut visit: impl FnMut(&[u8], bool)) {
    let Some(bytes) = read_linkable(path) else { return };
    let Ok(archive) = ArchiveFile::parse(&*bytes) else { return visit(&bytes, false) };
    for member in archive.members().flatten() {
        let apart =
            member.is_thin().then(|| fs::read(path.with_file_name(OsStr::from_bytes(member.name()))).ok());
        visit(apart.flatten().as_deref().or(member.data(&*bytes).ok()).unwrap_or_default(), true);
    }
}

/// Whether the file at `path` is an object, and no archive, of which `test` holds.
fn is_object_that(path: &Path, test: fn(&[u8]) -> bool) -> bool {
    path.extension().is_none_or(|extension| extension != "a")
        && read_linkable(path).is_some_and(|bytes| test(&bytes))
}

pub(super) fn is_file_with_twin(path: &Path) -> bool {
    is_object_that(path, is_object_with_twin)
}

pub(super) fn defines_main(path: &Path) -> bool {
    is_object_that(path, |bytes| {
        Elf::parse(bytes).is_ok_and(|elf| {
            elf.symbol_by_name("main").is_some_and(|it| it.is_global() && !it.is_undefined())
        })
    })
}

/// The members of the archive at `path` that carry no twin, unless none carries one.
pub(super) fn plain_members(path: &Path) -> Option<Vec<Vec<u8>>> {
    let (mut plain, mut has_twins) = (Vec::new(), false);
    each_object(path, |bytes, is_member| match is_object_with_twin(bytes) {
        true => has_twins |= is_member,
        false => plain.push(bytes.to_vec()),
    });
    has_twins.then_some(plain)
}

/// Makes `twin` and the `notes` on what the file lacks the contents of the twin's section in the file at `path`, whose bytes are `linked`.
pub(super) fn replace_twin(path: &Path, linked: &[u8], twin: &[u8], notes: &[String]) -> Result<()> {
    let pieces = notes.iter().map(|note| (Tag::Note, note.as_bytes())).chain([(Tag::TwinImage, twin)]);
    replace(path, linked, TWIN_SECTION, pieces)
}

/// Makes `pieces` the contents of the section `name` in the file at `path`, whose bytes are `linked`.
///
/// The section is never loaded, so it can lie anywhere: where it was if the pieces fit, else at the end.
pub(super) fn replace<'a>(
    path: &Path,
    linked: &[u8],
    name: &str,
    pieces: impl Iterator<Item = (Tag, &'a [u8])>,
) -> Result<()> {
    let elf = Elf::parse(linked)?;
    let Some(section) = elf.section_by_name(name) else { bail!("the linker dropped the section {name}") };
    let piece =
        Vec::from_iter(pieces.map(|(tag, bytes)| [&section::header(tag, bytes.len()), bytes].concat()))
            .concat();
    let len = piece.len() as u64;
    let start =
        section.file_range().filter(|&(_, room)| len <= room).map_or(linked.len() as u64, |(start, _)| start);

    type Header = SectionHeader64<LittleEndian>;
    let header = elf.elf_header().e_shoff(LittleEndian) + (section.index().0 * size_of::<Header>()) as u64;
    let patch = || {
        let file = OpenOptions::new().write(true).open(path)?;
        file.write_all_at(&piece, start)?;
        file.write_all_at(&start.to_le_bytes(), header + std::mem::offset_of!(Header, sh_offset) as u64)?;
        file.write_all_at(&len.to_le_bytes(), header + std::mem::offset_of!(Header, sh_size) as u64)
    };
    patch().with_context(|| format!("cannot write {}", path.display()))
}
