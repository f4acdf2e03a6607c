"""The libraries on which calls in tests are measured. Each build is a shell command that has CC, CXX and their flags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    name: str
    build: str
    tests: str
    """The command that runs the tests."""
    suite: str = "bookworm"
    left_out: str = ""
    """Patterns for those of Debian's patches that are taken back."""


CMAKE = "cmake -S . -B made -DCMAKE_BUILD_TYPE=None"
LIBTOOL = "autoreconf -fi && ./configure --disable-dependency-tracking --disable-static"

# These were chosen before calls in tests were built. None has a harness.
SET_ASIDE = [
    Library("libltc", f"{LIBTOOL} && make -C src && make -C tests ltcencode ltcdecode ltcloop", "make -C tests check"),
    Library("libfastjson", f"{LIBTOOL} && make && make -C tests check TESTS=", "make -C tests check"),
    Library(
        "qrencode",
        f"{CMAKE} -DWITH_TESTS=ON -DWITH_TOOLS=OFF && make -C made",
        "ctest --test-dir made --timeout 20 -E monkey",
    ),
    Library(
        "libcork",
        f"sed -i s/-Werror// CMakeLists.txt && DEB_VERSION_UPSTREAM=1.0.0 {CMAKE} -DENABLE_SHARED=OFF && make -C made",
        "ctest --test-dir made --timeout 20 -R test- -E subprocess",
    ),
    Library(
        "cctz",
        f"sed -i '/cctz_benchmark/d; s/ AND NOT benchmark_FOUND//; s/FATAL_ON_MISSING_REQUIRED_PACKAGES//' CMakeLists.txt && {CMAKE} -DBUILD_TOOLS=OFF -DBUILD_EXAMPLES=OFF && make -C made",
        "ctest --test-dir made --timeout 20",
    ),
    Library("double-conversion", f"{CMAKE} -DBUILD_TESTING=ON && make -C made", "ctest --test-dir made --timeout 20"),
]

# A large library is built in part: the files with the bug, and the tests that call its function. The rest is the machine's.
GLIB = "$CC $CFLAGS -DGLIB_COMPILATION -DGIO_COMPILATION -I. -Iglib -Igio -Igmodule $(pkg-config --cflags gio-2.0)"
XML = "$CC $CFLAGS -I. -I/usr/include/libxml2"
PCRE2 = "$CC $CFLAGS -DHAVE_CONFIG_H -DPCRE2_CODE_UNIT_WIDTH=8 -Isrc"

# For each library, each function with a public, fixed bug, and a part of that bug's line.
BUGS = {
    Library(
        "json-c",
        # This takes back two checks that release 0.15 added.
        "sed -i '/idx > SIZE_T_MAX - count/,+1d' arraylist.c && sed -i 's/ || len > INT_MAX - offset//' printbuf.c"
        f" && {CMAKE} -DBUILD_STATIC_LIBS=OFF -DDISABLE_WERROR=ON"
        " && make -C made",
        "env USE_VALGRIND=0 ctest --test-dir made --timeout 20",
    ): {"json_object_int_inc": "-val", "array_list_del_idx": "idx + count", "printbuf_memset": "offset + len"},
    Library(
        "glib2.0",
        "printf '#define GETTEXT_PACKAGE \"glib20\"\\n#define SIZEOF_CHAR 1\\n' > config.h"
        f" && {GLIB} -c glib/gbytes.c gio/gbufferedinputstream.c"
        f" && {GLIB} glib/tests/bytes.c gbytes.o -lglib-2.0 -o bytes"
        f" && {GLIB} gio/tests/buffered-input-stream.c gbufferedinputstream.o $(pkg-config --libs gio-2.0) -o buffered",
        "sh -c './bytes && ./buffered'",
        left_out="CVE-2026-0988.patch",
    ): {"g_bytes_new_from_bytes": "offset + length", "g_buffered_input_stream_peek": "offset + count"},
    Library(
        "libxml2",
        # The other tests of this program write outside their folder, and use the network.
        'for it in STRING_H STDLIB_H CTYPE_H LIMITS_H; do echo "#define HAVE_$it"; done > config.h'
        " && sed -i 's/ret = testlibxml2()/ret = test_xmlStringGetNodeList()/; s/ret = test_module(.*)/ret = 1/' testapi.c"
        " && sed -i '1i static int test_xmlStringGetNodeList(void);' testapi.c"
        f" && {XML} -c tree.c buf.c && {XML} testapi.c tree.o buf.o -lxml2 -o testapi",
        "./testapi",
    ): {"xmlStringGetNodeList": "charval * 10"},
    Library(
        "pcre2",
        "CC=clang-19 CFLAGS=-O0 ./configure --enable-jit --disable-shared --disable-dependency-tracking"
        f" && make libpcre2-8.la && {PCRE2} -c src/pcre2_jit_compile.c"
        f" && {PCRE2} -UPCRE2_CODE_UNIT_WIDTH src/pcre2_jit_test.c pcre2_jit_compile.o .libs/libpcre2-8.a -o jit_test",
        "./jit_test",
        suite="bullseye",
    ): {"pcre2_jit_stack_create_8": "maxsize + STACK_GROWTH_RATE"},
    Library(
        "libarchive",
        "CC=clang-19 CFLAGS=-O0 ./configure --disable-acl --without-xml2 --without-expat --without-openssl"
        " --without-nettle --without-bz2lib --without-lzma --without-zstd --without-lz4 --without-libb2"
        " && clang-19 -w -DHAVE_CONFIG_H -I. -c libarchive/*.c && ar rc plain.a *.o"
        " && grep -h ^DEFINE_TEST libarchive/test/test_write_format_zip.c > list.h"
        " && $CC $CFLAGS -DHAVE_CONFIG_H -I. -Ilibarchive -Ilibarchive/test -Itest_utils test_utils/test_*.c"
        " libarchive/test/read_open_memory.c libarchive/test/test_write_format_zip.c libarchive/archive_entry.c"
        " libarchive/archive_write_set_format_zip.c plain.a -lz -o zip_test",
        "./zip_test -r libarchive/test test_write_format_zip_traditional_pkware_encryption",
    ): {"archive_write_zip_header": "entry_compressed_size +="},
}
