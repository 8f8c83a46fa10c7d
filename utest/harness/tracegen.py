# SPDX-License-Identifier: MIT
"""Writes trace.dat files, sharing nothing with flyrec's own writer.

    trace = Trace(version=6, big_endian=True, long_size=4)
    tick = trace.add_format("test", "tick", ["int n", "char tag[8]"], '"n=%d", REC->n')
    trace.tasks[7] = "worker"
    trace.top.cpu(0).event(1000, tick(pid=7, n=1, tag="a"))
    trace.write(path)

The layouts are those of trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5).
"""
import enum
import io
import re
import struct
import zlib
from collections import namedtuple

import zstandard


class Id(enum.IntEnum):
    """Options and sections share one space of ids."""
    OPTIONS = 0
    DATE = 1
    CPUSTAT = 2
    BUFFER = 3
    TRACECLOCK = 4
    UNAME = 5
    HOOK = 6
    OFFSET = 7
    CPUCOUNT = 8
    VERSION = 9
    TRACEID = 11
    TIME_SHIFT = 12
    GUEST = 13
    TSC2NSEC = 14
    STRINGS = 15
    HEADER_INFO = 16
    FTRACE_EVENTS = 17
    EVENT_FORMATS = 18
    KALLSYMS = 19
    PRINTK = 20
    CMDLINES = 21
    BUFFER_TEXT = 22
    BTF_FILE = 23
    LAST_BOOT_INFO = 24
    MODULES_FILE = 25


UNCOUNTED = -1  # for Cpu.new_page(lost=...)
DELTA_BITS = 27
PADDING, TIME_EXTEND, TIME_STAMP = 29, 30, 31
SKIPPABLE_FRAME = 0x184D2A50

COMMON_FIELDS = ("unsigned short common_type", "unsigned char common_flags",
                 "unsigned char common_preempt_count", "int common_pid")
TYPE_SIZES = {"char": 1, "bool": 1, "short": 2, "int": 4, "pid_t": 4, "long long": 8,
              **{f"{sign}{8 * size}": size for sign in "us" for size in (1, 2, 4, 8)}}

HEADER_EVENT = """# compressed entry header
\ttype_len    :    5 bits
\ttime_delta  :   27 bits
\tarray       :   32 bits

\tpadding     : type == 29
\ttime_extend : type == 30
\ttime_stamp : type == 31
\tdata max type_len  == 28
"""

Field = namedtuple("Field", "declaration name offset size signed element_size location")


def as_bytes(text):
    return text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)


def string(text):
    return as_bytes(text) + b"\0"


def round_up(value, unit):
    return value + -value % unit


def field_line(declaration, offset, size, signed):
    return f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{int(signed)};\n"


def notice_for(trace, path):
    """What a reader says of it. Only a recording that was never finished has gap chunks."""
    has_gap_chunks = trace.gaps and trace.top.cpus
    return (f"flyrec: {path}: the recording is cut, so its end is missing: "
            "its recorder was killed or is still running\n") if has_gap_chunks else ""


class Format:
    """An event type, laid out as a C struct. Calling it gives the bytes of one event."""

    def __init__(self, trace, event_id, system, name, declarations, print_fmt):
        self.trace, self.id, self.system, self.name = trace, event_id, system, name
        self.fields, self.size = [], 0
        for declaration in (*COMMON_FIELDS, *declarations):
            self._add_field(declaration)
        lines = [field_line(f.declaration, f.offset, f.size, f.signed) for f in self.fields]
        lines.insert(len(COMMON_FIELDS), "\n")
        self.text = (f"name: {name}\nID: {event_id}\nformat:\n{''.join(lines)}\n"
                     f"print fmt: {print_fmt}\n")

    def _add_field(self, declaration):
        location, kind, name, count = re.fullmatch(
            r"(?:(__data_loc|__rel_loc) )?(.*?)(?:\[\])? ?\b(\w+)(?:\[(\d*)\])?",
            declaration).groups()
        plain = re.sub(r"\b(unsigned|signed|const) ", "", kind)
        element_size = TYPE_SIZES.get(plain, 4 if plain.startswith("enum") else
                                      self.trace.long_size)
        size = 4 if location else element_size * (1 if count is None else int(count or 0))
        signed = not re.match(r"u|bool|size_t|char|const char|enum|.*\*", kind)
        offset = round_up(self.size, 4 if location else element_size)
        self.fields.append(Field(declaration, name, offset, size, signed, element_size, location))
        self.size = offset + size

    def _encode(self, field, value):
        if isinstance(value, int):
            return self.trace.uint(field.size, value)
        if isinstance(value, list):
            return b"".join(self.trace.uint(field.element_size, item) for item in value)
        return string(value) if isinstance(value, str) else value

    def __call__(self, pid=0, /, **values):
        """A value is a number, a list of numbers, text or bytes; what is left out is zero.

        `pid=` sets common_pid, unless the event has a field of that name. A number given for a
        __data_loc field is stored as the location itself.
        """
        if all(field.name != "pid" for field in self.fields):
            pid = values.pop("pid", pid)
        values = {"common_type": self.id, "common_pid": pid, **values}
        data = bytearray(self.size)
        for field in self.fields:
            value = values.pop(field.name, 0)
            encoded = self._encode(field, value)
            if field.location and not isinstance(value, int):
                base = field.offset + 4 if field.location == "__rel_loc" else 0
                where = len(encoded) << 16 | len(data) - base
                data += encoded
                encoded = self.trace.uint(4, where)
            encoded = encoded[:field.size or None]
            data[field.offset:field.offset + len(encoded)] = encoded
        assert not values, f"{self.name} has no fields {list(values)}"
        return bytes(data)


