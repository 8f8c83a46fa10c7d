"""Puts a program's own spans, marks and counters on flyrec's timeline.

With no recorder, they do nothing. `flyrec record --python` and `--annotations` record them.
"""
from __future__ import annotations

import functools
import inspect
from typing import Any, AsyncIterator, Callable, Generator, TypeVar, cast, overload

from _flyrec import counter, disable, enable, mark, span_begin, span_end, thread_name

__all__ = ["span", "mark", "counter", "thread_name", "enable", "disable"]

Function = TypeVar("Function", bound=Callable[..., Any])


class Span:
    """What span() gives. It has no state, so threads may share one, and it may be nested."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> Span:
        span_begin(self.name)
        return self

    def __exit__(self, *exception: object) -> None:
        span_end(self.name)

    def __call__(self, function: Function) -> Function:
        named = Span(self.name or getattr(function, "__qualname__", None) or repr(function))
        return cast(Function, functools.wraps(function)(_wrap(function, named)))


def _wrap(function: Callable[..., Any], named: Span) -> Callable[..., Any]:
    """Of the same kind as the function, since callers look at that."""
    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        with named:
            return await function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with named:
            return (yield from function(*arguments, **keywords))

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        with named:
            inner = function(*arguments, **keywords)
            step = inner.asend(None)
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
        with named:
            return function(*arguments, **keywords)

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
