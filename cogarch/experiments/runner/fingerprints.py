"""Digests of the inputs that determine a trial's result, used to detect incompatible trials."""

import hashlib
import json
import platform
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from cogarch.agent import Agent
from cogarch.common.version import VERSION

LIBRARIES = ("networkx", "numpy", "scikit-learn", "scipy")


def compute_digest(data: bytes) -> str:
    """Return the 64-bit BLAKE2s digest of `data` in hexadecimal."""
    return hashlib.blake2s(data, digest_size=8).hexdigest()


def compute_fingerprint(*values: object) -> str:
    """Return the digest of `values` as JSON. Values that JSON cannot encode are passed to `str`."""
    return compute_digest(json.dumps(values, default=str).encode())


def compute_agent_fingerprint(agent: Agent) -> str:
    """Return a digest of the rules, memories and settings of `agent`, but not its functions."""
    agent_copy = agent.fork()
    agent_copy.seed(0)  # Exclude the random state, because each trial sets its own seed.
    return compute_digest(agent_copy.__getstate__()[0])


@cache
def get_installed_versions() -> dict[str, str]:
    """Return the versions of cogarch, Python and `LIBRARIES`, by name.

    The cogarch version includes a digest of the source, which also changes between releases.
    """
    sources = {}
    for package in "cogarch", "cogarch.domains":
        root = Path(str(import_module(package).__file__)).parent
        for file in root.rglob("*.py"):
            name = f"{package}/{file.relative_to(root).as_posix()}"
            # An installed package contains these directories, and a source checkout does not.
            if not name.startswith(("cogarch/domains/", "cogarch/rules/")):
                sources[name] = file.read_text("utf-8")
    return {
        "cogarch": f"{VERSION} (source {compute_fingerprint(sorted(sources.items()))})",
        "Python": ".".join(platform.python_version_tuple()[:2]),
    } | {library: version(library) for library in LIBRARIES}
