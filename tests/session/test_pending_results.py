"""Rewinds reuse the results of asynchronous commands."""

from pathlib import Path

import pytest
from support.sessions import ReplDriver

WORLD_SOURCE = """
import asyncio

from cogarch.world import World, command


class Slow(World):
    call_count = 0

    @command
    async def ask(self, number):
        self.call_count += 1
        for _ in range(20):
            await asyncio.sleep(0)
        self.reward(1)
        return {"next": number + 1}
"""
RULES = """
sp {ask (state <s> ^superstate nil ^io.output-link <out>) --> (<out> ^ask.number 0)}
sp {ask*again (state <s> ^superstate nil ^io.output-link <out>) (<out> ^ask.result.next <n>)
    --> (<out> ^ask.number <n>)}
"""


@pytest.fixture
def repl():
    Path("corridors.py").write_text(WORLD_SOURCE)
    Path("slow.soar").write_text(RULES)
    repl = ReplDriver("slow.soar", world="Slow")
    yield repl
    repl.session.target.close_resources()


def test_back_calls_no_command_again(repl):
    repl("run 6")
    world, elements = repl.session.target.connection.world, repl.agent.elements()
    call_count = world.call_count
    assert call_count > 1
    repl("back 4")
    assert repl.agent.statistics.decisions == 2
    repl("run 4")
    assert (repl.agent.elements(), world.call_count) == (elements, call_count)
    repl("run 6")
    assert world.call_count > call_count


@pytest.mark.parametrize("decision_count", [1, 2, 3, 4])
def test_branch_continues_with_the_commands_of_the_new_world(repl, decision_count):
    repl("run 8")
    expected = repl.agent.output_link.to_dict()
    repl(f"back {decision_count}")
    world = repl.session.target.connection.world
    repl("branch")
    assert repl.session.target.connection.world is not world
    repl("back 1")
    repl(f"run {decision_count + 1}")
    assert repl.agent.output_link.to_dict() == expected
