"""Fuzz harnesses that ship in Debian's sources: how each is built under OSS-Fuzz's conventions, and its seed."""

import plistlib
import struct
from dataclasses import dataclass

from benchmarks.checks.packages_table import SUFFIXES


@dataclass(frozen=True)
class Project:
    """`build` is for the shell, in a copy of the source, with OSS-Fuzz's variables set."""

    package: str
    sanitizer: str
    build: str
    # Each harness that the build leaves, with a small valid input. Some start with bytes that choose options.
    seeds: dict[str, bytes]


def link(name: str, *inputs: str) -> str:
    """Links the harness `name` as OSS-Fuzz asks: with the C++ compiler, whatever its language."""
    return f"$CXX $CXXFLAGS {' '.join(inputs)} $LIB_FUZZING_ENGINE -o {name}"


def link_c(name: str, source: str, *libraries: str) -> str:
    return f"$CC $CFLAGS -c {source} -o {name}.o && {link(name, f'{name}.o', *libraries)}"


def cmake(options: str, targets: str) -> str:
    return (
        f"cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=None -DBUILD_SHARED_LIBS=OFF {options} && ninja -j1 -C out {targets}"
    )


def der(tag: int, *parts: bytes) -> bytes:
    """An ASN.1 value of under 128 bytes."""
    return bytes([tag, sum(map(len, parts))]) + b"".join(parts)


JSON = b'{"name": "text", "list": [1, 2.5, true]}'
XML = b'<?xml version="1.0"?>\n<list kind="short"><item>text</item></list>\n'
PLIST = {"name": "text", "list": [1, 2.5, True]}
# The distinguished name CN=example.
NAME = der(0x30, der(0x31, der(0x30, der(0x06, b"\x55\x04\x03"), der(0x0C, b"example"))))

# All of NSS takes many minutes. These files have the decoder, and the templates that the harness gives it.
# Their other functions call the rest of NSS, but never run.
NSS_FILES = (
    "util/quickder util/secport util/secasn1d util/secasn1u util/secasn1e util/secitem util/templates util/utf8 "
    "certdb/certdb certdb/crl certdb/secname certdb/certxutl certhigh/certreq cryptohi/seckey cryptohi/secsign "
    "pk11wrap/pk11pk12 pkcs7/certread"
)
NSS_FLAGS = "$(pkg-config --cflags nspr) $(printf -- '-I%s ' lib/*/ lib/freebl/*/) -DXP_UNIX"
NSS = [
    "cd nss",
    f"$CC $CFLAGS {NSS_FLAGS} -c {' '.join(f'lib/{file}.c' for file in NSS_FILES.split())}",
    link(
        "quickder",
        NSS_FLAGS,
        "fuzz/quickder_target.cc fuzz/asn1_mutators.cc fuzz/shared.cc *.o $(pkg-config --libs nspr)",
        "-Wl,-z,now,--unresolved-symbols=ignore-all",
    ),
]

PROJECTS = [
    Project(
        "cjson",
        "undefined",
        "$CC $CFLAGS -c cJSON.c && " + link_c("read", "fuzzing/cjson_read_fuzzer.c", "cJSON.o"),
        {"read": b"0000" + JSON + b"\0"},
    ),
    Project(
        "cmark",
        "address",
        cmake("-DCMARK_SHARED=OFF -DCMARK_TESTS=OFF", "cmark_static")
        + " && "
        + link_c("cmark-fuzz", "-Isrc -Iout/src test/cmark-fuzz.c", "out/src/libcmark.a"),
        {"cmark-fuzz": struct.pack("<ii", 0, 72) + b"# Title\n\nSome *text*.\n"},
    ),
    Project(
        "expat",
        "address",
        "cd expat && ./configure --disable-shared --without-docbook && make -C lib && "
        + link_c("parse", "-Ilib -DENCODING_FOR_FUZZING=UTF-8 fuzz/xml_parse_fuzzer.c", "lib/.libs/libexpat.a"),
        {"expat/parse": XML},
    ),
    Project(
        "fmtlib",
        "undefined",
        cmake(
            "-DFMT_DOC=OFF -DFMT_TEST=OFF -DFMT_FUZZ=ON -DFMT_FUZZ_LINKMAIN=OFF -DFMT_FUZZ_LDFLAGS=$LIB_FUZZING_ENGINE",
            "one-arg-fuzzer",
        ),
        {"out/bin/one-arg-fuzzer": b"\6" + (42).to_bytes(16, "little") + b"value {:>8}"},
    ),
    Project(
        "jansson",
        "undefined",
        "./configure --disable-shared --enable-ossfuzzers && make",
        {"test/ossfuzz/json_load_dump_fuzzer": bytes(17) + JSON},
    ),
    Project(
        "libjsoncpp",
        "address",
        cmake("-DJSONCPP_WITH_TESTS=OFF -DBUILD_OBJECT_LIBS=OFF", "jsoncpp_static")
        + " && "
        + link("fuzz", "-Iinclude src/test_lib_json/fuzz.cpp out/lib/libjsoncpp.a"),
        {"fuzz": bytes(4) + JSON},
    ),
    Project(
        "libplist",
        "address",
        " && ".join(
            [
                "./configure --disable-shared --without-cython && make -C libcnary && make -C src libplist-2.0.la",
                *(
                    link(name, f"-Iinclude fuzz/{name}_fuzzer.cc src/.libs/libplist-2.0.a")
                    for name in ["bplist", "xplist"]
                ),
            ]
        ),
        {"bplist": plistlib.dumps(PLIST, fmt=plistlib.FMT_BINARY), "xplist": plistlib.dumps(PLIST)},
    ),
    Project(
        "libpsl",
        "undefined",
        f"meson setup out --buildtype plain -Ddefault_library=static -Druntime=no -Dbuiltin=false {SUFFIXES}"
        " && ninja -j1 -C out src/libpsl.a && "
        + link_c("load", "-Iout -Iout/include fuzz/libpsl_load_fuzzer.c", "out/src/libpsl.a"),
        {"load": b"// A comment\ncom\nco.uk\n"},
    ),
    Project("nss", "address", " && ".join(NSS), {"nss/quickder": NAME}),
    Project(
        "pugixml",
        "undefined",
        " && ".join(
            [
                "$CXX $CXXFLAGS -c src/pugixml.cpp",
                *(link(name, f"tests/fuzz_{name}.cpp pugixml.o") for name in ["parse", "xpath"]),
            ]
        ),
        {"parse": XML, "xpath": b"/list/item[@kind = 'short']"},
    ),
    # Its library is a shared one.
    Project(
        "snappy",
        "address",
        cmake(
            "-DSNAPPY_FUZZING_BUILD=ON -DBUILD_SHARED_LIBS=ON -DSNAPPY_BUILD_TESTS=OFF -DSNAPPY_BUILD_BENCHMARKS=OFF",
            "snappy_uncompress_fuzzer",
        ),
        # The length, and one literal.
        {"out/snappy_uncompress_fuzzer": b"\x09\x20some text"},
    ),
]
