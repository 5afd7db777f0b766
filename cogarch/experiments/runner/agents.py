"""Resolution and inspection of the agents that are passed to a study."""

import os
from collections.abc import Sequence
from pathlib import Path

from cogarch.agent import Agent, FilePath, issue_warnings
from cogarch.agent.objects import Object
from cogarch.common.files import expand_user_path
from cogarch.common.suggestions import format_suggestion
from cogarch.experiments.runner.errors import StudyError
from cogarch.saving.portable_paths import get_bundled_directory


def find_bundled_name(agent: FilePath, domain: str, bundled_names: Sequence[str]) -> str | None:
    """Return the normalized name of `agent` if it is in `bundled_names`, otherwise None."""
    name = os.fspath(agent).lower().replace("_", "-").removeprefix(f"{domain}/")
    return name if name in bundled_names else None


def resolve_rule_file(agent: FilePath, domain: str, bundled_names: Sequence[str]) -> Path:
    """Return the rule file of `agent`, which is a bundled agent's name or a path.

    A name in `bundled_names` takes precedence over a file in the working directory.
    """
    if name := find_bundled_name(agent, domain, bundled_names):
        return get_bundled_directory() / domain / f"{name}.soar"
    if not os.path.isfile(path := expand_user_path(agent)):
        raise StudyError(
            f"{agent} is neither a rule file nor one of {', '.join(bundled_names)}."
            + format_suggestion(os.fspath(agent), bundled_names)
        )
    return path


def list_python_functions(agent: Agent) -> list[str]:
    """Return the names of the Python functions that are registered with `agent`."""
    return list(agent.__getstate__()[1])


def find_state_attributes(agent: Agent, attributes: Sequence[str]) -> list[str]:
    """Return those of `attributes` that the top state of `agent` has, and warn about the others.

    A missing attribute is not an error, because other trials may have it.
    """
    state_attributes = {attribute for attribute, _ in agent.state.items()}
    for attribute in attributes:
        if attribute not in state_attributes:
            suggestion = format_suggestion(attribute, sorted(map(str, state_attributes)))
            issue_warnings([f"A source problem left no ^{attribute} to transfer.{suggestion}"])
    return [attribute for attribute in attributes if attribute in state_attributes]


def compute_initial_state(agent: Agent) -> Object:
    """Return the top state that the rules of `agent` create before any input.

    Runs a fork, so `agent` is not modified.
    """
    agent_copy = agent.fork()
    agent_copy.settings["output enabled"] = False
    agent_copy.run(phases=2)  # The input and propose phases.
    return agent_copy.state
