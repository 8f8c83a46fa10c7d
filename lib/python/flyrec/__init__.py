# SPDX-License-Identifier: MIT
"""Puts a program's own spans, marks and counters on flyrec's timeline.

With no recorder, they do nothing. `flyrec record` records them with a preset, such as the default
one, and with `--python` or `--annotations`.
"""
from __future__ import annotations

import functools
import inspect
import sys
from typing import Any, AsyncIterator, Callable, Generator, TypeVar, cast, overload

try:
    from _flyrec import counter, disable, enable, mark, span_enter, span_exit, thread_name
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        "flyrec's compiled module _flyrec is not installed for this interpreter; in flyrec's "
        f"source tree, run: {sys.executable} -m pip install ./lib/python",
        name=missing.name) from None

__all__ = ["span", "mark", "counter", "thread_name", "enable", "disable"]

Function = TypeVar("Function", bound=Callable[..., Any])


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
        return cast(Function, functools.wraps(function)(_wrap(function, name)))


def _wrap(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Of the same kind as the function, since callers look at that."""
    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        with Span(name):
            return await function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with Span(name):
            return (yield from function(*arguments, **keywords))

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        with Span(name):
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

    if inspect.iscoroutinefunction(function):
        return coroutine
    if inspect.isasyncgenfunction(function):
        return async_generator
    return generator if inspect.isgeneratorfunction(function) else plain


@overload
def span(name: str = "") -> Span: ...


@overload
def span(name: Function) -> Function: ...


def span(name: str | Function = "") -> Span | Function:
    """`with span("name"):`, `@span("name")`, or `@span`, which takes the function's name.

    The span of a coroutine or a generator lasts from its first step to its end.
    """
    if isinstance(name, str):
        return Span(name)
    return Span("")(name)
