"""Small valid files of several formats, which serve as seeds."""

import struct

SIDE = 16
PIXELS = bytes((x * 16, y * 16, (x + y) * 8)[part] for y in range(SIDE) for x in range(SIDE) for part in range(3))
PPM = b"P6\n%d %d\n255\n" % (SIDE, SIDE) + PIXELS
# Four bands of a quiet tone, in a long window.
AAC_CHANNEL = f"{136:08b} 0 00 0 000100 0 0001 00100 0000 0 0 0 10000 10001 0 10010"
AAC_MONO, AAC_PAIR = f"000 0000 {AAC_CHANNEL}", "001 {:04b} 0" + 2 * AAC_CHANNEL
# A fill element of 14 bytes with band replication: a header, and one flat envelope.
AAC_REPLICATION = "110 1110" + "1101 1 1 0101 1001 000 00 0 0 0 00 00 1".replace(" ", "").ljust(8 * 14, "0")
ASSEMBLY = """\tprocessor 6502
size\tequ 300 * 20 + 7 - $10
\torg $1000
start\tlda #<[table + [size >> 4]]
\tldx #-3 & 255
\tbne start
\talign 8
\trorg $2000
table\tdc.w 1000 / 3, -size, 1 << 9 | %1010, 017 % 5
\trend
\tds 4, 255
\trepeat 2
\tdc.l 70000, "ab"
\trepend
"""
CROSS_ASSEMBLY = """\tcpu 6502
size = 300 * 20 + 7 - $10
\t* = $1000
\tcode
start\tlda #(table + (size >> 4)) & 255
\tbne start
table\tdw 1000 / 3, -size, 1 << 9 | %1010, 17Q % 5, 0FFH
\tds 4, 255
\tdl 70000
\talign even
\tcode
"""
REMINDERS = [
    (
        "SET a 1200 * 30 + 7 - 40 / 3 % 5\nSET d '2001-02-03' + 40\nSET t 10:30 + 90\nSET w '2001-02-03@10:30' - 500\n"
        'MSG [a] [d] [t] [w] [abs(-a)] [date(2001, 2, 3)] [ord(22)] [substr("abcdef", 2, 4)] [coerce("INT", "123")]\n'
    ),
    (
        "OMIT 25 Dec\nREM 3 Feb 2001 +10 *7 AT 10:30 +15 *5 DURATION 1:30 PRIORITY 500 MSG %b %1 %3\n"
        "REM Mon 1 --2 SCANFROM -7 UNTIL 2002-01-01 MSG a\nREM 5 -3 ++4 MSG b\n"
    ),
    (
        'MSG [easterdate(2001)] [hebdate(3, "Adar", today(), 5761)] [time(10, 30)] [daysinmon(2, 2004)]\n'
        "MSG [slide(today(), 3)] [weekno(today(), 1, 29)] [moondate(2)] [dusk()] [datetime(2001, 2, 3, 4, 5) + 60]\n"
    ),
]
SCRIPTS = [
    'var a = [3, 1, 2].sort(), s = "hello";\nfor (var i = 0; i < a.length; i++) s += a[i] * 2;\ns.slice(1, 4);\n',
    "function f(n) { return n < 2 ? 1 : n * f(n - 1); }\nJSON.stringify({x: f(5), y: /a+b/.test('aab')});\n",
]
TERMINAL_TEXTS = [
    "one\x1b[3;5Htwo\x1b[2A\x1b[3B\x1b[4C\x1b[2D\x1b[1E\x1b[1F\x1b[7G\x1b[2a\x1b[2e\x1b[3d\x1b[1j\x1b[1k\u00e9\r\n",
    "\x1b[2;7r\x1b[?6h\x1b[2;3fab\x1b[2b\x1b[2@\x1b[1P\x1b[3X\x1b[1L\x1b[1M\x1b[2S\x1b[1T\x1b[38;5;100mc\x1b[6n",
]
DATES = ["2024-03-09T14:25:07Z", "2019-W32-5 08:30:00.250+02:00"]
FILE_NAMES = ["notes.txt", "Résumé 2024.pdf"]
PATHS = ["/usr/share/doc/README.md", "/home/ana/My Documents/café menu.pdf"]
FORM = "name=Ana Silva\ncity=São Paulo\nquery=tea & biscuits\npage=2\nsubscribe\n"
CSV = 'name,city,note\r\nAna,Porto,"likes tea, and ""biscuits"""\r\nRené,Lyon,\r\n'
INI = "; Settings\n[server]\nname = example\nport = 8080\n\n[paths]\nlogs = /var/log ; kept for a week\n"
HTTP_REQUESTS = [
    "GET /docs/index.html?page=2#top HTTP/1.1\r\nHost: example.org\r\nAccept: */*\r\n\r\n",
    "POST /form HTTP/1.1\r\nHost: example.org\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
]
YAML = """%YAML 1.1
---
name: &who "Zoë"
tags: [admin, editor]
address:
  city: Köln
  owner: *who
steps:
  - run: !!str make
  - note: |
      Two
      lines
"""
JSON_TEXTS = [
    '{"name": "Zoë", "age": 31, "tags": ["admin", "editor"], "address": {"city": "Köln", "zip": null}}\n',
    '[{"id": 1, "text": "She said \\"hi\\".\\nThen she left \\u2014 quickly.", "score": -2.5e3, "seen": true}]\n',
]
VARIANTS = [
    "{'name': <'Ana'>, 'size': <(640, 480)>, 'scale': <1.5>, 'recent': <['a.txt', 'b.txt']>}",
    "(uint32 7, b'/home/ana', @ms nothing, [true, false], \"two\\nlines\")",
]
MARKDOWN = """# Shopping

Buy *fresh* fruit at [the market](https://example.org/market), and ~~no~~ `bread`.

- [x] Apples
- [ ] Pears

| Fruit | Count | Price |
|-------|------:|:-----:|
| Apple | 3     | 1.20  |
| Pear  | 12    | 0.80  |

> Bring a bag.
"""
XML_TEXTS: list[bytes | str] = [
    """<?xml version="1.0" encoding="UTF-8"?>
<library xmlns:x="urn:example">
  <!-- Two books -->
  <book id="1" x:lang="fr"><title>Émile &amp; Sophie</title></book>
  <book id="2"><title>C</title><code><![CDATA[if (a < b) return;]]></code></book>
</library>
""",
    """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE note [
  <!ELEMENT note (to+, (body | link)*)>
  <!ELEMENT to (#PCDATA)>
  <!ELEMENT body (#PCDATA)>
  <!ELEMENT link EMPTY>
  <!ATTLIST note from CDATA #REQUIRED>
  <!ENTITY firm "Example Ltd">
]>
<note from="René at &firm;"><to>Ana</to><body>Greetings from &firm;.</body></note>
""".encode("latin-1"),
]