class Cpu:
    """One CPU's ring-buffer pages."""

    def __init__(self, trace, page_size):
        self.trace, self.page_size = trace, page_size
        self.runs = []  # (whole pages, how many times they repeat)
        self._entries = None
        self._start = self._now = self._lost = 0

    def new_page(self, ts, lost=0):
        self.close_page()
        self._entries, self._start, self._now, self._lost = bytearray(), ts, ts, lost
        return self

    def close_page(self):
        if self._entries is None:
            return
        long_size = self.trace.long_size
        # The kernel's flags are negative ints, so they fill the upper half of a 64-bit long.
        flags = 0 if not self._lost else -1 << 31 if self._lost == UNCOUNTED else -1 << 30
        count = self.trace.uint(long_size, self._lost) if self._lost > 0 else b""
        page = (self.trace.uint(8, self._start) +
                self.trace.uint(long_size, flags | len(self._entries)) + self._entries + count)
        assert len(page) <= self.page_size
        self._entries = None
        self.runs.append((page.ljust(self.page_size, b"\0"), 1))

    def raw_pages(self, pages, times=1):
        """Repeats cost no memory here, and repeated zeroes leave a hole in a plain file."""
        self.close_page()
        self.runs.append((pages, times))
        return self

    def entry(self, kind, delta, body=b""):
        word = kind << DELTA_BITS | delta if self.trace.big_endian else delta << 5 | kind
        self._entries += self.trace.uint(4, word) + body
        return self

    def _time_entry(self, kind, value):
        self.entry(kind, value % (1 << DELTA_BITS), self.trace.uint(4, value >> DELTA_BITS))

    def time_extend(self, ts):
        self._time_entry(TIME_EXTEND, ts - self._now)
        self._now = ts
        return self

    def time_stamp(self, ts):
        self._time_entry(TIME_STAMP, ts % (1 << 59))
        self._now = ts
        return self

    def discarded(self, ts, size):
        """What is left of an event of `size` bytes that a filter threw away."""
        self.entry(PADDING, ts - self._now, self.trace.uint(4, size).ljust(size, b"\xee"))
        self._now = ts
        return self

    def event(self, ts, data, long_form=False):
        """Opens a page, or extends the time, where the kernel would."""
        data = data.ljust(round_up(len(data), 4), b"\0")
        # The page's header and its count of losses, a time extend, and the long form's header.
        room = self.page_size - 16 - 8 - 8 - 8
        if self._entries is None or len(self._entries) + len(data) > room:
            self.new_page(ts)
        if ts - self._now >= 1 << DELTA_BITS:
            self.time_extend(ts)
        if long_form or len(data) > 112:
            self.entry(0, ts - self._now, self.trace.uint(4, len(data) + 4) + data)
        else:
            self.entry(len(data) // 4, ts - self._now, data)
        self._now = ts
        return self

    def chunks(self):
        """Compressed chunks, each with its header."""
        self.close_page()
        chunks, waiting = [], b""
        for pages, times in self.runs:
            if waiting and (times > 1 or len(waiting) >= self.trace.chunk_pages * self.page_size):
                chunks.append(self.trace.block(waiting))
                waiting = b""
            if times > 1:
                chunks += [self.trace.block(pages)] * times
            else:
                waiting += pages
        return chunks + [self.trace.block(waiting)] if waiting else chunks


class Buffer:
    """The top instance, or a named one."""

    def __init__(self, trace, name, page_size):
        self.trace, self.name, self.page_size = trace, name, page_size
        self.cpus = {}
        self.text = None  # a latency tracer's; with pages too, only in compressed version 7
        self.compressed = trace.compression != "none"
        self.listed = {}  # CPU: the (offset, size) to list for it, instead of the true ones

    def cpu(self, number):
        return self.cpus.setdefault(number, Cpu(self.trace, self.page_size))


class Trace:
    """After write(), `marks` gives the offsets of the file's parts, for tests that damage it.

    Its keys are an Id for a section (in version 6, for the same contents), and (buffer name, CPU)
    for a list: where each chunk, or each run of plain pages, starts, and then where the last ends.
    """

    def __init__(self, version=7, compression=None, big_endian=False, long_size=8,
                 user_long_size=None, page_size=4096, clock="local", chunk_pages=10, gaps=False,
                 aligned=True):
        self.version, self.big_endian, self.page_size = version, big_endian, page_size
        self.compression = compression or ("zstd" if version == 7 else "none")
        self.long_size, self.user_long_size = long_size, user_long_size or long_size
        self.clock, self.chunk_pages = clock, chunk_pages
        # As old version 6 files have it. Stock reads past it, and now and then finds a name there.
        self.empty_clock_option = False
        self.gaps = gaps  # interleave the CPUs' chunks, joined by chunks of plain size 0
        self.aligned = aligned  # start each CPU's chunks on a page, as trace-cmd does
        self.formats, self.options = [], []
        self.tasks = {}    # pid: name
        self.symbols = {}  # address: name
        self.strings = {}  # address: a printk format, escaped
        self.files = {}    # Id.BTF_FILE or Id.MODULES_FILE: its contents; only in version 7
        self.cpu_count = None
        self.top = Buffer(self, "", page_size)
        self.buffers = [self.top]
        self.marks = {}

    def uint(self, size, value):
        return (value % (1 << 8 * size)).to_bytes(size, "big" if self.big_endian else "little")

    def pack(self, layout, *values):
        return struct.pack((">" if self.big_endian else "<") + layout, *values)

    def add_format(self, system, name, declarations, print_fmt, event_id=None):
        event_id = 100 + len(self.formats) if event_id is None else event_id
        self.formats.append(Format(self, event_id, system, name, declarations, print_fmt))
        return self.formats[-1]

    def add_instance(self, name, page_size=None):
        self.buffers.append(Buffer(self, name, page_size or self.page_size))
        return self.buffers[-1]

    def add_option(self, option_id, data):
        self.options.append((option_id, string(data) if isinstance(data, str) else data))

    def add_tsc2nsec(self, multiplier, shift, offset=0):
        self.add_option(Id.TSC2NSEC, self.pack("IIQ", multiplier, shift, offset))

    def add_time_shift(self, cpus, interpolate=True, fractions=True):
        """`cpus` holds for each CPU a list of (time, offset, scaling, fraction bits)."""
        def column(samples, index):
            return b"".join(self.uint(8, sample[index]) for sample in samples)
        data = self.pack("QII", 0x1234, interpolate, len(cpus))
        for samples in cpus:
            data += self.uint(4, len(samples)) + b"".join(column(samples, i) for i in range(3))
        if fractions:
            data += b"".join(column(samples, 3) for samples in cpus)
        self.add_option(Id.TIME_SHIFT, data)

    def block(self, plain):
        packed = (zlib.compress(plain) if self.compression == "zlib" else
                  zstandard.ZstdCompressor(level=1, write_content_size=False).compress(plain))
        return self.pack("II", len(packed), len(plain)) + packed

    def write(self, path):
        with open(path, "wb") as out:
            (Version7 if self.version >= 7 else Version6)(self, out).write()
            out.truncate(max(out.tell(), out.seek(0, io.SEEK_END)))
        return path


class Writer:
    """What the two versions share."""

    def __init__(self, trace, out):
        self.trace, self.out, self.uint = trace, out, trace.uint
        self.cpu_count = trace.cpu_count or 1 + max(
            max(buffer.cpus, default=0) for buffer in trace.buffers)

    def sized(self, size, text):
        return self.uint(size, len(as_bytes(text))) + as_bytes(text)

    def patch(self, offset, data):
        end = self.out.tell()
        self.out.seek(offset)
        self.out.write(data)
        self.out.seek(end)

    def option(self, option_id, data):
        return self.uint(2, option_id) + self.sized(4, data)

    def write_magic(self):
        trace = self.trace
        self.out.write(b"\x17\x08\x44tracing" + string(str(trace.version)) +
                       trace.pack("BBI", trace.big_endian, trace.user_long_size, trace.page_size))

    def format_list(self, system):
        texts = [one.text for one in self.trace.formats if one.system == system]
        return self.uint(4, len(texts)) + b"".join(self.sized(8, text) for text in texts)

    def metadata(self):
        trace = self.trace
        start = 8 + trace.long_size
        header_page = (field_line(" u64 timestamp", 0, 8, False) +
                       field_line(" local_t commit", 8, trace.long_size, True) +
                       field_line(" int overwrite", 8, 1, True) +
                       field_line(" char data", start, trace.page_size - start, True))
        systems = dict.fromkeys(one.system for one in trace.formats if one.system != "ftrace")
        return {
            Id.HEADER_INFO: (string("header_page") + self.sized(8, header_page) +
                             string("header_event") + self.sized(8, HEADER_EVENT)),
            Id.FTRACE_EVENTS: self.format_list("ftrace"),
            Id.EVENT_FORMATS: self.uint(4, len(systems)) + b"".join(
                string(system) + self.format_list(system) for system in systems),
            Id.KALLSYMS: self.sized(4, "".join(
                f"{address:0{2 * trace.long_size}x} T {name}\n"
                for address, name in trace.symbols.items())),
            Id.PRINTK: self.sized(4, "".join(
                f'{address:#x} : "{text}"\n' for address, text in trace.strings.items())),
            Id.CMDLINES: self.sized(8, "".join(
                f"{pid} {name}\n" for pid, name in trace.tasks.items())),
        }

    def write_plain(self, buffer, number):
        cpu = buffer.cpu(number)
        cpu.close_page()
        self.out.write(bytes(-self.out.tell() % buffer.page_size))
        marks = self.trace.marks[buffer.name, number] = [self.out.tell()]
        for pages, times in cpu.runs:
            if times > 1 and not any(pages):
                self.out.seek(len(pages) * times, io.SEEK_CUR)
            else:
                self.out.writelines([pages] * times)
            marks.append(self.out.tell())
        return marks[0], marks[-1] - marks[0]


class Version6(Writer):
    def write(self):
        trace, out = self.trace, self.out
        self.write_magic()
        for section_id, body in self.metadata().items():
            trace.marks[section_id] = out.tell()
            out.write(body)
        out.write(self.uint(4, self.cpu_count))
        trace.marks[Id.OPTIONS] = out.tell()
        links = {}
        if trace.options or trace.clock or len(trace.buffers) > 1:
            out.write(string("options  "))
            out.writelines(self.option(*option) for option in trace.options)
            if trace.clock:
                text = b"" if trace.empty_clock_option else string(f"[{trace.clock}]")
                out.write(self.option(Id.TRACECLOCK, text))
            for buffer in trace.buffers[1:]:
                links[buffer] = out.tell() + 6
                out.write(self.option(Id.BUFFER, bytes(8) + string(buffer.name)))
            out.write(bytes(2))
        trace.marks[Id.BUFFER] = out.tell()
        if trace.top.text is not None:
            out.write(string("latency  ") + as_bytes(trace.top.text))
            return
        for buffer in trace.buffers:
            if buffer in links:
                self.patch(links[buffer], self.uint(8, out.tell()))
            self.write_buffer(buffer)

    def write_buffer(self, buffer):
        self.out.write(string("flyrecord"))
        table = self.out.tell()
        self.out.write(bytes(16 * self.cpu_count))
        if self.trace.clock:
            self.out.write(self.sized(8, f"[{self.trace.clock}]"))
        for number in range(self.cpu_count):
            extent = self.write_plain(buffer, number)
            self.patch(table + 16 * number,
                       self.trace.pack("QQ", *buffer.listed.get(number, extent)))


class Version7(Writer):
    def write(self):
        """The options come in two sections, before and after the data, as trace-cmd's do."""
        trace, out = self.trace, self.out
        compressed = trace.compression != "none"
        self.write_magic()
        out.write(string(trace.compression) + string(""))
        self.link = out.tell()
        out.write(bytes(8))
        options = [(Id.CPUCOUNT, self.uint(4, self.cpu_count)), *trace.options]
        if trace.clock:
            options.append((Id.TRACECLOCK, string(f"[{trace.clock}]")))
        files = {section_id: as_bytes(body) for section_id, body in trace.files.items()}
        for section_id, body in {**self.metadata(), **files}.items():
            at = self.section(section_id, trace.block(body) if compressed else body, compressed)
            options.append((section_id, self.uint(8, at)))
        self.write_options(options)
        if trace.top.text is not None:
            self.write_text(trace.top)
        if trace.top.text is None or any(buffer.cpus for buffer in trace.buffers):
            self.write_options([self.write_buffer(buffer) for buffer in trace.buffers])
            for buffer in trace.buffers:
                if buffer.compressed and trace.gaps:
                    self.write_interleaved(buffer)

    def section(self, section_id, body, compressed=False):
        at = self.out.tell()
        self.trace.marks.setdefault(section_id, at)
        self.out.write(self.trace.pack("HHIQ", section_id, compressed, 0, len(body)) + body)
        return at

    def write_options(self, options):
        body = b"".join(self.option(*option) for option in [*options, (0, bytes(8))])
        self.patch(self.link, self.uint(8, self.section(Id.OPTIONS, body)))
        self.link = self.out.tell() - 8

    def write_text(self, buffer):
        """Last in the file, since trace-cmd prints plain text up to the file's end."""
        names = string(buffer.name) + string(self.trace.clock or "")
        self.write_options([(Id.BUFFER_TEXT, bytes(8) + names)])
        self.patch(self.link - 6 - len(names) - 8, self.uint(8, self.out.tell()))
        body = as_bytes(buffer.text)
        if buffer.compressed:
            size = self.trace.chunk_pages * buffer.page_size
            chunks = [self.trace.block(body[at:at + size]) for at in range(0, len(body), size)]
            body = self.uint(4, len(chunks)) + b"".join(chunks)
        self.section(Id.BUFFER_TEXT, body, buffer.compressed)

    def write_buffer(self, buffer):
        at = self.section(Id.BUFFER, b"", buffer.compressed)
        if buffer.compressed and self.trace.gaps:
            extents = {number: self.write_stream_head(buffer, number) for number in buffer.cpus}
        else:
            write = self.write_chunks if buffer.compressed else self.write_plain
            extents = {number: write(buffer, number) for number in buffer.cpus}
        extents.update(buffer.listed)
        self.patch(at + 8, self.uint(8, self.out.tell() - at - 16))
        return Id.BUFFER, (
            self.uint(8, at) + string(buffer.name) + string(self.trace.clock or "") +
            self.trace.pack("II", buffer.page_size, len(extents)) +
            b"".join(self.trace.pack("IQQ", number, *extents[number]) for number in extents))

    def write_chunks(self, buffer, number):
        if self.trace.aligned:
            self.out.write(bytes(-self.out.tell() % buffer.page_size))
        start, chunks = self.out.tell(), buffer.cpus[number].chunks()
        self.out.write(self.uint(4, len(chunks)))
        marks = self.trace.marks[buffer.name, number] = [self.out.tell()]
        for chunk in chunks:
            self.out.write(chunk)
            marks.append(self.out.tell())
        return start, marks[-1] - start if chunks else 0

    def write_stream_head(self, buffer, number):
        """The count of chunks, and room for the first gap."""
        start = self.out.tell()
        self.out.write(self.uint(4, 2 * len(buffer.cpus[number].chunks())) + bytes(16))
        self.trace.marks[buffer.name, number] = [start + 4]
        return start, 4

    def write_interleaved(self, buffer):
        """Each chunk is followed by room for a gap chunk, which spans up to that CPU's next."""
        chunks = {number: cpu.chunks() for number, cpu in buffer.cpus.items()}
        spare = {number: self.trace.marks[buffer.name, number].pop() for number in chunks}
        for turn in range(max(map(len, chunks.values()), default=0)):
            for number in (number for number in chunks if turn < len(chunks[number])):
                foreign = self.out.tell() - spare[number] - 16
                self.patch(spare[number], self.trace.pack("II", foreign + 8, 0) +
                           struct.pack("<II", SKIPPABLE_FRAME, foreign))
                self.trace.marks[buffer.name, number].append(self.out.tell())
                self.out.write(chunks[number][turn] + bytes(16))
                spare[number] = self.out.tell() - 16
        for number in chunks:
            self.trace.marks[buffer.name, number].append(spare[number])
