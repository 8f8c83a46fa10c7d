# SPDX-License-Identifier: MIT
"""The extensions are built from the C library's sources, so install from a whole checkout."""
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup  # type: ignore[import]
from setuptools.command.build_ext import build_ext  # type: ignore[import]
from setuptools.errors import CompileError  # type: ignore[import]

HERE = Path(__file__).resolve().parent
LIBRARY = HERE.parent
STAMP = runpy.run_path(str(HERE / "startup/flyrec_loader.py"))["stamp_of"](LIBRARY)
# Optional, so that spans need no more than a compiler. Without it, flyrec.open() says what to do.
READER = Extension("_flyrec_reader", [], optional=True)


class Build(build_ext):  # type: ignore[misc]
    """Has the Makefile build the reader, which is most of the library."""

    def build_extension(self, extension: Extension) -> None:
        if extension.name != READER.name:
            super().build_extension(extension)
            return
        # Relative, since make cannot have a space in a file's name.
        build = Path(os.path.relpath(Path(self.build_temp, "reader").resolve(), LIBRARY.parent))
        target = Path(self.get_ext_fullpath(extension.name))
        command = ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={build}",
                   f"PYTHON={shlex.quote(sys.executable)}", "PACKAGES=$(READER_PACKAGES)",
                   "python-reader"]
        try:
            subprocess.run(command, cwd=LIBRARY.parent, env={"CFLAGS": "-O2", **os.environ},
                           check=True)
        except (OSError, subprocess.CalledProcessError) as failure:
            raise CompileError(f"flyrec.open() is left out: {failure}") from None
        self.mkpath(str(target.parent))
        self.copy_file(str(LIBRARY.parent / build / "python" / target.name), str(target))


setup(
    version=(LIBRARY / "base/version.h").read_text().split('"')[1],
    packages=["flyrec", "_flyrec-stubs", "_flyrec_reader-stubs"],
    package_data={"flyrec": ["py.typed"], "": ["*.pyi"]},
    include_package_data=False,
    cmdclass={"build_ext": Build},
    ext_modules=[READER, Extension(
        "_flyrec",
        sorted(map(str, [*HERE.glob("native/*.c"), *LIBRARY.glob("annotate/*.c")])),
        depends=list(map(str, [*HERE.glob("native/*.h"), *LIBRARY.glob("annotate/*.h")])),
        include_dirs=[str(LIBRARY), str(LIBRARY / "include")],
        define_macros=[("_GNU_SOURCE", "1"), ("SOURCE_STAMP", f'"{STAMP}"')],
        extra_compile_args=["-std=gnu11", "-fno-plt", "-fvisibility=hidden"],
    )],
)
