"""The bundled teaching agents behave as their comments describe, in cogarch and in Soar."""

import re
from importlib.resources import files

import pytest
from support.soar_reference import run_on_soar

from cogarch import Agent, Stop

EXPECTED_LAST_LINES = {
    "counter": "Counted to 10.",
    "water-jugs": "The 3-litre jug holds 1 litre.",
    "blocks": "The tower is built.",
    "river": "All are safely across.",
    "corridor": "The last walk took 6 steps. The shortest way has 6.",
}


def run_until_halt(name, seed=0):
    """Run the bundled agent `name`, assert that it halts, and return it with its output lines."""
    output = []
    agent = Agent(name, seed=seed, output=output.append)
    assert agent.run(20_000)[::2] == (Stop.HALTED, ())
    return agent, "".join(output).splitlines()


@pytest.mark.parametrize("name", EXPECTED_LAST_LINES)
def test_agent_halts_with_expected_last_line(name):
    assert run_until_halt(name)[1][-1] == EXPECTED_LAST_LINES[name]


def test_agents_halt_in_soar():
    directory = files("cogarch.rules").joinpath("counter.soar").parent
    scripts = [
        [f'cd "{directory}"', "srand 1", f"source {name}.soar", "run 20000", "print S1"]
        for name in EXPECTED_LAST_LINES
    ]
    for *_, summary, state in run_on_soar(scripts):
        assert "halted" in summary and "^outcome failure" not in state


@pytest.mark.parametrize("seed", range(5))
def test_water_jugs_reported_moves_reach_goal(seed):
    contents = {3: 0, 5: 0}
    for line in run_until_halt("water-jugs", seed)[1][:-1]:
        *litres, jug = map(int, re.findall(r"\d+", line))
        if litres:
            assert litres == [min(contents[jug], 8 - jug - contents[8 - jug])]
            contents[jug] -= litres[0]
            contents[8 - jug] += litres[0]
        else:
            contents[jug] = jug if line.startswith("Fill") else 0
    assert contents[3] == 1


def test_blocks_uses_one_substate_per_move_until_chunked():
    agent, lines = run_until_halt("blocks")
    assert lines[:-1] == ["Move C onto the table.", "Move B onto C.", "Move A onto B."]
    assert agent.statistics.impasses == 3
    agent.command("chunk always")
    agent.reset()
    agent.run()
    assert (agent.statistics.impasses, len(agent.chunks)) == (1, 2)


def test_corridor_learns_higher_value_for_right_in_every_cell():
    agent, _ = run_until_halt("corridor")
    values = {}
    for name, (value, _) in agent.values().items():
        cell, direction = re.search(
            r"\^cell (\d).*\^direction (\w+)", agent.rule(name), re.S
        ).groups()
        values[int(cell), direction] = value
    assert all(values[cell, "right"] > values[cell, "left"] for cell in range(1, 6))
