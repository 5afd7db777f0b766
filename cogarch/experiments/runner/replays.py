"""Replay support that both studies use."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from cogarch.agent import Agent
from cogarch.experiments.runner.agents import list_python_functions
from cogarch.world.recording import Recording
from cogarch.world.rule_files import list_rule_files, load_program


class RuleFileSnapshot:
    """An agent's rule files, rule digests and settings at load time, for workers' recordings.

    A worker may have different files or none, and the files may be edited while the study runs.
    """

    def __init__(self, agent: Agent) -> None:
        self.files = list_rule_files(agent)
        program = load_program(self.files, list_python_functions(agent))
        self.rule_digests, self.settings = program.compute_rule_digests(), program.settings

    def annotate_recording(self, recording: Recording) -> Recording:
        """Return a copy of `recording` with this snapshot's files, rule digests and settings."""
        return replace(recording, files=self.files, rules=self.rule_digests, settings=self.settings)


def make_file_stems(agent_names: Iterable[str]) -> dict[str, str]:
    """Return a short, unique and portable file name stem for each of `agent_names`."""
    stems = {agent: re.sub(r"[^\w-]+", "-", Path(agent).stem.lower())[:40] for agent in agent_names}
    return {
        agent: stem if list(stems.values()).count(stem) == 1 else f"{number}.{stem}"
        for number, (agent, stem) in enumerate(stems.items(), 1)
    }
