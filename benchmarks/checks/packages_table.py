"""Debian packages that no other benchmark uses: how each is configured, built and tested."""

import re
from dataclasses import dataclass

# How each test runner says that a test has passed. The group is the test's name.
AUTOMAKE = r"^PASS: (.+)"
CTEST = r"Test +#\d+: (\S+) \.* +Passed"
MESON = r"^ *\d+/\d+ (.+?) +OK +[\d.]+s"
GOOGLETEST = r"\[ +OK \] (\S+)"


@dataclass(frozen=True)
class Package:
    """Its commands are for the shell, in a copy of the source."""

    name: str
    system: str
    configure: str
    # The step that is timed. It builds the test programs too.
    make: str
    test: str
    # Patterns for the tests that pass. Without any, the exit status of the suite is its one test.
    passes: tuple[str, ...] = ()
    language: str = "C"


def autotools(name: str, options: str = "", top: str = ".", tests: str = ".", language: str = "C") -> Package:
    """`top` is the folder of the configure script, and `tests` that of the suite within it."""
    configure = f"cd {top} && ./configure --disable-static {options}"
    make = f"cd {top} && make MAKEINFO=true && make -C {tests} check TEST_LOGS="
    return Package(name, "autotools", configure, make, f"make -k -C {top}/{tests} check", (AUTOMAKE,), language)


def cmake(name: str, options: str = "", language: str = "C", only: str = "", cases: str = GOOGLETEST) -> Package:
    """`only` names the test programs to build and run, where all would take many minutes."""
    configure = f"cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=None {options}"
    chosen = "|".join(map(re.escape, only.split())) or ".*"
    test = f"ctest --test-dir out --verbose -R '^({chosen})$'"
    return Package(name, "CMake", configure, f"ninja -j1 -C out {only}", test, (CTEST, cases), language)


def meson(name: str, options: str = "", language: str = "C", only: str = "") -> Package:
    """`only` names the tests to run."""
    test = f"meson test -C out --no-rebuild --num-processes 1 --timeout-multiplier 20 {only}"
    configure = f"meson setup out --buildtype plain --wrap-mode nodownload {options}"
    return Package(name, "Meson", configure, "ninja -j1 -C out", test, (MESON,), language)


# Debian keeps libpsl's data in the package publicsuffix.
SUFFIXES = (
    "-Dpsl_file=/usr/share/publicsuffix/public_suffix_list.dat "
    "-Dpsl_testfile=/usr/share/doc/publicsuffix/examples/test_psl.txt"
)
# Its other tests replay a fuzzer's corpus.
PSL_TESTS = "is-public is-public-all is-public-builtin is-cookie-domain-acceptable registrable-domain"
PEGTL_TESTS = "ascii_classes contrib_integer contrib_json contrib_parse_tree contrib_uri file_mmap rule_try_catch"

PACKAGES = [
    # The interpreters.
    autotools("jq", "--disable-maintainer-mode --disable-valgrind --disable-docs"),
    Package("mawk", "autotools", "./configure", "make", "make -k check", (r"^([^/\n]+) OK$",)),
    autotools("expat", "--without-docbook", top="expat"),
    autotools("jansson"),
    autotools("libb2", "--disable-native --disable-openmp"),
    autotools("libexif", "--disable-nls --disable-docs", tests="test"),
    Package("libltc", "autotools", "./configure", "make && make -C tests ltcencode ltcdecode ltcloop", "make check"),
    autotools("libonig", tests="test"),
    autotools("libplist", "--without-cython"),
    autotools("libtasn1-6", "--disable-doc --disable-valgrind-tests --disable-gcc-warnings", tests="tests"),
    autotools("libyaml"),
    autotools("patchelf", language="C++17"),
    cmake("brotli"),
    cmake("cjson", "-DENABLE_CJSON_UTILS=ON -DENABLE_CUSTOM_COMPILER_FLAGS=OFF", cases=r":(\w+):PASS"),
    cmake("cmark", "-DCMARK_STATIC=OFF"),
    cmake("double-conversion", "-DBUILD_TESTING=ON", "C++"),
    cmake("fmtlib", "-DCMAKE_CXX_STANDARD=20 -DFMT_DOC=OFF", "C++20", only="args-test printf-test"),
    cmake("json-c", "-DBUILD_STATIC_LIBS=OFF -DDISABLE_WERROR=ON"),
    cmake("libogg"),
    cmake("snappy", "-DBUILD_SHARED_LIBS=ON -DSNAPPY_ENABLE_RTTI=ON -DSNAPPY_BUILD_BENCHMARKS=OFF", "C++"),
    cmake("tao-pegtl", language="C++17", only=" ".join(f"pegtl-test-{name}" for name in PEGTL_TESTS.split())),
    Package(
        "yajl",
        "CMake",
        "cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=None",
        "ninja -j1 -C out",
        "ninja -C out test test-api",
        (r"test ?\((\S+)\): SUCCESS",),
    ),
    meson("fribidi", "-Ddocs=false"),
    meson("libjsoncpp", "-Ddefault_library=shared", "C++"),
    meson("libpsl", f"-Druntime=no {SUFFIXES}", only=" ".join(f"test-{name}" for name in PSL_TESTS.split())),
    meson("serd", "-Ddocs=disabled"),
    meson("tinyxml2", language="C++"),
    Package("http-parser", "make", "true", "make test_g test_fast", "make test", (r"^(.+) okay",)),
    Package("libdeflate", "make", "true", "make all test_programs", "make check"),
]
