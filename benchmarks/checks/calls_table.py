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

# For each library, each function with a public, fixed bug, and a part of that bug's line.
BUGS = {
    Library(
        "json-c",
        # This takes back the check that release 0.15 added.
        f"sed -i '/idx > SIZE_T_MAX - count/,+1d' arraylist.c && {CMAKE} -DBUILD_STATIC_LIBS=OFF -DDISABLE_WERROR=ON"
        " && make -C made",
        "env USE_VALGRIND=0 ctest --test-dir made --timeout 20",
    ): {"json_object_int_inc": "-val", "array_list_del_idx": "idx + count"},
}
