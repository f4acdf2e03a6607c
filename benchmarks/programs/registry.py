"""Every program that a benchmark fuzzes: where its source comes from, how it is built, and what it reads."""

from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Program:
    """If harnesses/NAME.c or NAME.cpp exists, it is compiled with `sources`."""

    name: str
    # Debian's source package.
    package: str
    # The sort of its seeds, which is a key of `seeds.WRITERS`.
    reads: str
    # Patterns of the files to compile, within the package, and the flags for them.
    sources: str = ""
    flags: str = ""
    # A libFuzzer harness has no arguments. Paths are relative to the scratch folder.
    arguments: str = "@@"
    # If this is set, the package's own build system runs instead, and leaves the program at this path.
    binary: str = ""
    # Files to write into the package first, such as those that its configure script would make.
    added: dict[str, str] = field(default_factory=dict)
    # The suite of Debian that has the source. For an older release, it is `crate NAME VERSION` or `pypi NAME VERSION`.
    suite: str = "bookworm"
    # Patterns within debian/patches. These patches fix known bugs, and are taken back.
    left_out: str = ""
    # The suite that has the fixes, if they came with a release and not as patches.
    fixed_in: str = ""
    # Sources that only harnesses/NAME-seeds.c needs.
    writer_sources: str = ""

    @property
    def is_harness(self) -> bool:
        return not self.arguments


def defines(names: str, **values: object) -> str:
    """A configuration header. Each of `names` is 1."""
    return "".join(f"#define {name} {value}\n" for name, value in (dict.fromkeys(names.split(), 1) | values).items())


def each(pattern: str, names: str) -> str:
    return " ".join(pattern.format(name) for name in names.split())


LIBC = each("HAVE_{}_H", "BYTESWAP FCNTL INTTYPES STDINT STDLIB STRING STRINGS SYS_STAT SYS_TIME SYS_TYPES UNISTD")
SNDFILE_CONFIG = defines(
    f"{LIBC} COMPILER_IS_GCC CPU_IS_LITTLE_ENDIAN HAVE_DECL_S_IRGRP HAVE_GETTIMEOFDAY HAVE_LRINT HAVE_LRINTF",
    CPU_IS_BIG_ENDIAN=0,
    CPU_CLIPS_NEGATIVE=0,
    CPU_CLIPS_POSITIVE=0,
    OS_IS_WIN32=0,
    PACKAGE_NAME='"libsndfile"',
    PACKAGE_VERSION='"1.2.2"',
)
SOX_CONFIG = defines(
    f"{LIBC} HAVE_FMEMOPEN HAVE_FSEEKO HAVE_LRINT HAVE_STRCASECMP HAVE_VSNPRINTF", PACKAGE_VERSION='"14.4.2"'
)
SOX_PARTS = (
    "*-fmt 8svx adpcm adpcms aiff au avr cdr cvsd dat formats formats_i g7* gsrt hcom htk ima_rw libsox libsox_i maud "
    "nulfile prc raw sf smp sounder soundtool sphere tx16w util voc vox wav wve xa xmalloc"
)
CACA_PARTS = (
    "attr box caca canvas charset codec/* dirty driver/null driver/raw event figfont file font frame graphics line "
    "string time transform"
)
CACA_CONFIG = defines(
    f"{LIBC} HAVE_ARPA_INET_H HAVE_ENDIAN_H HAVE_ERRNO_H HAVE_GETTIMEOFDAY HAVE_HTONS HAVE_USLEEP HAVE_VSNPRINTF",
    PACKAGE_VERSION='"0.99"',
)
THEORA_DECODER = "bitpack decinfo decode dequant fragment huffdec idct info internal quant state"
THEORA_ENCODER = "analyze encfrag encinfo encode enquant fdct huffenc mathops mcenc rate tokenize"

