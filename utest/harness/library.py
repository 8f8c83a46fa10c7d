# SPDX-License-Identifier: MIT
"""Builds programs against libflyrec, as its users do, and calls it from Python."""
import ctypes
import os
import re

from harness.programs import BUILD, ROOT, Program

INCLUDE = ROOT / "lib/include"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", INCLUDE)


def write_example(manual, path):
    """Saves the listing in a man page."""
    text = (ROOT / "Documentation" / manual).read_text()
    path.write_text(re.search(r"^\[source,c\]\n----\n(.*?)^----$", text, re.M | re.S)[1])
    return path


def build_program(source, compiler=("cc", "-std=c99"), link="-lflyrec"):
    program = source.with_suffix("")
    Program(compiler[0])(*compiler[1:], *STRICT, source, "-o", program, "-L", BUILD,
                         f"-Wl,-rpath,{BUILD}", link)
    return program


def build_example(manual, folder, compiler=("cc", "-std=c99"), link="-lflyrec"):
    """Compiles the listing in a man page as `folder`/example."""
    return build_program(write_example(manual, folder / "example.c"), compiler, link)


def build_sanitized_example(manual, folder):
    """The same, with the library itself under ASan and UBSan."""
    packages = Program("pkg-config")("--libs", "libtraceevent", "zlib", "libzstd",
                                     "liblzma").stdout.split()
    Program("cc")("-std=c99", *STRICT, "-fsanitize=address,undefined",
                  write_example(manual, folder / "example.c"), "-o", folder / "example",
                  BUILD / "sanitized/libflyrec.a", *packages)
    return Program(folder / "example")


C_TYPES = {"void": None, "int": ctypes.c_int, "pid_t": ctypes.c_int, "size_t": ctypes.c_size_t,
           "unsigned int": ctypes.c_uint, "enum flyrec_type": ctypes.c_int,
           "int64_t": ctypes.c_int64, "uint64_t": ctypes.c_uint64, "char *": ctypes.c_char_p}
DECLARATION = re.compile(r"^(?:FLYREC_MUST_CHECK )?(\w[\w ]*[ *])\n?flyrec_(\w+)\((.*?)\);",
                         re.M | re.S)


def c_type(text):
    text = text.replace("const ", "").strip()
    if text in C_TYPES:
        return C_TYPES[text]
    if re.fullmatch(r"(struct \w+|void) \*", text):
        return ctypes.c_void_p
    return ctypes.POINTER(c_type(text[:-1]))


class Library:
    """library.reader_open(path) calls flyrec_reader_open(), with the types of its header.

    The last arguments may be left out, and are then returned. An error becomes an OSError.
    """

    def __init__(self):
        self.raw = ctypes.CDLL(BUILD / "libflyrec.so")
        self.fallible = set()
        for header in "error", "event", "reader", "recorder", "session", "writer":
            for result, name, parameters in DECLARATION.findall(
                    (INCLUDE / f"flyrec/{header}.h").read_text()):
                function = getattr(self.raw, f"flyrec_{name}")
                function.restype = c_type(result)
                function.argtypes = [c_type(re.sub(r"\w+$", "", parameter))
                                     for parameter in parameters.split(",")]
                if "flyrec_error" in result:
                    self.fallible.add(name)

    def check(self, error):
        if error:
            failure = OSError(self.error_code(error), os.fsdecode(self.error_message(error)))
            self.error_free(error)
            raise failure

    def __getattr__(self, name):
        function = getattr(self.raw, f"flyrec_{name}")

        def call(*given):
            results = [kind._type_() for kind in function.argtypes[len(given):]]
            returned = function(*(os.fsencode(value) if isinstance(value, (str, os.PathLike))
                                  else value for value in given), *results)
            if name not in self.fallible:
                return returned
            self.check(returned)
            values = [getattr(result, "value", result) for result in results]
            return values[0] if len(values) == 1 else values
        return call

    def events(self, reader):
        return iter(lambda: self.reader_next(reader), None)
