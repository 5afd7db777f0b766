"""Lists the modules of the compiled unit, and loads the unit if it matches their source.

The Makefile and setup.py run this file by path before cogarch is installed, so its imports
from cogarch must be lazy.
"""

import importlib
import os
import warnings
from functools import cache
from pathlib import Path
from types import ModuleType
from zlib import crc32

lazy from cogarch.errors import CogarchWarning

# The modules of the compiled unit, by package. Each follows the modules that it imports.
MODULE_NAMES_BY_PACKAGE = {
    "kernel.base": "limits input_values containers records snapshot_tables event_dispatcher",
    "kernel.working_memory": "symbols wmes reachability change_log",
    "kernel.rules": "builder canonical rule_registry function_table translation rendering",
    "kernel.instantiations": "instantiations support match_set actions",
    "kernel.rete": "join_plans planner relations tokens range_index matcher beta_nodes network",
    "kernel.decision": """
        preference_semantics exploration hooks goal_stack impasse_items commit goal_dependency_set
        backtrace negations results elaboration decider cycle
    """,
    "kernel.io": """
        wme_queries decision_queries wme_editor memory_port io_links snapshot_rules
        snapshot_writer snapshot_instantiations snapshot_reader invariants
    """,
    "kernel": "components rule_compactor rule_editor core",
    "learning": """
        identity_sets grounding generalization hidden_dependencies function_usage chunking
        templates reinforcement
    """,
    "memories": "activation",
    "memories.semantic": "link",
    "memories.episodic": "store recorder windows cues graph_match search link command_handler",
}
COMPILED_MODULES = [
    f"cogarch.{package}.{name}"
    for package, names in MODULE_NAMES_BY_PACKAGE.items()
    for name in names.split()
]


def list_source_paths() -> list[Path]:
    """Return the paths of `COMPILED_MODULES`, in compilation order."""
    root = Path(__file__).resolve().parents[2]
    return [root.joinpath(*module.split(".")).with_suffix(".py") for module in COMPILED_MODULES]


def compute_source_digest() -> int:
    """Return the CRC-32 of the sources of `COMPILED_MODULES`, which identifies a stale build."""
    return crc32(b"".join(path.read_bytes() for path in list_source_paths()))


@cache
def load_compiled_unit() -> ModuleType | None:
    """Return the compiled unit, or None if it is disabled, missing or stale.

    COGARCH_KERNEL=python disables it. The result is cached, so that every `backend` module makes
    the same selection and a warning is issued once.
    """
    if os.environ.get("COGARCH_KERNEL") == "python":
        return None
    try:
        unit = importlib.import_module("cogarch._compiled")
    except ModuleNotFoundError:  # pip hides build output, so this is the first report of a failure.
        message = (
            "The kernel was not compiled, so it is about 100 times slower. Install a C compiler and"
            " Python's headers, then install cogarch again with pip's --force-reinstall and"
            " --no-cache-dir. COGARCH_KERNEL=python silences this."
        )
        warnings.warn(message, CogarchWarning, stacklevel=2)
        os.environ["COGARCH_KERNEL"] = "python"  # Worker processes then do not repeat the warning.
        return None
    if unit.SOURCE_DIGEST != compute_source_digest():
        message = "The compiled kernel is older than its source, so it is not used. Run `make`."
        warnings.warn(message, CogarchWarning, stacklevel=2)
        return None
    return unit
