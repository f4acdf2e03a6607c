"""The libraries on which 32-bit builds are measured, with their public, fixed bugs and their seeds."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.programs.registry import LIBC, Program, defines, each
from benchmarks.programs.seeds import TEXT, Files, numbered, written


@dataclass(frozen=True)
class Bug:
    name: str
    fix: str
    file: str
    code: str
    """A part of each of the bug's lines."""

    @property
    def is_cast(self) -> bool:
        return self.code.startswith("(size_t)")


@dataclass(frozen=True)
class Target:
    """What one campaign fuzzes."""

    name: str
    program: Program
    seeds: Callable[[], Files]
    bugs: list[Bug]


ARCHIVE_PARTS = (
    "acl check_magic entry entry_sparse entry_xattr ppmd7 random rb read read_open_memory string string_sprintf util "
    f"virtual {each('read_support_format_{}', '7zip iso9660 lha rar')}"
)
ARCHIVE_TYPES = "INT32_MAX INT32_MIN INT64_MAX INT64_MIN INTMAX_MAX INTMAX_MIN SIZE_MAX SSIZE_MAX UINT32_MAX UINT64_MAX"
ARCHIVE_CONFIG = defines(
    f"{LIBC} {each('HAVE_{}_H', 'CTYPE ERRNO LIMITS STDARG TIME WCHAR ZLIB')} {each('HAVE_DECL_{}', ARCHIVE_TYPES)} "
    + each(
        "HAVE_{}", "ARC4RANDOM_BUF DECL_UINTMAX_MAX EILSEQ MBRTOWC MKSTEMP TIMEGM WCHAR_T WCRTOMB WCSCPY WCSLEN WMEMCMP"
    ),
    SIZEOF_WCHAR_T=4,
    _FILE_OFFSET_BITS=64,
)
LIBARCHIVE = Program(
    "libarchive",
    "libarchive",
    "",
    f"{each('libarchive/archive_{}.c', ARCHIVE_PARTS)} {each('zlib/{}.c', 'adler32 crc32 inf*[set] zutil')}",
    "-DHAVE_CONFIG_H -I. -Ilibarchive -Izlib",
    added={"config.h": ARCHIVE_CONFIG},
    left_out="CVE-2026-4426_CVE-2026-5121.patch",
)
MSGPACK = Program("msgpack", "msgpack-c", "", "src/unpack.c src/zone.c", "-Iinclude")
CBOR_CONFIG = defines(
    "",
    CBOR_MAJOR_VERSION=0,
    CBOR_MINOR_VERSION=8,
    CBOR_PATCH_VERSION=0,
    CBOR_BUFFER_GROWTH=2,
    CBOR_MAX_STACK_SIZE=2048,
    CBOR_RESTRICT_SPECIFIER="restrict",
)
LIBCBOR = Program(
    "libcbor",
    "libcbor",
    "",
    "src/cbor.c src/cbor/**/*.c",
    "-Isrc",
    added={"src/cbor/configuration.h": CBOR_CONFIG, "src/cbor/cbor_export.h": "#define CBOR_EXPORT\n"},
)

# Shell commands that are run in a library's tree before it is built. `$ZLIB` is zlib's source.
PREPARATIONS = {
    LIBARCHIVE: 'cp -r "$ZLIB" zlib',
    # The first command takes back the fix, which is older than the package.
    MSGPACK: "sed -i '/^#if SIZE_MAX == UINT_MAX/,/^#endif/d' src/unpack.c && for name in sysdep pack_template; do "
    "sed 's/@.*BIG_BYTE@/0/; s/@.*LITTLE_BYTE@/1/' cmake/$name.h.in > include/msgpack/$name.h; done",
}


def iso() -> Files:
    """bsdtar compresses only a file that is longer than a sector."""
    options = ["--format=iso9660", "--options=zisofs,!pad,!joliet"]
    return written("bsdtar", "-cf", "seed.iso", *options, "notes.txt", given={"notes.txt": TEXT * 500})


