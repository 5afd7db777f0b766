"""Loads rule files for replay.

A recording may be untrusted, so only commands without effects outside the agent are executed.
"""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2s
from pathlib import Path
from typing import Any, NamedTuple

from cogarch.agent import Agent
from cogarch.commands.resolution import DIRECTIVES
from cogarch.commands.script_loader import ScriptLoader
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.parameters import SettingValue
from cogarch.errors import CogarchError, LoadError
from cogarch.functions.text import concatenate_values
from cogarch.language.model import Rule
from cogarch.language.printing import format_rule
from cogarch.language.script import Script, read_script
from cogarch.runtime.settings import SETTING_DEFINITIONS

SEMANTIC_DIGEST_KEY = "smem --add"
ALLOWED_COMMANDS = {"chunk", "decide", "learn", "production", "rl", "soar", "wm"}
ALLOWED_MEMORY_OPTIONS = "enable on disable off add remove query clear init".split()


def is_allowed_memory_command(name: str, words: list[str]) -> bool:
    """Return whether `name` with `words` is an `smem` or `epmem` command that accesses no file."""
    if name not in ("smem", "epmem") or not words:
        return False
    option, *arguments = words if words[0].startswith("-") else ["--set", *words]
    if option == "-s" or "--set".startswith(option):
        matching_definitions = [
            definition
            for setting_name, definition in SETTING_DEFINITIONS.items()
            if setting_name.startswith(" ".join([name, *arguments[:1]]))
        ]
        return bool(matching_definitions) and all(
            definition.is_saved for definition in matching_definitions
        )
    return any(
        option == f"-{allowed_option[0]}" or f"--{allowed_option}".startswith(option)
        for allowed_option in ALLOWED_MEMORY_OPTIONS
    )


def filter_allowed_command(name: str, words: list[str]) -> list[str] | None:
    """Return `words`, or None if command `name` could have effects outside the agent."""
    is_allowed = (
        name in DIRECTIVES
        or name.split()[0] in ALLOWED_COMMANDS
        or is_allowed_memory_command(name, words)
    )
    return words if is_allowed else None


def load_restricted_sources(
    agent: Agent, files: Iterable[str], script: Script | None = None
) -> None:
    """Execute the rules and allowed commands of `files` and `script` on `agent`.

    Raises LoadError if any is invalid.
    """
    loader = ScriptLoader(agent.interpreter.context, filter_command=filter_allowed_command)
    for file in files:
        loader.add_file(file)
    if script:
        loader.add_script(script)
    if loader.problems:
        raise LoadError(dict.fromkeys(loader.problems))
    agent.interpreter.execute_transaction(loader.items)


def parse_command_words(words: Iterable[Any]) -> Script:
    """Return the script that `(cmd ...)` executes for the arguments `words`."""
    return read_script(" ".join(map(concatenate_values, words)), "<command>")


def execute_restricted_command(agent: Agent, words: Iterable[Any]) -> str:
    """Execute the allowed part of `(cmd ...)` with `words` on `agent`, and return its output.

    An error is ignored: the caller has the result or the error of the original call.
    """
    context = agent.interpreter.context
    was_in_action, context.is_in_action = context.is_in_action, True
    try:
        with agent.runtime.printer.capture_output() as output_chunks, suppress(CogarchError):
            load_restricted_sources(agent, (), parse_command_words(words))
    finally:
        context.is_in_action = was_in_action
    return "".join(output_chunks).removesuffix("\n")


class LoadedProgram(NamedTuple):
    """The rules, settings and semantic memory that result from loading files into a new agent."""

    rules: dict[str, Rule]
    # Includes SEMANTIC_DIGEST_KEY if semantic memory is not empty.
    settings: dict[str, SettingValue]
    semantic_snapshot: Any  # None if semantic memory is empty.

    def compute_rule_digests(self) -> dict[str, str]:
        """Return the digest of each rule, by name. Layout and comments do not affect it."""
        return {name: compute_digest(format_rule(rule)) for name, rule in self.rules.items()}


@pause_garbage_collection()
def load_program(files: Iterable[str], function_names: Iterable[str]) -> LoadedProgram:
    """Return the result of loading `files` into a new agent with stubs for `function_names`."""
    agent = Agent(output=len)  # Discards output. This agent never runs.
    for name in set(function_names) - set(agent.runtime.library.built_in_functions):
        agent.register(name, print)
    load_restricted_sources(agent, files)
    settings = {
        name: value for name, value in agent.settings.items() if SETTING_DEFINITIONS[name].is_saved
    }
    semantic_snapshot = take_semantic_snapshot(agent)
    if semantic_snapshot:
        settings[SEMANTIC_DIGEST_KEY] = compute_semantic_digest(semantic_snapshot)
    return LoadedProgram(
        {name: agent.runtime.kernel.get_rule(name) for name in agent.rules},
        settings,
        semantic_snapshot,
    )


def take_semantic_snapshot(agent: Agent) -> Any:
    """Return a snapshot of the semantic memory of `agent`, or None if it has no concepts."""
    memories = agent.runtime.memories
    has_concepts = (
        "semantic" in memories.get_created_memories()
        and memories.semantic.prepare_ranked_store().store.concepts
    )
    return memories.semantic.take_snapshot() if has_concepts else None


def compute_semantic_digest(snapshot: Any) -> str:
    """Return the digest of the tables in the semantic memory `snapshot`, or "" if it is None."""
    return compute_digest(repr(snapshot["tables"])) if snapshot else ""


def compute_digest(text: str) -> str:
    """Return the 64-bit BLAKE2s digest of `text` in hexadecimal."""
    return blake2s(text.encode(), digest_size=8).hexdigest()


def list_rule_files(agent: Agent) -> list[str]:
    """Return the absolute paths of the existing rule files that `agent` loaded.

    An agent restored from a file or a pickle has no load history, so use its rules' source
    locations.
    """
    locations = (rule.place for rule in agent.runtime.kernel.list_rule_sources())
    paths = agent.interpreter.sourced_files or [
        Path(location.file) for location in locations if location
    ]
    return [str(path.resolve()) for path in dict.fromkeys(paths) if path.is_file()]
