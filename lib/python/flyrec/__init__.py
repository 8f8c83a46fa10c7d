# SPDX-License-Identifier: MIT
"""Puts a program's own spans, marks and counters on flyrec's timeline, and reads traces.

open() reads a trace. The rest annotate, and with no recorder they do nothing.
`flyrec record` records them with a preset, such as the default one, and with `--python` or
`--annotations`.
"""
from __future__ import annotations

import functools
import inspect
import sys
from typing import (TYPE_CHECKING, Any, AsyncIterator, Callable, Generator, Iterable, TypeVar, cast,
                    overload)

if TYPE_CHECKING:
    from .reader import AnyPath, Trace

try:
    from _flyrec import counter, disable, enable, mark, span_enter, span_exit, thread_name
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        "flyrec's compiled module _flyrec is not installed for this interpreter; in flyrec's "
        f"source tree, run: {sys.executable} -m pip install ./lib/python",
        name=missing.name) from None

try:
    from _flyrec import span_enter_with
except ImportError:
    # `flyrec record --python` puts its own _flyrec first, and that flyrec may be an older one.
    @functools.lru_cache(maxsize=None)
    def _warn_of_values() -> None:
        print("flyrec: the recorder is older than the package flyrec, so spans are recorded "
              "without their values; upgrade it", file=sys.stderr)

    def span_enter_with(name: str, owner: object, values: dict[str, object], /) -> None:
        _warn_of_values()
        span_enter(name, owner)

# Not open(), which would hide the built-in one after "from flyrec import *".
__all__ = ["span", "mark", "counter", "thread_name", "enable", "disable"]

Function = TypeVar("Function", bound=Callable[..., Any])

_new = object.__new__


class Span:
    """What span() gives. It has no state, so threads and tasks may share one, and nest it."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> Span:
        span_enter(self.name, self)
        return self

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        span_exit(self.name, self)

    def __call__(self, function: Function) -> Function:
        name = self.name or getattr(function, "__qualname__", None) or repr(function)
        return cast(Function, functools.wraps(function)(self._wrap(function, name)))

    def _wrap(self, function: Callable[..., Any], name: str) -> Callable[..., Any]:
        return _wrap(function, name, {})


class _SpanWithValues(Span):
    __slots__ = ("values",)

    def __init__(self, name: str, values: dict[str, object]) -> None:
        self.name = name
        self.values = values

    def __enter__(self) -> Span:
        span_enter_with(self.name, self, self.values)
        return self

    def _wrap(self, function: Callable[..., Any], name: str) -> Callable[..., Any]:
        return _wrap(function, name, self.values)


def _wrap(function: Callable[..., Any], name: str,
          values: dict[str, object]) -> Callable[..., Any]:
    """Of the same kind as the function, since callers look at that."""
    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        with _SpanWithValues(name, values) if values else Span(name):
            return await function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with _SpanWithValues(name, values) if values else Span(name):
            return (yield from function(*arguments, **keywords))

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        with _SpanWithValues(name, values) if values else Span(name):
            inner = function(*arguments, **keywords)
            # The event loop must not learn of it, or would close it while this closes it too.
            hooks = sys.get_asyncgen_hooks()
            sys.set_asyncgen_hooks(None, lambda _: None)
            try:
                step = inner.asend(None)
            finally:
                sys.set_asyncgen_hooks(*hooks)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except BaseException as thrown:
                    step = inner.athrow(thrown)

    def plain(*arguments: Any, **keywords: Any) -> Any:
        # Each call has its own dict, which is cheaper than a Span.
        span_enter(name, keywords)
        try:
            return function(*arguments, **keywords)
        finally:
            span_exit(name, keywords)

    def plain_with_values(*arguments: Any, **keywords: Any) -> Any:
        with _SpanWithValues(name, values):
            return function(*arguments, **keywords)

    if inspect.iscoroutinefunction(function):
        return coroutine
    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.isgeneratorfunction(function):
        return generator
    return plain_with_values if values else plain


@overload
def span(name: str = "", /, **values: object) -> Span: ...


@overload
def span(name: Function, /, **values: object) -> Function: ...


def span(name: str | Function = "", /, **values: Any) -> Span | Function:
    """`with span("name"):`, `@span("name")`, or `@span`, which takes the function's name.

    The span of a coroutine or a generator lasts from its first step to its end. Keywords are
    the span's values, as in `span("request", url=url)`.
    """
    if values:
        if name == "":
            name = values.pop("name", "")
        if isinstance(name, str):
            return _SpanWithValues(name, values)
        return _SpanWithValues("", values)(name)
    if isinstance(name, str):
        # Not calling __init__() saves as much time as the dict of keywords costs.
        made = _new(Span)
        made.name = name
        return made
    return Span("")(name)


class TraceError(ValueError):
    """A file is not a trace, is damaged, or is past one of flyrec's limits."""


class TraceWarning(UserWarning):
    """A trace is not whole, or a part of it could not be read."""


def open(*paths: AnyPath | Iterable[AnyPath], align: bool = False,
         allow_damage: bool = False) -> Trace:
    """Opens one or more traces, or a list of them, as tables on one timeline.

    With `align`, time counts from the first event. Damage that may hide events is an error, here
    or when a table is read; `allow_damage` makes it a TraceWarning, and gives what is left.
    """
    # Here, so that a program that only annotates does not load the reader.
    from .reader import Trace
    return Trace(paths, align, allow_damage)
