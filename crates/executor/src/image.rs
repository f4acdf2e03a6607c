//! Reading what the compiler left in a program or shared library.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use brink_protocol::VERSION;
use brink_protocol::section::{self, SITES_SECTION, SectionError, TWIN_SECTION, Tag};
use brink_protocol::table::ModuleTable;
use memmap2::Mmap;
use object::read::archive::{ArchiveFile, ArchiveMember};
use object::{Object, ObjectSection};

/// A file that may be an executable, a library, an archive or a script.
pub(crate) struct Image<'a> {
    path: &'a Path,
    bytes: Mmap,
}

pub(crate) fn version_mismatch(path: &Path, version: u32) -> anyhow::Error {
    anyhow!(
        "{} was built by another version of Brink (protocol {version}, not {VERSION}); rebuild it with this brink-cc",
        path.display()
    )
}

fn section_of<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    object::File::parse(object).ok()?.section_by_name(name)?.data().ok()
}

/// Whether `brink-cc` has made the file at `path`.
pub fn is_instrumented(path: &Path) -> bool {
    Image::open(path).is_ok_and(|image| image.is_instrumented())
}

/// The constants of the program at `path`, which has its messages among them.
pub fn texts_of(path: &Path) -> Vec<u8> {
    Image::open(path).ok().and_then(|image| image.section(".rodata").map(Vec::from)).unwrap_or_default()
}

impl<'a> Image<'a> {
    pub(crate) fn open(path: &'a Path) -> Result<Image<'a>> {
        // SAFETY: the mapping is read only while it is parsed; linkers replace a file rather than change it.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        Ok(Image {
            path,
            bytes: bytes
                .with_context(|| format!("cannot read {}; check its path and permissions", path.display()))?,
        })
    }

    pub(crate) fn is_script(&self) -> bool {
        self.bytes.starts_with(b"#!")
    }

    pub(crate) fn is_32_bit(&self) -> bool {
        matches!(object::FileKind::parse(&*self.bytes), Ok(object::FileKind::Elf32))
    }

    /// Whether `brink-cc` made it.
    pub(crate) fn is_instrumented(&self) -> bool {
        self.section(TWIN_SECTION).or(self.section(SITES_SECTION)).is_some()
    }

    fn section(&self, name: &str) -> Option<&[u8]> {
        section_of(&self.bytes, name)
    }

    fn damaged(&self) -> anyhow::Error {
        anyhow!("Brink's sections in {} are damaged; rebuild it", self.path.display())
    }

    fn pieces<'s>(&self, section: Option<&'s [u8]>, wanted: Tag) -> Result<Vec<&'s [u8]>> {
        let pieces = section::pieces(section.unwrap_or_default()).collect::<Result<Vec<_>, _>>();
        let pieces = pieces.map_err(|error| match error {
            SectionError::Version(version) => version_mismatch(self.path, version),
            SectionError::Damaged => self.damaged(),
        })?;
        Ok(pieces.into_iter().filter(|&(tag, _)| tag == wanted).map(|(_, payload)| payload).collect())
    }

    /// The site tables of the file, or of all the members if it is an archive.
    pub(crate) fn tables(&self) -> Result<Vec<ModuleTable>> {
        let Ok(archive) = ArchiveFile::parse(&*self.bytes) else { return self.tables_in(&self.bytes) };
        let of_member = |member: ArchiveMember| match member.is_thin() {
            true => Image::open(&self.path.with_file_name(OsStr::from_bytes(member.name())))?.tables(),
            false => self.tables_in(member.data(&*self.bytes).unwrap_or_default()),
        };
        Ok(archive.members().flatten().map(of_member).collect::<Result<Vec<_>>>()?.concat())
    }

    fn tables_in(&self, object: &[u8]) -> Result<Vec<ModuleTable>> {
        let decode = |bytes| ModuleTable::decode(bytes).ok_or_else(|| self.damaged());
        self.pieces(section_of(object, SITES_SECTION), Tag::Sites)?.into_iter().map(decode).collect()
    }

    /// What the link has said of sources with no guards or no twin.
    pub(crate) fn notes(&self) -> Result<Vec<String>> {
        let (name, notes) =
            (self.path.file_name().unwrap_or_default(), self.pieces(self.section(TWIN_SECTION), Tag::Note)?);
        Ok(notes
            .into_iter()
            .map(|note| format!("in {}, {}", name.display(), String::from_utf8_lossy(note)))
            .collect())
    }

    /// The piece of its 32-bit judge that has this `tag`.
    pub(crate) fn judge(&self, tag: Tag) -> Result<Option<&[u8]>> {
        Ok(self.pieces(self.section(section::JUDGE_SECTION), tag)?.pop())
    }

    pub(crate) fn twin(&self) -> Result<Option<&[u8]>> {
        Ok(self.pieces(self.section(TWIN_SECTION), Tag::TwinImage)?.pop())
    }
}
