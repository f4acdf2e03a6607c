"""The Debian packages that `brink project` is measured on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Package:
    name: str
    build: str
    """A shell command. It has CC, CXX, CFLAGS and CXXFLAGS."""
    tests: str
    tool: str
    """The main tool's usual command line."""
    seeds: str
    """A shell command that puts ordinary files for that tool into $SEEDS."""


CONFIGURE = "autoreconf -fi && ./configure --disable-dependency-tracking --disable-nls && make -j2"
AS_SHIPPED = "./configure --disable-dependency-tracking --disable-nls && make -j2"

# These were chosen before `brink project` had run on any package, and nothing is tuned on them.
SET_ASIDE = [
    Package(
        "gifsicle",
        "autoreconf -fi && ./configure --disable-gifview && make -j2",
        "make check",
        "src/gifsicle -O2 @@",
        "cp logo.gif logo1.gif $SEEDS",
    ),
    Package(
        "potrace",
        CONFIGURE,
        "make check",
        "src/potrace -o - @@",
        "cp check/data/data1.p?m check/data/data1.bmp1 $SEEDS",
    ),
    Package(
        "dateutils",
        CONFIGURE,
        "make check",
        "src/dconv -S -f %s",
        "echo 2012-03-01T12:30:00 >$SEEDS/time; echo 2012-W09-4 >$SEEDS/week",
    ),
    Package(
        "jbigkit",
        'make lib CC="$CC" CFLAGS="$CFLAGS" && LIBRARY_PATH=$PWD/libjbig make pbm CC="$CC" CFLAGS="$CFLAGS"',
        "env LD_LIBRARY_PATH={tree}/libjbig make -k test",
        "pbmtools/jbgtopbm @@",
        "cp examples/ccitt2.jbg examples/xvlogo.jbg examples/mx.jbg $SEEDS",
    ),
    Package(
        "figlet",
        'make CC="$CC" LD="$CC" CFLAGS="$CFLAGS"',
        "make check",
        "figlet -d {tree}/fonts",
        "echo Hello, world >$SEEDS/text",
    ),
    Package(
        "units",
        "./configure && make units",
        "make check",
        "units -f {tree}/definitions.units",
        r"printf '3 feet\nmeters\n2^10 bytes\nbits\n' >$SEEDS/text",
    ),
    Package(
        "datamash",
        CONFIGURE,
        "make check",
        "datamash -s -g 1 sum 2 mean 2",
        r"printf 'a\t1\nb\t2.5\na\t3\n' >$SEEDS/table",
    ),
    Package(
        "lziprecover",
        './configure CXX="$CXX" CXXFLAGS="$CXXFLAGS" && make -j2',
        "make check",
        "lziprecover -cd @@",
        "cp testsuite/fox.lz testsuite/fox6.lz $SEEDS",
    ),
]
