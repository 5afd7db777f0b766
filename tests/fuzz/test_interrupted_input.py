"""Ctrl-C at any point of a modification leaves all of it or none, and a usable agent."""

import signal
from functools import cache
from random import Random

import networkx
import pytest

from cogarch import Agent, CogarchError
from cogarch.world import Connection, World, WorldError
from tests.support.interrupts import call_with_interrupt

RULES = """
sp {a (state <s> ^operator <o> +) (<o> ^name a) --> (<s> ^operator <o> = 1)}
sp {b (state <s> ^operator <o> +) (<o> ^name b) --> (<s> ^operator <o> = 2)}
sp {see (state <s> ^io.input-link.item <item>) --> (<s> ^seen <item>)}
"""
NEW_RULES = "sp {c (state <s> ^c 1) --> (<s> ^c 2)}\nsp {a (state <s> ^d 1) --> (<s> ^d 2)}"
SCENE = {"block": [{"x": 1, "y": 2}, {"x": 3, "on": {"z": 4}}]}


class FixedWorld(World):
    perception = SCENE

    def perceive(self):
        return self.perception


def create_agent():
    agent = Agent(seed=1)
    agent.add_rules(RULES)
    agent.input_link.add("item", [1, 2, 3])
    agent.semantic.add({"item": [1, 2, 3]}, to="known")
    agent.episodic.add({"item": 1})
    return agent


@cache
def create_knowledge():
    agent = create_agent()
    agent.set_values({"a": 7, "b": 8})
    agent.state.add("scene", SCENE)
    agent.semantic.add(SCENE)
    return agent.knowledge(values=True, memory=["scene"], semantic=True, episodic=True)


MODIFICATIONS = {
    "add": lambda agent: agent.input_link.add("item", [SCENE, SCENE]),
    "remove": lambda agent: agent.input_link.remove("item"),
    "perception": lambda agent: Connection(agent, FixedWorld(), seed=1).start(),
    "semantic.add": lambda agent: agent.semantic.add(SCENE),
    "add_triples": lambda agent: agent.semantic.add_triples([("x", "a", 1), ("y", "b", 2)]),
    "add_graph": lambda agent: agent.semantic.add_graph(networkx.path_graph(3)),
    "semantic.remove": lambda agent: agent.semantic.remove("known"),
    "semantic.clear": lambda agent: agent.semantic.clear(),
    "episodic.add": lambda agent: agent.episodic.add(SCENE),
    "absorb": lambda agent: agent.absorb(create_knowledge()),
    "set_values": lambda agent: agent.set_values({"a": 5, "b": 6}),
    "excise": lambda agent: agent.excise("a", "b"),
    "add_rules": lambda agent: agent.add_rules(NEW_RULES + "\nsmem --add {(<x> ^a 1 ^b 2)}"),
    **{
        command: lambda agent, command=command: agent.command(command)
        for command in (
            "wm remove i2 ^item",
            "smem --add {(<x> ^a 1 ^b <y>) (<y> ^c 2)}",
            "smem --remove {(@1 ^item 1 2)}",
            "excise a b",
            "excise --all",
        )
    },
}


def read_contents(agent):
    agent.run(phases=2)
    agent.runtime.kernel.check_invariants()
    return (
        sorted(str(element[:3]) for element in agent.elements()),
        {name: agent.rule(name) for name in agent.rules},
        agent.command("print @"),
        len(agent.semantic.query({"item": ...})),
        list(agent.episodic),
    )


@cache
def measure_modification(name):
    """Return the event count of the modification `name`, and the contents before and after it."""
    MODIFICATIONS[name](create_agent())  # Performs the lazy imports.
    agent = create_agent()
    event_count, _ = call_with_interrupt(lambda: MODIFICATIONS[name](agent), None)
    return event_count, [read_contents(create_agent()), read_contents(agent)]


def test_interrupted_modification_is_complete_or_absent(seed):
    generator = Random(seed)
    for name, modify in MODIFICATIONS.items():
        event_count, expected_contents = measure_modification(name)
        agent, event_index = create_agent(), generator.randrange(event_count)
        actual_count, was_raised = call_with_interrupt(lambda: modify(agent), event_index)  # noqa: B023
        assert was_raised or actual_count <= event_index, (name, event_index)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler, (name, event_index)
        assert read_contents(agent) in expected_contents, (name, event_index)


def test_exception_from_the_output_function_rolls_back_a_load():
    agent = Agent(output=lambda text: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        agent.add_rules(NEW_RULES + "\nsmem --add {(<x> ^a 1)}\necho loaded")
    assert (agent.rules, len(agent.semantic)) == ([], 0)


def test_rejected_knowledge_changes_nothing():
    agent, knowledge = create_agent(), create_knowledge()
    with pytest.raises(CogarchError, match="damaged"):
        agent.absorb(knowledge._replace(memories=knowledge.memories | {"episodic": {}}))
    assert read_contents(agent) == read_contents(create_agent())


def generate_perception(generator, containers, depth=0):
    """Return a random nested dict, and append it and its descendants to `containers`."""
    containers.append(perception := {})
    for attribute in generator.sample("abcd", generator.randint(1, 3)):
        perception[attribute] = [
            generate_perception(generator, containers, depth + 1)
            if depth < 2 and generator.random() < 0.5
            else generator.randrange(3)
            for _ in range(generator.randint(1, 3))
        ]
    return perception


def test_invalid_perception_leaves_the_previous_one(seed):
    generator, agent, world = Random(seed), Agent(), FixedWorld()
    connection = Connection(agent, world)
    for _ in range(10):
        world.perception = generate_perception(generator, [])
        connection.start(keep_memory=True)
        assert set(agent.input_link) == set(world.perception)
        expected, containers = agent.elements(), []
        world.perception = generate_perception(generator, containers)
        generator.choice(containers)["invalid"] = object()
        with pytest.raises(WorldError, match="invalid"):
            connection.start(keep_memory=True)
        assert agent.elements() == expected
        agent.runtime.kernel.check_invariants()
