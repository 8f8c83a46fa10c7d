# SPDX-License-Identifier: MIT
"""A trace's tables, for polars, pandas, pyarrow and DuckDB. Start with flyrec.open()."""
from __future__ import annotations

import operator
import os
from typing import Iterable, SupportsIndex, Union, cast

try:
    import _flyrec_reader
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        "flyrec was installed without its reader of traces. Building that needs make, pkg-config, "
        "libseccomp, and the headers of zlib and zstd (on Debian: make pkg-config libseccomp2 "
        "zlib1g-dev libzstd-dev). Install those, and then flyrec again; 'pip install -v' shows "
        "why the build failed.", name=missing.name) from None

__all__ = ["Trace", "Table"]

AnyPath = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

_ALL_TIME = (0, 2**64 - 1)
_NO_TIME = (1, 0)
_LATEST_TS = 2**63 - 1


class Table:
    """Rows of a trace, through Arrow's PyCapsule interface. Trace.table() makes one.

    It holds no rows. Each consumer reads the file anew, on any thread, even after the Trace is
    closed.
    """

    def __init__(self, view: object) -> None:
        self._view = view

    @property
    def name(self) -> str:
        return _flyrec_reader.view_names(self._view)[0]

    @property
    def columns(self) -> list[str]:
        return _flyrec_reader.view_names(self._view)[1]

    def __arrow_c_schema__(self) -> object:
        return _flyrec_reader.schema(self._view)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _flyrec_reader.stream(self._view, requested_schema)

    def __repr__(self) -> str:
        return f"<flyrec table {self.name!r} with the columns {self.columns}>"


class Trace:
    """One or more open files on one timeline. flyrec.open() makes one."""

    def __init__(self, paths: Iterable[AnyPath | Iterable[AnyPath]], align: bool,
                 allow_damage: bool) -> None:
        self._paths = tuple(os.fspath(path) for some in paths for path in _paths(some))
        self._source: object = _flyrec_reader.open(self._paths, align, allow_damage)

    @property
    def tables(self) -> list[str]:
        """The derived tables, then one for each event that a file describes, even with no rows."""
        return _flyrec_reader.table_names(self._open_source())

    def table(self, name: str, columns: str | Iterable[str] | None = None, *,
              start: SupportsIndex | None = None, end: SupportsIndex | None = None,
              cpus: SupportsIndex | Iterable[SupportsIndex] | None = None,
              pids: SupportsIndex | Iterable[SupportsIndex] | None = None) -> Table:
        """The table `name`, or only its `columns`, in that order.

        The keywords keep the rows with `start <= ts < end`, with `cpu` in `cpus`, and with `pid`
        in `pids`. A name that is not there raises KeyError.
        """
        if not isinstance(name, str):
            raise TypeError(f"a table's name is a str, not {type(name).__name__}")
        return Table(_flyrec_reader.view(self._open_source(), name, _names(columns),
                                         _window(start, end), _numbers(cpus, "cpus"),
                                         _numbers(pids, "pids")))

    def close(self) -> None:
        """Closes the files, as soon as no Table of theirs is left."""
        self._source = None

    def __enter__(self) -> Trace:
        self._open_source()
        return self

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "" if self._source else "closed "
        return f"<{state}flyrec trace of {', '.join(map(repr, self._paths))}>"

    def _open_source(self) -> object:
        source = self._source
        if source is None:
            raise ValueError("the trace is closed")
        return source


def _paths(some: AnyPath | Iterable[AnyPath]) -> Iterable[AnyPath]:
    if isinstance(some, (str, bytes, os.PathLike)):
        return [some]
    # An open file is iterable too, but its lines are no paths.
    if not isinstance(some, Iterable) or hasattr(some, "read"):
        raise TypeError(f"expected a path, or a list of paths, not {type(some).__name__}")
    return cast("Iterable[AnyPath]", some)


def _names(columns: str | Iterable[str] | None) -> tuple[str, ...]:
    if columns is None:
        return ()
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    if not names:
        raise ValueError("columns is empty; leave it out to get them all")
    return names


def _integer(value: SupportsIndex, rule: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{rule}, not {value!r}") from None


def _numbers(values: SupportsIndex | Iterable[SupportsIndex] | None,
             keyword: str) -> tuple[int, ...] | None:
    if values is None:
        return None
    return tuple(_integer(value, f"{keyword} takes integers")
                 for value in (values if isinstance(values, Iterable) else [values]))


def _window(start: SupportsIndex | None, end: SupportsIndex | None) -> tuple[int, int]:
    """The first and the last time that it takes in."""
    if start is None and end is None:
        return _ALL_TIME
    rule = "start and end are integers, in nanoseconds like the column ts"
    first = 0 if start is None else _integer(start, rule)
    after = _LATEST_TS + 1 if end is None else _integer(end, rule)
    if start is not None and end is not None and first > after:
        raise ValueError(f"start ({first}) is later than end ({after})")
    first, last = max(first, 0), min(after - 1, _LATEST_TS)
    return (first, last) if first <= last else _NO_TIME
