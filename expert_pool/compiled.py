"""The one way this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with the GIL released, so that Kafka's heartbeats go on, and cache the result."""
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy")(function))