def bmp() -> bytes:
    header = struct.pack("<2sI4xI", b"BM", 54 + len(PIXELS), 54)
    return header + struct.pack("<3I2H6I", 40, SIDE, SIDE, 1, 24, 0, len(PIXELS), 2835, 2835, 0, 0) + PIXELS


def tiff() -> bytes:
    """One strip of uncompressed RGB."""
    short, long, after = 3, 4, 8 + len(PIXELS)
    tags = [(256, short, 1, SIDE), (257, short, 1, SIDE), (258, short, 3, after), (259, short, 1, 1)]
    tags += [(262, short, 1, 2), (273, long, 1, 8), (277, short, 1, 3), (278, short, 1, SIDE)]
    tags += [(279, long, 1, len(PIXELS)), (284, short, 1, 1)]
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<2H2I", *tag) for tag in tags) + bytes(4)
    return struct.pack("<2sHI", b"II", 42, after + 6) + PIXELS + struct.pack("<3H", 8, 8, 8) + directory


def adts(channels: int, elements: str) -> bytes:
    """Two frames of AAC-LC at 22,050 Hz. `channels` is the number of a standard layout."""
    bits = f"{elements} 111".replace(" ", "")
    size = (len(bits) + 7) // 8
    header = 0xFFF15C << 32 | channels << 30 | (7 + size) << 13 | 0x1FFC
    return 2 * (header.to_bytes(7, "big") + int(bits.ljust(8 * size, "0"), 2).to_bytes(size, "big"))


def aac() -> dict[str, bytes]:
    surround = f"{AAC_MONO} {AAC_PAIR.format(0)} {AAC_PAIR.format(1)} 011 0000 {AAC_CHANNEL}"
    return {
        "mono.aac": adts(1, AAC_MONO),
        "stereo.aac": adts(2, AAC_PAIR.format(0)),
        "replicated.aac": adts(1, AAC_MONO + AAC_REPLICATION),
        "surround.aac": adts(6, surround),
    }


