"""Builds programs against libflyrec, as its users do."""
import re

from harness.programs import BUILD, ROOT, Program

INCLUDE = ROOT / "lib/include"


def build_example(manual, folder, compiler=("cc", "-std=c99")):
    """Compiles the listing in a man page as `folder`/example."""
    text = (ROOT / "Documentation" / manual).read_text()
    source, program = folder / "example.c", folder / "example"
    source.write_text(re.search(r"^\[source,c\]\n----\n(.*?)^----$", text, re.M | re.S)[1])
    Program(compiler[0])(*compiler[1:], "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", INCLUDE,
                         source, "-o", program, "-L", BUILD, f"-Wl,-rpath,{BUILD}", "-lflyrec")
    return program
