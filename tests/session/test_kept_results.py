"""A rewind calls no world method or function again, and repeats no other side effect."""

import sys
import time
from pathlib import Path

import pytest
from support.sessions import ReplDriver

WORLD_SOURCE = """
import itertools

from cogarch.world import Refused, World, command

calls = []


class Mailer(World):
    def __init__(self):
        calls.append("init")

    def register_functions(self, agent):
        calls.append("register")
        tickets = itertools.count()
        agent.register("ticket", lambda: calls.append("ticket") or next(tickets))
        agent.register("clock", lambda: agent.statistics.decisions)

    def reset(self, seed):
        calls.append("reset")
        self.status = {"sent": 0, "total": 0}

    def perceive(self):
        calls.append("perceive")
        return self.status

    def select_attributes(self, tested_attributes):
        calls.append("select")

    def tick(self):
        calls.append("tick")

    def close(self):
        calls.append("close")

    @command
    def send(self, number, ticket=0):
        calls.append(number)
        self.status["sent"] += 1
        self.status["total"] += number
        self.reward(1)
        if number == 1:
            raise Refused("busy")
        if number == 50:
            raise ValueError("too large")
        if self.status["sent"] == 8:
            self.terminate("done")
        return {"tags": ["a", "b"]}
"""
PROPOSE_RULE = """
sp {propose (state <s> ^superstate nil ^io.input-link.sent <n>)
    --> (<s> ^operator <o> +) (<o> ^number <n>)}
"""
APPLY_RULE = """
sp {apply (state <s> ^operator.number <n> ^io.output-link <out>)
    --> (<out> ^send <c>) (<c> ^number NUMBER ^ticket (ticket))}
"""


@pytest.fixture
def mailer():
    """A REPL in the Mailer world. Its `calls` attribute lists the calls to that world."""
    Path("corridors.py").write_text(WORLD_SOURCE)
    Path("mailer.soar").write_text(PROPOSE_RULE + APPLY_RULE.replace("NUMBER", "<n>"))
    repl = ReplDriver("mailer.soar", world="Mailer")
    repl.calls = sys.modules[type(repl.session.target.connection.world).__module__].calls
    return repl


def test_rewind_and_rerun_use_kept_results_until_the_present(mailer):
    mailer("run 5")
    expected_calls, expected_elements = list(mailer.calls), mailer.agent.elements()
    assert "uses the kept results" in mailer("back 3")
    assert "1 step, reward 1" in mailer("world")
    mailer("goto 0; run 2; goto 5")
    assert (mailer.calls, mailer.agent.elements()) == (expected_calls, expected_elements)
    assert "No kept results remain" in mailer("run 1")
    assert mailer.calls == [*expected_calls, "ticket", 4, "tick", "perceive"]
    assert "^ticket 4" in mailer("print --depth 3 i3")


def test_ending_is_kept(mailer):
    assert "terminated (done): 8 steps, reward 8" in mailer("run")
    expected_calls = list(mailer.calls)
    assert "is in progress" in mailer("back 3; world")
    assert "terminated (done): 8 steps, reward 8" in mailer("run")
    assert mailer.calls == expected_calls


def test_exception_is_kept(mailer):
    mailer(APPLY_RULE.replace("NUMBER", "50"))
    expected_output = mailer("run 3")
    expected_calls = list(mailer.calls)
    mailer("goto 0")
    assert "ValueError: too large" in expected_output
    assert mailer("run 3").count("the command was") == expected_output.count("the command was")
    assert mailer.calls == expected_calls


def test_divergence_stops_before_the_call_until_branch(mailer):
    mailer("run 5; back 2" + APPLY_RULE.replace("NUMBER", "(* <n> 10)"))
    expected_calls = list(mailer.calls)
    for _ in range(2):
        output = mailer("run 2")
        assert "before: command ^send (^number 2 ^ticket 2)" in output
        assert "now:    command ^send (^number 20 ^ticket 2)" in output
    assert mailer.calls == expected_calls
    assert "A new world" in mailer("branch; run 2")
    assert (mailer.agent.input_link["total"], mailer.calls.count("close")) == (51, 1)
    assert "At decision 4" in mailer("back")


def test_new_episode_after_rewind_repeats_nothing(mailer):
    mailer("run 5; back 2")
    mailer.calls.clear()
    assert "The kept results are discarded." in mailer("episode --start")
    assert mailer.calls == ["reset", "select", "perceive"]
    assert "There are no kept results" in mailer("branch")


def test_function_that_closes_over_the_agent_sees_the_rewound_one(mailer):
    mailer("run 3; back 2; run 4; sp {time (state <s> ^superstate nil) --> (<s> ^at (clock))}")
    mailer("run 1")
    assert mailer.agent.state["at"] == 5


def test_function_is_not_given_a_result_kept_for_other_object_contents(make_repl):
    calls = []
    repl = make_repl("counter", functions={"read": lambda box: calls.append(1) or box["size"]})
    repl("sp {box (state <s> ^superstate nil) --> (<s> ^box <b>) (<b> ^size 1)}")
    repl("sp {read (state <s> ^count 2 ^box <b>) --> (<s> ^read (read <b>))}; run 4; back 3")
    repl("wm add s1.box ^color red")
    assert "(read <object>) with other contents" in repl("run 3")
    assert len(calls) == 1
    repl("branch; goto 4")
    assert (len(calls), repl.agent.state["read"]) == (2, 1)


def test_file_writes_and_waits_are_not_repeated(make_repl, monkeypatch):
    durations = []
    monkeypatch.setattr(time, "sleep", durations.append)
    repl = make_repl("counter")
    repl(
        "sp {effects (state <s> ^count 1) --> (wait 5) (cmd save chunks |out.soar|)"
        " (cmd output log |run.log|) (cmd excise counter*finish)}; run 5"
    )
    Path("out.soar").unlink()
    repl("back 1; goto 1; run 4")
    assert (durations, sorted(map(str, Path().glob("[or]u*")))) == ([0.005], ["run.log"])
    assert "counter*finish" not in repl.agent.rules and not repl.repl.has_failed
