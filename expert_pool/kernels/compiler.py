"""How this package compiles a function. Whatever needs numba's private parts is here."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from xxhash import xxh3_64_digest

Function = TypeVar("Function", bound=Callable[..., Any])
njit: Any = numba.njit  # Its annotations leave out options that it takes.
# In a kernel `int` leaves an unsigned number unsigned, and its sum with a signed one is then a float.
signed: Callable[[Any], int] = cast(Any, np.int64)


def kernel(function: Function) -> Function:
    """Compile with the GIL released, so that Kafka's heartbeats go on, and cache the result."""
    return _compile(function)


def tight_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return _compile(function, _nrt=False)


def inline(function: Function) -> Function:
    """A step of a tight kernel, compiled into its caller."""
    return cast(Function, njit(error_model="numpy", forceinline=True, _nrt=False)(function))


def _compile(function: Function, **options: bool) -> Function:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # Neither the install nor the home folder can be written to.
        if not (folder := _private_temporary_folder()):
            return cast(Function, compiled)
        numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
        compiled.enable_caching()
    # Numba watches only the kernel's own file, and would keep stale copies of what it calls in others.
    compiled._cache._cache_file._source_stamp = _source_stamp(function.__module__)
    return cast(Function, compiled)


def _private_temporary_folder() -> str | None:
    """What is cached is run, so a folder that anyone else could have written to will not do."""
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"expert-pool-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if (found.st_uid, found.st_mode & 0o777) == (os.getuid(), 0o700) and os.access(folder, os.W_OK):
            return str(folder)
    return None


@cache
def _source_stamp(module_name: str) -> bytes:
    """A hash of a module's source, and of every module that it takes compiled functions from."""
    module = sys.modules[module_name]
    called = {
        value.__module__ for value in vars(module).values() if type(value).__module__.startswith("numba")
    }
    stamps = [
        _source_stamp(name) for name in sorted(called - {module_name}) if name.startswith("expert_pool")
    ]
    return xxh3_64_digest(b"".join([Path(str(module.__file__)).read_bytes(), *stamps]))
