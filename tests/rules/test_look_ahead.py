"""The look-ahead library, on the river crossing and on generated maze and water-jug tasks."""

import os
import subprocess
import sys
from pathlib import Path
from random import Random

import networkx
import pytest

import cogarch
from cogarch import Agent, Stop, events

MAZE_RULES = """
source look-ahead
sp {start (state <s> ^superstate nil -^map) --> (<s> ^operator <o> +) (<o> ^name start)}
sp {propose (state <s> ^at <here>) (<here> ^to <there>)
   --> (<s> ^operator <o> +) (<o> ^name go ^to <there>)}
sp {apply (state <s> ^operator <o> ^at <here>) (<o> ^name go ^to <there>)
   --> (<s> ^at <here> - <there>)}
sp {outcome (state <s> ^at.outcome <outcome>) --> (<s> ^outcome <outcome>)}
sp {estimate (state <s> ^at.estimate <estimate>) --> (<s> ^estimate <estimate>)}
sp {report (state <s> ^superstate nil ^at.name <name>) --> (arrive <name>)}
sp {finish (state <s> ^superstate nil ^outcome) --> (halt)}
"""
JUG_RULES = """
source look-ahead
sp {start (state <s> ^superstate nil -^jug) --> (<s> ^operator <o> +) (<o> ^name start)}
sp {apply*start (state <s> ^operator.name start)
   --> (<s> ^jug <a> <b> ^look-ahead-depth 8 ^look-ahead-copy jug ^look-ahead-share size has)
       (<a> ^size 3 ^has 0) (<b> ^size 5 ^has 0)}
sp {room (state <s> ^jug <j>) (<j> ^size <size> ^has <has>) --> (<j> ^room (- <size> <has>))}
sp {fill (state <s> ^jug <j>) (<j> ^room > 0) --> (<s> ^operator <o> +) (<o> ^name fill ^jug <j>)}
sp {empty (state <s> ^jug <j>) (<j> ^has > 0) --> (<s> ^operator <o> +) (<o> ^name empty ^jug <j>)}
sp {pour (state <s> ^jug <a> ^jug {<b> <> <a>}) (<a> ^has > 0) (<b> ^room > 0)
   --> (<s> ^operator <o> +) (<o> ^name pour ^from <a> ^to <b>)}
sp {apply*fill (state <s> ^operator <o>) (<o> ^name fill ^jug <j>) (<j> ^size <size> ^has <has>)
   --> (<j> ^has <has> - <size>)}
sp {apply*empty (state <s> ^operator <o>) (<o> ^name empty ^jug <j>) (<j> ^has <has>)
   --> (<j> ^has <has> - 0)}
sp {apply*pour (state <s> ^operator <o>) (<o> ^name pour ^from <a> ^to <b>)
   (<a> ^has <x>) (<b> ^has <y> ^room <room>)
   --> (<a> ^has <x> - (- <x> (min <x> <room>))) (<b> ^has <y> - (+ <y> (min <x> <room>)))}
sp {success (state <s> ^jug <j>) (<j> ^size 5 ^has 4) --> (<s> ^outcome success)}
sp {finish (state <s> ^superstate nil ^outcome success) --> (halt)}
"""


class Maze:
    """An agent in a directed graph with `edges` such as "a>b a>c".

    `augmentations` adds elements to a node, as in b="^outcome success".
    """

    def __init__(self, edges, depth=8, seed=0, use_chunking=False, **augmentations):
        self.path = []
        self.agent = Agent(seed=seed, functions={"arrive": self.path.append})
        edges = [edge.split(">") for edge in edges.split()]
        nodes = sorted({node for edge in edges for node in edge})
        actions = [
            f"(<s> ^map <_{node}>) (<_{node}> ^name |{node}| {augmentations.get(node, '')})"
            for node in nodes
        ]
        actions += [f"(<_{source}> ^to <_{target}>)" for source, target in edges]
        self.agent.add_rules(
            f"{MAZE_RULES} sp {{build (state <s> ^operator.name start) --> {' '.join(actions)}"
            f" (<s> ^at <_{edges[0][0]}> ^look-ahead-depth {depth} ^look-ahead-share at)}}"
        )
        self.agent.settings["chunk mode"] = "always" if use_chunking else "never"

    def run_episode(self, max_decisions=20_000):
        """Reset and run the agent, and return the names of the visited nodes as one string."""
        self.path.clear()
        self.agent.reset()
        self.agent.run(max_decisions)
        return "".join(self.path)


SUCCESS, FAILURE = "^outcome success", "^outcome failure"


def solve_task(agent):
    """Reset `agent`, assert that it halts with a successful outcome, and return its statistics."""
    agent.reset()
    assert agent.run(20_000).reason == Stop.HALTED
    assert agent.state["outcome"] == "success"
    return agent.statistics


@pytest.mark.parametrize("seed", range(2))
def test_river_second_run_takes_seven_moves_without_impasse(seed):
    agent = Agent("river", seed=seed)
    assert solve_task(agent).impasses > 0
    second_run = solve_task(agent)
    assert (second_run.impasses, second_run.decisions) == (0, 1 + 7)