def seven_zip() -> Files:
    """One archive for each method that the build can read, with headers that are not compressed."""
    methods = [
        "-m0=Copy",
        "-m0=Deflate",
        "-m0=PPMd:mem=64k",
        "-m0=BCJ2 -m1=Deflate -m2=Copy -m3=Copy -mb0:1 -mb0s1:2 -mb0s2:3",
    ]
    script = " && ".join(f"7zz a -mhc=off -mtm=off {method} {at}.7z notes.txt" for at, method in enumerate(methods))
    return written("sh", "-c", script, given={"notes.txt": TEXT * 8})


def lha() -> Files:
    """A stored file under a header of each of the levels 0 and 1."""
    crc = 0
    for byte in TEXT:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    fields = (b"-lh0-", len(TEXT), len(TEXT), 0x58696000, 0x20)
    ends = enumerate([b"", b"U\0\0"])
    headers = (struct.pack("<5s3I2B10pH", *fields, level, b"notes.txt", crc) + end for level, end in ends)
    return numbered(*(bytes([len(header), sum(header) % 256]) + header + TEXT + b"\0" for header in headers))


def rar() -> Files:
    """A stored file, between the archive's first and last blocks."""

    def block(kind: int, flags: int, body: bytes) -> bytes:
        rest = struct.pack("<B2H", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(rest) & 0xFFFF) + rest

    fields = (len(TEXT), len(TEXT), 3, zlib.crc32(TEXT), 0x58696000, 20, 0x30, 9, 0o100644)
    file = block(0x74, 0x8000, struct.pack("<2IB2I2BHI", *fields) + b"notes.txt") + TEXT
    return numbered(b"Rar!\x1a\x07\0" + block(0x73, 0, bytes(6)) + file + block(0x7B, 0x4000, b""))


def msgpack() -> Files:
    """{"name": "Ana", "scores": [1, 300, 2.5], "member": true}"""
    return numbered(b"\x83\xa4name\xa3Ana\xa6scores\x93\x01\xcd\x01\x2c\xca\x40\x20\0\0\xa6member\xc3")


def cbor() -> Files:
    """The same object as in `msgpack`."""
    return numbered(b"\xa3\x64name\x63Ana\x66scores\x83\x01\x19\x01\x2c\xf9\x41\0\x66member\xf5")


READER = "libarchive/archive_read_support_format_{}.c".format
# These were chosen before any campaign. All the lines of one fix are one bug.
TARGETS = [
    Target(
        "msgpack-c",
        MSGPACK,
        msgpack,
        [Bug("Array or map size", "c5c3de8f, taken back", "src/unpack.c", "= n * sizeof(")],
    ),
    Target(
        "libcbor",
        LIBCBOR,
        cbor,
        [Bug("64-bit length", "Release 0.9.0", "src/cbor/streaming.c", "(size_t)_cbor_load_uint64(")],
    ),
    Target(
        "libarchive-rar", LIBARCHIVE, rar, [Bug("Block size", "e744746c", READER("rar"), "skip += archive_le32dec(")]
    ),
    Target(
        "libarchive-lha",
        LIBARCHIVE,
        lha,
        [Bug("Header limit", "6818dd16", READER("lha"), "(size_t)(lha->compsize + 2)")],
    ),
    Target(
        "libarchive-iso",
        LIBARCHIVE,
        iso,
        [Bug("zisofs pointers", "c3cb1c56, taken back", READER("iso9660"), "(ceil + 1) * 4")],
    ),
    Target(
        "libarchive-7zip",
        LIBARCHIVE,
        seven_zip,
        [
            Bug("Coder properties", "ae4e3d2f", READER("7zip"), "(size_t)f->coders[i].propertiesSize"),
            Bug("BCJ2 stream", "a4b3f692", READER("7zip"), "(size_t)zip->folder_outbytes_remaining);"),
        ],
    ),
]
