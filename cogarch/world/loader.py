"""Resolves a world name to a `World` instance, and imports user modules."""

import importlib
import os
import pkgutil
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from cogarch.common.files import expand_user_path
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import Problem, SourceLocation
from cogarch.world.base import World, WorldError
lazy from cogarch.world.gym import make_gym_world
lazy from cogarch.world.pettingzoo import make_pettingzoo_world


def list_bundled_worlds() -> list[str]:
    """Return the sorted names of the packages in cogarch.domains. Each defines `make_world`."""
    directories = importlib.import_module("cogarch.domains").__path__
    return sorted(
        module_info.name for module_info in pkgutil.iter_modules(directories) if module_info.ispkg
    )


def load_world(name: str, /, **options: Any) -> World:
    """Create the world `name`: a bundled world, `module:Class`, `gym:ID` or `pettingzoo:ID`.

    `options` are keyword arguments for the class, or for a factory function named instead of it.
    """
    if name.startswith("gym:"):
        if not find_spec("gymnasium"):
            raise WorldError(f"{name} needs Gymnasium. Run `pip install gymnasium`.")
        return make_gym_world(name.removeprefix("gym:"), **options)
    if name.startswith("pettingzoo:"):
        if not find_spec("pettingzoo"):
            raise WorldError(f"{name} needs PettingZoo. Run `pip install pettingzoo`.")
        return make_pettingzoo_world(name.removeprefix("pettingzoo:"), **options)
    if name in list_bundled_worlds():
        domain = importlib.import_module(f"cogarch.domains.{name}")
        return instantiate_world(name, domain.make_world, options)
    source, separator, member_name = name.rpartition(":")
    # The colon after a Windows drive letter is not a class separator.
    if not separator or has_python_suffix(name):
        suggestion = format_suggestion(name, list_bundled_worlds())
        if os.path.isfile(get_source_path(name)):
            suggestion = f" Specify the class, as in {name}:{Path(name).stem.title()}."
        raise WorldError(
            f"There is no world {name}. Specify {', '.join(list_bundled_worlds())}, module:Class or"
            f" gym:ID.{suggestion}"
        )
    module = import_source(source)
    if not callable(getattr(module, member_name, None)):
        raise WorldError(
            f"{source} has no class {member_name}.{format_suggestion(member_name, vars(module))}"
        )
    return instantiate_world(name, getattr(module, member_name), options)


def import_source(source: str) -> ModuleType:
    """Import `source`, a Python file path or a module name, converting import errors to WorldError.

    A file in the working directory takes precedence over an installed module of the same name.
    """
    file = get_source_path(source)
    try:
        return import_file(file.resolve()) if os.path.isfile(file) else import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise WorldError(f"{source} needs {error.name}, which is not installed.") from None
        suggestion = format_suggestion(source, (file.stem for file in Path().glob("*.py")))
        raise WorldError(
            f"There is no module {source} in the working directory or on sys.path.{suggestion}"
        ) from None
    except SyntaxError as error:
        location = SourceLocation(
            error.filename or str(file), error.lineno or 1, max(error.offset or 1, 1)
        )
        is_encoding_error = any(word in error.msg for word in ("null bytes", "codec", "UTF-8"))
        message = f"Invalid Python source: {error.msg}." + " Save it as UTF-8." * is_encoding_error
        raise WorldError(Problem(location, message, (error.text or "").rstrip())) from None


def get_source_path(source: str) -> Path:
    """Return the file path for `source`, appending `.py` if it lacks that suffix."""
    return expand_user_path(source if has_python_suffix(source) else f"{source}.py")


def has_python_suffix(name: str) -> bool:
    return name.lower().endswith(".py")


def import_module(name: str) -> ModuleType:
    """Import the module `name`, also searching the working directory."""
    if has_python_suffix(name):
        raise WorldError(f"There is no file {name}.")
    if not all(part.isidentifier() for part in name.split(".")):
        raise WorldError(f"{name!r:.80} is not the name of a module.")
    append_to_sys_path(Path.cwd())
    return importlib.import_module(name)


def import_file(file: Path) -> ModuleType:
    """Import the Python file at the absolute path `file`, and add its directory to `sys.path`."""
    append_to_sys_path(file.parent)
    is_importable_name = file.stem.isidentifier() and file.stem != "__main__"
    if is_importable_name and getattr(find_spec(file.stem), "origin", "") == str(file):
        return importlib.import_module(file.stem)
    # The file's stem is not a valid module name, or it resolves to another module.
    alias = f"_cogarch_world_{crc32(bytes(file)):x}"
    # The type stub still requires `load_module`, which Python 3.15 removed.
    spec = spec_from_loader(alias, SourceFileLoader(alias, str(file)))  # type: ignore[arg-type]
    assert spec and spec.loader
    module = sys.modules[alias] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def append_to_sys_path(directory: Path) -> None:
    """Append `directory` to `sys.path`, where it cannot shadow an installed library."""
    if str(directory) not in sys.path:
        sys.path.append(str(directory))
    importlib.invalidate_caches()


def instantiate_world(name: str, factory: Any, options: dict[str, Any]) -> World:
    """Return `factory(**options)`. Raise WorldError, naming `name`, unless that is a World."""
    if isinstance(factory, type) and not issubclass(factory, World):
        raise WorldError(f"{name} is not a world. Derive it from cogarch.world.World.")
    try:
        signature(factory).bind(**options)
    except TypeError as error:
        parameter_names = ", ".join(signature(factory).parameters) or "none"
        raise WorldError(
            f"{name} cannot be created: {error}. Valid options: {parameter_names}."
        ) from None
    world = factory(**options)
    if not isinstance(world, World):
        raise WorldError(f"{name} is not a world: it returned {world!r:.60}.")
    return world