def xls() -> bytes:
    """A workbook of a string, three numbers and a date, as the only stream of a compound file."""
    records = [
        (0x809, struct.pack("<4H2I", 0x600, 5, 3515, 1996, 0, 6)),
        (0x0E0, struct.pack("<2H16x", 0, 0)),
        (0x0E0, struct.pack("<2H16x", 0, 14)),
        (0x0FC, struct.pack("<2IHB", 1, 1, 5, 0) + b"Total"),
        (0x00A, b""),
        (0x809, struct.pack("<4H2I", 0x600, 16, 3515, 1996, 0, 6)),
        (0x0FD, struct.pack("<3HI", 0, 0, 0, 0)),
        (0x203, struct.pack("<3Hd", 0, 1, 0, 2.5)),
        (0x0BD, struct.pack("<2HHIHIH", 1, 0, 0, 7 << 2 | 2, 0, 9 << 2 | 2, 1)),
        (0x27E, struct.pack("<3HI", 2, 0, 1, 44000 << 2 | 2)),
        (0x00A, b""),
    ]
    book = b"".join(struct.pack("<2H", kind, len(body)) + body for kind, body in records).ljust(256, b"\0")

    def entry(name: str, kind: int, child: int, start: int, size: int) -> bytes:
        wide = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36x2i4x", wide, len(wide), kind, 1, -1, -1, child, start, size)

    magic = bytes.fromhex("d0cf11e0a1b11ae1")
    sectors = [
        struct.pack("<8s16x5H10x8i", magic, 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, 2, 1, -2, 0) + bytes(4),
        struct.pack("<4i", -3, -2, -2, -2),
        (entry("Root Entry", 5, 1, 3, len(book)) + entry("Workbook", 2, -1, 0, len(book))).ljust(512, b"\0"),
        struct.pack("<4i", 1, 2, 3, -2),
        book,
    ]
    return b"".join(sector.ljust(512, b"\xff") for sector in sectors)


def mpeg() -> bytes:
    """MPEG-1 video of 16 by 16 pixels: an intra picture and a predicted one."""
    blocks = "01 11 110 0110 10 " * 4 + "01 1 10 " * 2
    units = [
        (0xB3, f"{16:012b} {16:012b} 0001 0011 {1000:018b} 1 {20:010b} 000"),
        (0xB8, "0 00000 000000 1 000000 000000 1 0"),
        (0x00, f"{0:010b} 001 {0xFFFF:016b} 0"),
        (0x01, f"01000 0 1 1 {blocks}"),
        (0x00, f"{1:010b} 010 {0xFFFF:016b} 0 001 0"),
        (0x01, "01000 0 1 1 1 1 1010 10 0110 10"),
        (0xB7, ""),
    ]
    video = b""
    for code, fields in units:
        bits = fields.replace(" ", "")
        video += bytes([0, 0, 1, code, *(int(bits[n : n + 8].ljust(8, "0"), 2) for n in range(0, len(bits), 8))])
    return video


def xm() -> bytes:
    """An XM module: one looped sample with an envelope, and four rows with slides, vibrato and an offset."""
    rows = bytes([49, 1, 0x40, 4, 0x48, 52, 1, 0x30, 1, 8, 55, 1, 0, 3, 16, 49, 1, 0, 9, 0])
    song = b"Extended Module: " + struct.pack(
        "<20sB20sHI8H256x", b"tune", 26, b"FastTracker v2.00   ", 0x104, 276, 1, 0, 1, 1, 1, 1, 2, 125
    )
    song += struct.pack("<IBHH", 9, 0, 4, len(rows)) + rows
    song += struct.pack("<I23xHI96x4H40x48x", 263, 1, 40, 0, 64, 8, 20) + struct.pack(
        "<14BH22x", 2, *[0] * 7, 1, 0, 0, 2, 4, 8, 128
    )
    song += struct.pack("<3I6B22x", 32, 0, 32, 64, 0, 1, 128, 0, 0) + bytes([8] * 32)
    return song


def opus(mode: int) -> bytes:
    """Two short packets and a lost one. Any bits make a valid frame."""
    return b"".join(bytes([25, mode, *(step * n % 256 for n in range(5, 29))]) for step in [37, 29]) + b"\0"


ACME_ASSEMBLY = """* = $1000
size = 3 * 40 + 7 / 2 - (1 << 4) % 5
start lda #<size
  ldx #%101
loop sta $0400,x
  dex
  bne loop
  !byte 1, size >> 2, 2 ^ 3, int(1.5 * 4)
  !word start + 2
  !fill 4, $ea
  !align 7, 0
  !for i, 1, 3 { !byte i }
"""
SCHEME = """(define (square n) (* n n))
(define cells (make-vector 3 0))
(vector-set! cells 1 (+ (square 12) (- 7 2) (quotient 9 4) (modulo 9 4)))
(display (vector-ref cells 1))
(display (substring (make-string 5 #\\a) 1 3))
(display (inexact->exact (round (/ 7.5 2))))
"""


def midi() -> bytes:
    """One track with a name, a tempo, a time signature and a note."""
    events = bytes.fromhex("00ff0302 6869 00ff5103 07a120 00ff5804 04021808 00c005 00903c40 8100803c00 00ff2f00")
    return b"MThd" + struct.pack(">IHHH", 6, 0, 1, 96) + b"MTrk" + struct.pack(">I", len(events)) + events