CATDOC_CONFIG = defines("HAVE_STRDUP HAVE_STRFTIME HAVE_UNISTD_H HAVE_STDINT_H")
AUDIOFILE_SOURCES = each("libaudiofile/{}", "*.c *.cpp alac/*.c alac/*.cpp modules/[!U]*.cpp")
AUDIOFILE_FLAGS = "-I. -Ilibaudiofile -DHAVE_CONFIG_H -fno-rtti -fno-exceptions -lstdc++"
AUDIOFILE_CONFIG = {"config.h": defines(LIBC, ENABLE_FLAC=0, PACKAGE='"audiofile"', VERSION='"0.3.6"')}
FLAC_PARTS = (
    "bit* cpu crc fixed float format lpc md5 memory stream_decoder stream_encoder stream_encoder_framing window"
)
CELT_PARTS = "bands celt celt_decoder celt_lpc cwrs ent* kiss_fft laplace mathops mdct modes pitch quant_bands rate vq"
SILK_PARTS = (
    "CNG code_signs init_decoder dec* gain_quant NLSF_decode NLSF_unpack NLSF_stabilize NLSF2A PLC shell_coder table* "
    "pitch_est_tables bwexpander* lin2log log2lin LPC_* resampler resampler_private* resampler_rom sort sum_sqr_shift "
    "stereo_decode_pred stereo_MS_to_LR"
)
REMIND_CONFIG = defines(
    each("HAVE_{}", "SYS_TIME_H SYS_TYPES_H UNISTD_H STRDUP STRCASECMP STRNCASECMP SETENV UNSETENV"),
    SIZEOF_UNSIGNED_INT=4,
    SIZEOF_UNSIGNED_LONG=8,
)
FONT_MODULES = """FT_USE_MODULE(FT_Driver_ClassRec, cff_driver_class)
FT_USE_MODULE(FT_Module_Class, psaux_module_class)
FT_USE_MODULE(FT_Module_Class, psnames_module_class)
FT_USE_MODULE(FT_Module_Class, sfnt_module_class)
FT_USE_MODULE(FT_Renderer_Class, ft_smooth_renderer_class)
"""
FONT_OPTIONS = """#include <freetype/config/ftoption.h>
#undef FT_CONFIG_OPTION_USE_ZLIB
#undef FT_CONFIG_OPTION_MAC_FONTS
#undef FT_CONFIG_OPTION_SVG
#undef TT_CONFIG_OPTION_GX_VAR_SUPPORT
#undef TT_CONFIG_OPTION_COLOR_LAYERS
#undef TT_CONFIG_OPTION_EMBEDDED_BITMAPS
"""
GLIB_CONFIG = {
    "config.h": defines(
        f"{LIBC} _GNU_SOURCE HAVE_LANGINFO_TIME HAVE_MALLOC_H HAVE_POSIX_MEMALIGN HAVE_STPCPY HAVE_STRERROR_R "
        "HAVE_STRSIGNAL STRERROR_R_CHAR_P USE_SYSTEM_PRINTF",
        GETTEXT_PACKAGE='"glib20"',
        SIZEOF_CHAR=1,
    )
}
GLIB_FLAGS = "-DGLIB_COMPILATION " + each(
    "-I{}", ". glib gmodule /usr/include/glib-2.0 /usr/lib/x86_64-linux-gnu/glib-2.0/include"
)
# The archive has the private functions that the shared library hides.
GLIB_ARCHIVE = "-l:libglib-2.0.a -lpcre2-8"
LIBXML2_PARTS = (
    "buf chvalid dict encoding entities error globals hash list parser parserInternals SAX2 threads tree uri valid "
    "xmlIO xmlmemory xmlstring"
)
LIBXML2_CONFIG = {
    "config.h": defines(
        f"{LIBC} {each('HAVE_{}_H', 'CTYPE ERRNO LIMITS STDARG')} HAVE_STAT", VA_COPY="va_copy", ATTRIBUTE_UNUSED=""
    ),
    "include/libxml/xmlversion.h": "#include <libxml/xmlexports.h>\n"
    + defines("LIBXML_TREE_ENABLED", LIBXML_VERSION=20914, LIBXML_VERSION_STRING='"20914"', LIBXML_VERSION_EXTRA='""')
    + "#define LIBXML_ATTR_ALLOC_SIZE(size)\n#define LIBXML_ATTR_FORMAT(format, first)\n",
}
YAML_CONFIG = {
    "include/config.h": defines(
        "", YAML_VERSION_MAJOR=0, YAML_VERSION_MINOR=2, YAML_VERSION_PATCH=5, YAML_VERSION_STRING='"0.2.5"'
    )
}
YAJL_HEADERS = {"yajl/yajl_common.h": '#include "../src/api/yajl_common.h"\n'}


def glib(name: str, files: str, flags: str, left_out: str) -> Program:
    """A part of GLib, with its functions for memory and strings. The rest is the machine's own, from libglib2.0-dev."""
    sources, flags = f"{files} glib/gmem.c glib/gstrfuncs.c", f"{GLIB_FLAGS} {flags}"
    return Program(f"glib-{name}", "glib2.0", name, sources, flags, "", added=GLIB_CONFIG, left_out=left_out)


