"""Converts rule file paths to and from names that reveal no absolute path and no user name."""

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

BUNDLED_PREFIX, HOME_PREFIX = "cogarch.rules:", "~/"
ABSOLUTE_DIRECTORY = re.compile(r"""(?<![^\s'"(|])(?:[A-Za-z]:)?[/\\](?:[^\s/\\'"|]+[/\\])+""")


def get_bundled_directory() -> Path:
    """Return the directory of the rule files that are installed with cogarch."""
    return Path(str(import_module("cogarch.rules").__file__)).parent


def encode_path(file: str, directory: Path) -> str:
    """Return the name under which a file in `directory` stores the path `file`.

    It is the first of these that reveals nothing: the bundled name; the path relative to
    `directory`, to the working directory or to the home directory; the last component.
    """
    if not os.path.isabs(file) and not os.path.isfile(file):  # Such as "<command>".
        return Path(file).name if is_revealing(Path(file), Path(file)) else file
    path = Path(file).resolve()
    if path.is_relative_to(root := get_bundled_directory().resolve()):
        return BUNDLED_PREFIX + path.relative_to(root).as_posix()
    for prefix, base in ("", directory), ("", Path()), (HOME_PREFIX, get_home_directory()):
        with suppress(ValueError):  # On Windows, no relative path exists between two drives.
            relative_path = path.relative_to(base.resolve(), walk_up=not prefix)
            if not is_revealing(relative_path, path):
                return prefix + relative_path.as_posix()
    return path.name


def format_path_label(file: str | os.PathLike[str]) -> str:
    """Return the path `file` for a report: as given, unless `encode_path` must shorten it."""
    path = Path(file)
    is_private = path.is_absolute() or ".." in path.parts or is_revealing(path, path)
    return encode_path(str(path), Path()) if is_private else os.fspath(file)


def is_revealing(relative_path: Path, path: Path) -> bool:
    """Return whether `relative_path` has the user's name, or climbs to the root of `path`."""
    directories = [part for part in relative_path.parent.parts if part != ".."]
    user_pattern = rf"(?<![^\W_]){re.escape(get_home_directory().name)}(?![^\W_])"
    has_user_name = get_home_directory().name and re.search(user_pattern, "/".join(directories))
    climbs_to_root = ".." in relative_path.parts and [*path.parent.parts[1:]] == directories
    return bool(has_user_name or (path.is_absolute() and climbs_to_root))


def decode_path(name: str, directory: Path) -> str:
    """Return the path for `name`, which `encode_path` returned for a file in `directory`."""
    if name.startswith(BUNDLED_PREFIX):
        return str(get_bundled_directory() / name.removeprefix(BUNDLED_PREFIX))
    if name.startswith(HOME_PREFIX):
        return os.path.expanduser(name)
    path = os.path.normpath(directory.resolve() / name)
    return path if os.path.isfile(path) and path != os.path.abspath(name) else name


def get_home_directory() -> Path:
    """Return the user's home directory. Unlike `Path.home`, this never raises."""
    return Path(os.path.expanduser("~"))


def remove_directories(message: str) -> str:
    """Return `message` with each absolute path reduced to its last component."""
    # The pattern stops at a space, so remove those in the directories that are known.
    for directory in get_bundled_directory(), get_home_directory(), Path.cwd():
        message = message.replace(str(directory), str(directory).replace(" ", "_"))
    return ABSOLUTE_DIRECTORY.sub("", message)
