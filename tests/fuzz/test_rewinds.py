"""Random runs and rewinds make exactly the external calls of one run that never rewinds."""

import sys
from pathlib import Path
from random import Random

from support.sessions import WALKER_RULES, ReplDriver

WORLD_SOURCE = """
from cogarch.world import Refused, World, command

calls = []


class Logged(World):
    def register_functions(self, agent):
        agent.register("note", lambda *values: calls.append("note") or len(calls))

    def reset(self, seed):
        calls.clear()
        self.status = {"time": 0, "trail": []}

    def perceive(self):
        calls.append("perceive")
        return self.status

    @command
    def move(self, steps):
        calls.append(steps)
        self.status["time"] += 1
        self.status["trail"].append(len(calls))
        self.reward(steps)
        if len(calls) % 7 == 0:
            raise Refused("wall")
        if self.status["time"] == 12:
            self.terminate("end")
        return {"at": len(calls)}
"""
NOTE_RULE = "sp {note (state <s> ^operator <o> +) (<o> ^steps 2) --> (<o> ^note (note <o>))}"


def start_repl(agent_seed):
    """Return a new REPL with `agent_seed`, and the list of the calls to its world."""
    repl = ReplDriver("walker.soar", world="Logged")
    repl(f"srand {agent_seed}")
    return repl, sys.modules[type(repl.session.target.connection.world).__module__].calls


def test_rewinds_change_neither_the_calls_nor_the_result(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("corridors.py").write_text(WORLD_SOURCE)
    Path("walker.soar").write_text(WALKER_RULES + NOTE_RULE)
    try:
        repl, calls = start_repl(seed)
        repl("run")
        expected = list(calls), repl.agent.elements(), repl.agent.values(), repl("world")
        repl, calls = start_repl(seed)
        repl("run 1")
        rng = Random(seed)
        for _ in range(12):
            count = rng.randint(1, 6)
            repl(rng.choice([f"goto {2 * count}", f"run -p {count}", f"run -e {count}", "step"]))
            assert calls == expected[0][: len(calls)]
        repl("run")
        assert (calls, repl.agent.elements(), repl.agent.values(), repl("world")) == expected
        assert not repl.repl.has_failed
    finally:
        sys.modules.pop("corridors", None)
