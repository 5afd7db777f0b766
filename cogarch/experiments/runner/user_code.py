"""Digests and pickles of the user's Python code: worlds, functions and the values that they use."""

import hashlib
import io
import os
import pickle
import random
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import (
    CodeType,
    FunctionType,
    LazyImportType,
    MappingProxyType,
    ModuleType,
)
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from cogarch.agent import Agent
from cogarch.common.files import expand_user_path
from cogarch.experiments.runner.fingerprints import (
    compute_agent_fingerprint,
    compute_digest,
)

# Class attributes that hold caches or source positions.
IGNORED_ATTRIBUTES = ("_abc_impl", "__firstlineno__", "__slotnames__", "__annotations_cache__")
# The objects behind functions such as `random.choice`. Each trial seeds them, so their identity
# matters, and their state does not.
GLOBAL_GENERATORS = vars(random)["_inst"], vars(np.random.mtrand)["_rand"]


@cache
def is_library_file(file: str) -> bool:
    """Return whether `file` is compiled, installed, or part of the standard library."""
    path = Path(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return path.suffix != ".py" or is_installed or path.is_relative_to(sysconfig.get_path("stdlib"))


def is_user_module(name: str | None) -> bool:
    """Return whether the module `name` is part of neither cogarch nor an installed library."""
    if name not in sys.modules or name == "__main__":
        return True
    file = getattr(sys.modules[name], "__file__", None)
    return bool(file and name.partition(".")[0] != "cogarch" and not is_library_file(file))


def get_global_generator(index: int) -> object:
    return GLOBAL_GENERATORS[index]


class TaskPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles `GLOBAL_GENERATORS` by reference."""

    @classmethod
    def serialize_value(cls, value: object) -> bytes:
        cls(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()

    def reducer_override(self, value: object) -> Any:
        for index, generator in enumerate(GLOBAL_GENERATORS):
            if value is generator:
                return get_global_generator, (index,)
        return super().reducer_override(value)


def serialize_with_code(value: object) -> bytes:
    """Pickle `value` with the code that it uses from the user's modules outside packages.

    A worker then needs no copy of their files, and cannot use an outdated one.
    """
    with ExitStack() as cleanup:
        for name, module in list(sys.modules.items()):
            is_single_file = (
                "." not in name and type(module) is ModuleType and "__path__" not in vars(module)
            )
            if is_single_file and module.__name__ == name and is_user_module(name):
                cloudpickle.register_pickle_by_value(module)
                cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return TaskPickler.serialize_value(value)
        except TypeError, pickle.PicklingError:
            pass  # A global such as a lock or an open file exists only by importing its module.
    return TaskPickler.serialize_value(value)


def compute_code_fingerprint(value: object) -> str:
    """Return a digest of `value` and of the user's code and global values that it refers to.

    Unlike a pickle, it is equal in every process. A library contributes only names and versions.
    """
    digest, pending_values = hashlib.blake2s(digest_size=8), [value]
    # The number of each visited object, by id. The reference to the object keeps its id unique.
    visited = {id(item): (index, item) for index, item in enumerate(GLOBAL_GENERATORS)}
    while pending_values:
        item: Any = pending_values.pop()
        if type(item) is LazyImportType:
            item = item.resolve()
        if type(item) in (bytes, bytearray):
            token = compute_digest(item)
        elif item is None or type(item) in (bool, int, float, complex, str):
            token = repr(item)
        elif id(item) in visited:
            token = f"#{visited[id(item)][0]}"
        else:
            if type(item) not in (tuple, frozenset):  # Python may or may not share equal ones.
                visited[id(item)] = len(visited), item
            pending_values += (parts := list(iter_parts(item)))
            token = f"{type(item).__name__}({len(parts)})"
        digest.update(f"{token},".encode())
    return digest.hexdigest()


def iter_parts(value: Any) -> Iterator[object]:
    """Yield the values that determine the behavior of `value`."""
    if type(value) in (tuple, list):
        yield from value
    elif type(value) in (set, frozenset):
        yield from sorted(value, key=repr)
    elif type(value) in (dict, frozendict, MappingProxyType):
        yield from value.items()
    elif isinstance(value, Agent):
        yield from (compute_agent_fingerprint(value), value.__getstate__()[1])
    elif isinstance(value, ModuleType):
        yield from iter_module_parts(value)
    elif isinstance(value, type | FunctionType):
        yield from (value.__qualname__, sys.modules.get(value.__module__))
        if isinstance(value, FunctionType):
            yield from iter_function_parts(value)
        elif is_user_module(value.__module__):
            yield value.__bases__
            yield from (item for item in vars(value).items() if item[0] not in IGNORED_ATTRIBUTES)
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
        yield value.__wrapped__  # A static method, a class method or a cached function.
    else:
        yield from iter_instance_parts(value)


def iter_module_parts(module: ModuleType) -> Iterator[object]:
    """Yield the version of a library's `module`, or the source and imports of a user's module.

    A script contributes only what its functions use, because it also has options such as `jobs`.
    """
    yield module.__name__
    if not is_user_module(module.__name__):
        package = sys.modules.get(module.__name__.partition(".")[0], module)
        yield str(vars(package).get("__version__"))
    elif module.__name__ != "__main__" and (file := vars(module).get("__file__")):
        yield compute_file_digest(file)
        for member in list(vars(module).values()):
            is_module = isinstance(member, ModuleType)
            if is_module or isinstance(member, type | FunctionType):
                yield member if is_module else sys.modules.get(member.__module__)


def iter_function_parts(function: FunctionType) -> Iterator[object]:
    """Yield the closure of `function` and, if it is the user's, its code and its globals."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable is not bound.
            yield cell.cell_contents
    if is_user_module(function.__module__):
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        names = list(dict.fromkeys(iter_code_names(function.__code__)))
        for name in names:
            yield (value := function.__globals__.get(name))
            if isinstance(value, ModuleType) and is_user_module(value.__name__):
                yield from map(vars(value).get, names)


def iter_code_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code` and in its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code_names(constant)


def iter_instance_parts(value: object) -> Iterator[object]:
    """Yield what pickle would store of `value`, or only its class if it cannot be pickled."""
    yield type(value)
    with suppress(Exception):  # A class may raise any exception to refuse pickling.
        parts = value.__reduce_ex__(4)
        # The fourth and fifth parts iterate over a container's items.
        yield (
            parts
            if isinstance(parts, str)
            else (*parts[:3], *(tuple(items or ()) for items in parts[3:5]))
        )


def compute_file_digest(path: object) -> str | None:
    """Return the digest of the file at `path`, or None if `path` does not name a file."""
    if isinstance(path, str | os.PathLike) and os.path.isfile(file := expand_user_path(path)):
        return compute_digest(file.read_bytes())
    return None