def test_river_requires_search_without_chunking():
    agent = Agent("river", seed=0)
    agent.command("chunk never")
    with agent.trace(events.Selected) as selections:
        assert solve_task(agent).impasses > 100
    top_level_names = [selection.name for selection in selections if selection.level == 1]
    assert top_level_names == ["start"] + ["row"] * 7


def test_saved_agent_solves_river_without_impasse_in_new_process(tmp_path):
    agent = Agent("river", seed=0)
    solve_task(agent)
    agent.save(tmp_path / "farmer.agent")
    program = (
        "from cogarch import Agent; agent = Agent.load('farmer.agent'); agent.reset();"
        " agent.run(100); print(agent.statistics.impasses, 'impasses')"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(cogarch.__file__).parents[1])}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True, timeout=60
    )
    assert output.endswith("All are safely across.\n0 impasses\n")


def test_library_loads_by_name_from_any_directory_and_learns(tmp_path, monkeypatch):
    (tmp_path / "jugs.soar").write_text(f"chunk always\n{JUG_RULES}")
    monkeypatch.chdir(tmp_path)
    agent = Agent("jugs.soar", seed=0)
    assert solve_task(agent).impasses > 0
    second_run = solve_task(agent)
    assert (second_run.impasses, second_run.decisions) == (0, 1 + 6)


def test_look_ahead_does_not_modify_top_state():
    agent = Agent(seed=0)
    agent.add_rules(JUG_RULES)
    agent.run(2)
    before = [jug.elements() for jug in agent.state.all("jug")]
    agent.run(100)
    assert len(agent.states) > 1
    assert [jug.elements() for jug in agent.state.all("jug")] == before


@pytest.mark.parametrize("use_chunking", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_search_finds_shortest_safe_path_in_random_maze(seed, use_chunking):
    generator = Random(seed)
    while True:
        graph = networkx.gnm_random_graph(9, 17, seed=generator, directed=True)
        graph = networkx.relabel_nodes(graph, dict(enumerate("abcdefghi")))
        safe_subgraph = graph.subgraph("abcdefgi")
        if (
            networkx.has_path(safe_subgraph, "a", "i")
            and networkx.shortest_path_length(safe_subgraph, "a", "i") > 2
        ):
            break
    edges = " ".join(sorted(map(">".join, graph.edges)))
    maze = Maze(edges, seed=seed, use_chunking=use_chunking, h=FAILURE, i=SUCCESS)
    shortest_paths = {
        "".join(path) for path in networkx.all_shortest_paths(safe_subgraph, "a", "i")
    }
    assert maze.run_episode() in shortest_paths


@pytest.mark.parametrize("use_chunking", [False, True])
def test_move_with_highest_estimate_is_selected(use_chunking):
    estimates = {"b": "^estimate 1", "c": "^estimate 2.5", "d": "^estimate -4"}
    maze = Maze("a>b a>c a>d b>z c>z d>z", use_chunking=use_chunking, z=SUCCESS, **estimates)
    assert maze.run_episode() == maze.run_episode() == "acz"
    assert (maze.agent.statistics.impasses == 0) == use_chunking


def test_equal_estimates_are_selected_randomly():
    estimates = {"b": "^estimate 1", "c": "^estimate 1.0", "d": "^estimate 0"}
    maze = Maze("a>b a>c a>d b>z c>z d>z", z=SUCCESS, **estimates)
    assert {maze.run_episode() for _ in range(12)} == {"abz", "acz"}


def test_search_terminates_on_cycle_of_forced_moves():
    maze = Maze("a>b b>c c>b a>d d>e e>f f>z", z=SUCCESS)
    assert {maze.run_episode() for _ in range(4)} == {"adefz"}


def test_search_selects_randomly_among_viable_moves_at_depth_limit():
    maze = Maze("a>b a>c a>x x>y b>d c>d d>e e>f f>z", depth=3, use_chunking=True, z=SUCCESS)
    assert {maze.run_episode() for _ in range(12)} == {"abdefz", "acdefz"}
    assert maze.agent.chunks == []


def test_move_is_selected_when_all_moves_fail():
    maze = Maze("a>b a>c", b=FAILURE, c=FAILURE)
    assert {maze.run_episode(100) for _ in range(12)} == {"ab", "ac"}


def test_copied_attribute_accepts_constant_value():
    agent = Agent(seed=0)
    agent.add_rules(JUG_RULES + "sp {no-jug (state <s> ^superstate nil ^jug) --> (<s> ^jug none)}")
    agent.run(5)
    original_values, copied_values = agent.state.all("jug"), agent.states[2].all("jug")
    assert len(copied_values) == 3 and set(original_values) & set(copied_values) == {"none"}


def test_tie_is_ignored_unless_state_enables_look_ahead():
    agent = Agent("look-ahead")
    agent.add_rules("sp {two (state <s> ^superstate nil) --> (<s> ^operator <a> + <b> +)}")
    with agent.trace(events.Selected) as selections:
        agent.run(5)
    assert agent.states[1]["impasse"] == "tie" and not selections


def test_state_copy_cost_is_linear_in_object_count():
    agent = Agent(seed=0)
    agent.add_rules(f"soar max-matches 30000\n{JUG_RULES}")
    agent.run(2)
    agent.state.add("look-ahead-copy", "stone")
    agent.state.add("stone", [{"size": 1} for _ in range(200)])
    assert not agent.run(3).errors
    assert len(agent.states[2].all("stone")) == 200
