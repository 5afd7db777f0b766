"""A common interface to cogarch and Soar, based on Soar's command language."""

import re
import time
from abc import ABC, abstractmethod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy import soar_sml

from cogarch import Agent

AGENT_DIRECTORY = Path(__file__).parent / "agents"
MIN_TIMED_SECONDS = 0.3


class Engine(ABC):
    """A seeded agent with no rules, and with tracing and agent output disabled."""

    agent: Any  # A cogarch.Agent or a soar_sml.Agent.

    def __init__(self) -> None:
        for line in "trace 0", "output agent-writes off", "srand 1":
            self.execute_command(line)
        # Warm up, to exclude one-time setup such as parser construction from the metrics.
        self.load_rule_text(
            "sp {first (state <s> ^superstate nil) --> (<s> ^warm yes)}\nexcise first"
        )

    @abstractmethod
    def execute_command(self, line: str) -> str:
        """Execute the command `line` and return its output. Raise if it fails."""

    def time_command(self, line: str) -> float:
        """Execute `line` and return its CPU seconds.

        Uses the thread clock, because the process clock has coarse resolution under a CPU time
        limit.
        """
        start = time.thread_time()
        self.execute_command(line)
        return time.thread_time() - start

    def load_rule_file(self, path: Path) -> float:
        """Load the rule file at `path`, and return the CPU seconds taken."""
        return self.time_command(f'source "{path.as_posix()}"')

    def load_rule_text(self, text: str) -> float:
        """Load `text` from a temporary file, and return the CPU seconds taken."""
        with TemporaryDirectory() as directory:
            path = Path(directory, "rules.soar")
            path.write_text(text, "utf-8")
            return self.load_rule_file(path)

    @property
    def decision_count(self) -> int:
        return int(re.findall(r"(\d+) decisions", self.execute_command("stats"))[0])

    def run_decisions(self, count: int) -> float:
        """Run `count` decisions and return the CPU seconds. Raise RuntimeError on an early stop."""
        expected_count = self.decision_count + count
        seconds = self.time_command(f"run {count}")
        if self.decision_count != expected_count:
            raise RuntimeError(
                f"The agent stopped at decision {self.decision_count} of {expected_count}."
            )
        return seconds

    def measure_decision_microseconds(self) -> float:
        """Return the CPU microseconds per decision of an agent that never halts.

        Doubles the run length until a run takes at least `MIN_TIMED_SECONDS`.
        """
        count = 4
        while (seconds := self.run_decisions(count)) < MIN_TIMED_SECONDS:
            count *= 2
        return seconds / count * 1e6


class CogarchEngine(Engine):
    """A cogarch agent."""

    agent: Agent

    def __init__(self) -> None:
        self.agent = Agent()
        super().__init__()

    def execute_command(self, line: str) -> str:
        return self.agent.command(line)


class SoarEngine(Engine):
    """A Soar agent in its fastest configuration: in this thread, with no listener and no timers."""

    def __init__(self) -> None:
        self.kernel = soar_sml.Kernel.CreateKernelInCurrentThread(
            True, soar_sml.Kernel.kSuppressListener
        )
        self.agent = self.kernel.CreateAgent("timed")
        self.execute_command("soar timers off")
        super().__init__()

    def execute_command(self, line: str) -> str:
        output: str = self.agent.ExecuteCommandLine(line)
        if not self.agent.GetLastCommandLineResult():
            raise RuntimeError(f"{line}: {output}")
        return output