# The nine programs of the Integrity paper. Each is built, unmodified, by its own build system.
COMMANDS = [
    Program("cjpeg", "libjpeg-turbo", "bitmaps", binary="cjpeg-static"),
    Program("djpeg", "libjpeg-turbo", "jpeg", binary="djpeg-static"),
    Program("file", "file", "mixed", arguments="-m build/brink/file/magic/magic.mgc @@", binary="src/file"),
    Program("img2txt", "libcaca", "bmp", binary="src/img2txt"),
    Program("jhead", "jhead", "exif", binary="jhead"),
    Program("objdump", "binutils", "elf", arguments="-x @@", binary="binutils/objdump"),
    Program("readelf", "binutils", "elf", arguments="-a @@", binary="binutils/readelf"),
    Program("tiff2ps", "tiff", "tiff", binary="tools/tiff2ps"),
    Program("tiffcp", "tiff", "tiff", arguments="-i @@ copy.tif", binary="tools/tiffcp"),
]
# Libraries with a libFuzzer harness. All but the last have known bugs.
LIBRARIES = [
    Program(
        "sndfile",
        "libsndfile",
        "its own",
        "src/[!nt]*.c src/nist.c src/nms_adpcm.c src/txw.c src/ALAC/*.c src/G72x/g72[13]*.c src/G72x/g72x.c "
        "src/GSM610/*.c",
        "-Isrc -Iinclude",
        "",
        added={"src/config.h": SNDFILE_CONFIG},
        suite="trixie",
        left_out="CVE-2022-33065/*",
    ),
    Program(
        "sox",
        "sox",
        "its own",
        f"{each('src/{}.c', SOX_PARTS)} libgsm/*.c no_effects.c",
        "-Isrc -Ilibgsm -DWAV49",
        "",
        added={
            "src/soxconfig.h": SOX_CONFIG,
            "no_effects.c": "int lsx_effects_init(void) { return 0; }\nint lsx_effects_quit(void) { return 0; }\n",
        },
        suite="trixie",
        left_out=each("{}-*", "0006 0007 0022 0024 0025 0026"),
    ),
    Program(
        "catdoc",
        "catdoc",
        "xls",
        "src/ole.c src/numutils.c",
        "-Isrc -DHAVE_CONFIG_H",
        "",
        added={"src/config.h": CATDOC_CONFIG},
        left_out="0009-*",
    ),
    Program(
        "faad",
        "faad2",
        "aac",
        "libfaad/*.c",
        "-I. -Iinclude -Ilibfaad -DHAVE_CONFIG_H -DFIXED_POINT",
        "",
        added={"config.h": defines(f"{LIBC} STDC_HEADERS HAVE_MEMCPY HAVE_STRCHR", PACKAGE_VERSION='"2"')},
        fixed_in="trixie",
    ),
    Program(
        "audiofile",
        "audiofile",
        "its own",
        AUDIOFILE_SOURCES,
        AUDIOFILE_FLAGS,
        "",
        added=AUDIOFILE_CONFIG,
        left_out="06_* 08_* 09_* 10_* 15-*",
    ),
    Program(
        "caca",
        "libcaca",
        "its own",
        each("caca/{}.c", CACA_PARTS),
        "-I. -Icaca",
        "",
        added={"config.h": CACA_CONFIG},
        left_out="0001-Prevent-*",
    ),
    Program("stb_image", "libstb", "its own", "", "-I.", "", fixed_in="trixie"),
    Program(
        "theora",
        "libtheora",
        "its own",
        each("lib/{}.c", THEORA_DECODER),
        "-Iinclude -logg",
        "",
        suite="trixie",
        left_out="0006-*",
        writer_sources=each("lib/{}.c", THEORA_ENCODER),
    ),
    Program("stb_truetype", "libstb", "ttf", "", "-I. -DNDEBUG", ""),
]
# Programs whose findings have labels in data/verdict-labels-tuning.tsv, or fixes in data/fixes.tsv.
READERS = [
    Program("dasm", "dasm", "dasm", each("src/{}.c", "main ops globals exp symbols mne*"), "", "@@ -f3 -oout.bin"),
    Program("vterm", "libvterm", "terminal", "src/*.c", "-Iinclude"),
    Program(
        "mpeg2",
        "mpeg2dec",
        "mpeg",
        each("libmpeg2/{}.c", "alloc cpu_* decode header idct motion_comp slice"),
        "-I. -Iinclude -std=gnu99",
        added={"config.h": ""},
    ),
    Program(
        "flac",
        "flac",
        "flac",
        each("src/libFLAC/{}.c", FLAC_PARTS),
        "-Iinclude -Isrc/libFLAC/include -DNDEBUG -DFLAC__NO_ASM -DFLAC__HAS_OGG=0 -DHAVE_LROUND "
        '-DHAVE_STDINT_H -DPACKAGE_VERSION="1.4.2"',
    ),
    Program(
        "xmp",
        "libxmp",
        "module",
        each("src/{}.c", "[a-d]* effects filter hio l* md5 memio misc mix_all mixer p* read_event s* virtual ")
        + each(" src/loaders/{}.c", "common it_load itsex sample xm_load"),
        "-Iinclude -Isrc -DLIBXMP_CORE_PLAYER -DLIBXMP_NO_DEPACKERS -DLIBXMP_NO_PROWIZARD",
    ),
    Program(
        "remind",
        "remind",
        "reminders",
        each("src/{}.c", "calendar d* expr f* globals hbcal init m* omit queue sort t* u* var"),
        "-DSYSDIR=. -include time.h",
        "-r -q @@ 2001-02-03 09:00",
        added={"src/config.h": REMIND_CONFIG + '#include "custom.h"\n', "src/version.h": '#define VERSION "4"\n'},
    ),
    Program(
        "opus",
        "opus",
        "opus",
        f"src/opus.c src/opus_decoder.c {each('celt/{}.c', CELT_PARTS)} {each('silk/{}.c', SILK_PARTS)}",
        "-Iinclude -Icelt -Isilk -Isilk/fixed -DOPUS_BUILD -DFIXED_POINT -DDISABLE_FLOAT_API -DVAR_ARRAYS",
    ),
    Program("crasm", "crasm", "crasm", "src/*.c", '-DCRASMVERSION="1.8"', "-o out.s19 @@"),
    Program("audiofile-reader", "audiofile", "audio", AUDIOFILE_SOURCES, AUDIOFILE_FLAGS, added=AUDIOFILE_CONFIG),
    Program("stb_image-reader", "libstb", "its own", "", "-I."),
    Program("stb_vorbis", "libstb", "vorbis", "", "-I."),
    Program(
        "freetype",
        "freetype",
        "otf",
        each("src/base/ft{}.c", "base bitmap debug init system")
        + each(" src/{0}/{0}.c", "cff psaux psnames sfnt smooth"),
        "-I. -Iinclude -DFT2_BUILD_LIBRARY -DFT_CONFIG_MODULES_H=<modules.h> -DFT_CONFIG_OPTIONS_H=<options.h>",
        added={"modules.h": FONT_MODULES, "options.h": FONT_OPTIONS},
    ),
]
# Commands whose findings have labels in data/verdict-labels-held-out.tsv. No verdict or ranking may be tuned on them.
UNSEEN = [
    Program("acme", "acme", "acme", "src/[!_]*.c", "", "-o /dev/stdout @@"),
    Program(
        "gif2rgb",
        "giflib",
        "gif",
        each("{}.c", "gif2rgb [de]gif_lib getarg gif_err gif_hash gifalloc openbsd-reallocarray qprintf quantize"),
        "",
        "-1 @@",
    ),
    Program("jbgtopbm", "jbigkit", "jbig", "pbmtools/jbgtopbm.c libjbig/jbig.c libjbig/jbig_ar.c", "-Ilibjbig"),
    Program("midicsv", "midicsv", "midi", "midicsv.c midio.c getopt.c"),
    Program(
        "mkbitmap",
        "potrace",
        "bitmaps",
        each("src/{}.c", "mkbitmap bitmap_io greymap"),
        '-DVERSION="1.16" -DMKBITMAP="mkbitmap" -DHAVE_INTTYPES_H',
        "-o - @@",
    ),
    Program("mp3info", "mp3info", "mp3", "mp3*.c textfunc.c", "-lncurses", "-x -F @@"),
    Program("pngcheck", "pngcheck", "png", "pngcheck.c", "", "-v @@"),
    Program("tinyscheme", "tinyscheme", "scheme", "scheme.c", "-DUSE_DL=0 -DUSE_MATH=1"),
]
# Programs for long campaigns. No search may be tuned on them.
SET_ASIDE = [
    Program(
        "abc2midi",
        "abcmidi",
        "abc",
        each("{}.c", "parseabc store genmidi midifile queues parser2 stresspat music_utils"),
        "-DANSILIBS",
        "@@ -o /dev/null",
    ),
    Program("mujs", "mujs", "script", "one.c", "-I.", ""),
    Program(
        "mad",
        "libmad",
        "mp3",
        each("{}.c", "bit fixed frame huffman layer12 layer3 stream synth timer"),
        "-I. -DFPM_DEFAULT -DNDEBUG -DHAVE_LIMITS_H -DSIZEOF_INT=4",
        "",
    ),
    Program(
        "modplug",
        "libmodplug",
        "module",
        "src/*.cpp",
        "-Isrc -Isrc/libmodplug -Wno-register -DHAVE_STDINT_H -DHAVE_SETENV -DHAVE_SINF -lstdc++",
        "",
    ),
]
# Libraries with a libFuzzer harness, whose known bugs need a large input. data/size-bugs.tsv lists those.
LARGE_INPUTS = [
    Program(
        "cmark",
        "cmark-gfm",
        "markdown",
        each("third_party/cmark/{}.c", "src/[!m]* src/man src/map extensions/*"),
        "-Igenerated/unix -Ithird_party/cmark/src -Ithird_party/cmark/extensions -DNDEBUG",
        "",
        suite="pypi cmarkgfm 0.7.0",
        fixed_in="pypi cmarkgfm 0.8.0",
    ),
    glib(
        "attribute",
        "gio/gfileattribute.c gio/gfileinfo.c",
        "-DGIO_COMPILATION -lgio-2.0 -lgobject-2.0 -lglib-2.0",
        "gfileattribute-Fix-*",
    ),
    glib("date", "glib/gdatetime.c", GLIB_ARCHIVE, "000[1-5]-gdatetime-*"),
    glib("uri", "glib/gconvert.c", GLIB_ARCHIVE, "gconvert-Error-out-*"),
    glib("variant", "glib/gvariant-parser.c", GLIB_ARCHIVE, "gvariant-parser-*"),
    Program(
        "jq",
        "jq",
        "json",
        each("src/{}.c", "jv jv_alloc jv_aux jv_dtoa jv_dtoa_tsd jv_parse jv_print jv_unicode util")
        + " no_interpreter.c",
        "-Isrc -D_GNU_SOURCE -DIEEE_8087 -DHAVE_MEMMEM -DHAVE_PTHREAD_KEY_CREATE -DHAVE_PTHREAD_ONCE -DHAVE___THREAD",
        "",
        added={"no_interpreter.c": "void jq_get_input_cb(void *state, void *callback, void *data) {}\n"},
        suite="trixie",
        left_out="CVE-2026-32316.patch CVE-2026-54679.patch fix-abort-on-string-* fix-invalid-jv-*",
    ),
    Program(
        "expat",
        "expat",
        "xml",
        each("expat/lib/xml{}.c", "parse role tok"),
        "-Iexpat -Iexpat/lib -DHAVE_EXPAT_CONFIG_H",
        "",
        added={
            "expat/expat_config.h": defines(
                "HAVE_GETRANDOM HAVE_MEMMOVE XML_DTD XML_GE XML_NS", BYTEORDER=1234, XML_CONTEXT_BYTES=1024
            )
        },
        suite="crate expat-sys 2.1.6",
        fixed_in="bookworm",
    ),
    Program(
        "libxml2",
        "libxml2",
        "xml",
        each("{}.c", LIBXML2_PARTS),
        "-I. -Iinclude",
        "",
        added=LIBXML2_CONFIG,
        left_out="CVE-2022-40303-*",
    ),
    Program("tinyxml2", "tinyxml2", "xml", "tinyxml2.cpp", "-I. -lstdc++", "", fixed_in="trixie"),
    Program(
        "uriparser",
        "uriparser",
        "form",
        each("src/Uri{}.c", "Common Escape Memory Query"),
        "-Iinclude -DURI_NO_UNICODE",
        "",
        added={"src/UriConfig.h": ""},
        fixed_in="trixie",
    ),
]
# Parsers with a libFuzzer harness, as Debian ships them.
PARSERS = [
    Program("cjson", "cjson", "json", "cJSON.c", "-I.", ""),
    Program("http-parser", "http-parser", "http", "http_parser.c", "-I.", ""),
    Program("inih", "libinih", "ini", "ini.c", "-I.", ""),
    Program("libcsv", "libcsv", "csv", "libcsv.c", "-I.", ""),
    Program("libyaml", "libyaml", "yaml", "src/*.c", "-Iinclude -DHAVE_CONFIG_H", "", added=YAML_CONFIG),
    Program("md4c", "md4c", "markdown", "src/*.c", "-Isrc", ""),
    Program("pugixml", "pugixml", "xml", "src/pugixml.cpp", "-Isrc -DPUGIXML_NO_XPATH -lstdc++", ""),
    Program("yajl", "yajl", "json", "src/yajl.c src/yajl_[!v]*.c", "-I. -Isrc", "", added=YAJL_HEADERS),
]
PROGRAMS = {
    program.name: program for program in COMMANDS + LIBRARIES + READERS + UNSEEN + SET_ASIDE + LARGE_INPUTS + PARSERS
}
