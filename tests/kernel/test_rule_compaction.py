"""Excised rules release their numbers and names, and renumbering changes no behavior."""

import functools
import gc
import sys
import tracemalloc

import pytest
from kernel.random_agents import LEARNING_RULES, RandomAgent, iter_run_commands

from cogarch import Agent, CogarchError

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")

CHUNKING_RULES = """
chunk always
chunk max-chunks 1000000
sp {solve (state <s> ^superstate <u>) (<u> ^superstate nil ^io.input-link.x <x>)
   --> (<u> ^answer <x>)}
"""
TEMPLATE_RULES = """
sp {propose (state <s> ^superstate nil) --> (<s> ^operator <o> +)}
sp {value :template (state <s> ^operator <o> + ^io.input-link.x <x>) --> (<s> ^operator <o> = 0)}
"""


def compact_numbers(agent):
    agent.runtime.kernel._rule_editor.compact_numbers()


def measure_heap_size():
    """Return the size of the traced allocations, without the process's bounded caches."""
    for value in gc.get_objects():
        if type(value) is functools._lru_cache_wrapper and value.cache_info().maxsize:
            value.cache_clear()
    sys._clear_internal_caches()
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def learn_and_excise(agent, episode):
    agent.reset()
    agent.input_link.add("x", episode)
    agent.run(2)
    learned_names = [name for name in agent.rules if "*" in name]
    assert learned_names
    agent.excise(*learned_names)


def load_and_excise(agent, episode):
    rule = f"sp {{r{episode}x (state <s> ^a{episode}x 1) --> (<s> ^b (unregistered{episode}x))}}"
    agent.add_rules(rule)
    agent.command(f"production watch r{episode}x")
    agent.excise(f"r{episode}x")


@pytest.mark.parametrize(
    ("rules", "run_episode"),
    [(CHUNKING_RULES, learn_and_excise), (TEMPLATE_RULES, learn_and_excise), ("", load_and_excise)],
    ids=["chunks", "templates", "loaded"],
)
def test_memory_and_saved_size_do_not_grow_with_excised_rules(rules, run_episode, tmp_path):
    agent = Agent()
    agent.add_rules(rules)
    heap_sizes, file_sizes = [], []
    tracemalloc.start()
    try:
        for start in (1000, 1150):
            for episode in range(start, start + 150):
                run_episode(agent, episode)
            assert len(agent.runtime.kernel._rule_registry.names) < 100
            compact_numbers(agent)
            agent.save(tmp_path / "saved.agent")
            file_sizes.append((tmp_path / "saved.agent").stat().st_size)
            heap_sizes.append(measure_heap_size())
    finally:
        tracemalloc.stop()
    assert heap_sizes[1] - heap_sizes[0] < 150 * 20
    assert file_sizes[1] - file_sizes[0] < 100


def add_padding_rules(agent, count):
    agent.add_rules("".join(f"sp {{pad{n}x (state <s> ^pad {n}) -->}}" for n in range(count)))


def test_excised_rules_keep_their_names_while_explanations_need_them():
    agent = Agent()
    add_padding_rules(agent, 3)
    agent.add_rules(CHUNKING_RULES)
    agent.add_rules("sp {persist :o-support (state <s> ^superstate nil) --> (<s> ^kept yes)}")
    agent.input_link.add("x", 1)
    agent.run(2)
    [chunk] = agent.chunks
    origin = agent.origin(chunk)
    agent.excise("solve", "persist", "pad0x", "pad1x", "pad2x")
    agent.run(1)
    compact_numbers(agent)
    assert agent.origin(chunk) == origin
    assert origin.firings[0].rule == "solve"
    assert "persist" in str(agent.why("s1 ^kept"))


def test_rollback_restores_rules_after_compaction():
    agent = Agent()
    add_padding_rules(agent, 200)
    agent.excise(*agent.rules[:50])
    agent.command("smem --enable")
    expected_names = set(agent.rules)
    replacements = "".join(f"sp {{new (state <s> ^new {n}) -->}}\n" for n in range(200))
    with pytest.raises(CogarchError, match="Z99"):
        agent.add_rules(f"excise pad60x\nsp {{other (state <s> ^a 1) -->}}{replacements}print z99")
    assert set(agent.rules) == expected_names


@pytest.mark.parametrize("seed", range(4))
def test_renumbering_does_not_change_behavior(seed):
    outputs = []
    for is_compacted in (False, True):
        agent = Agent(seed=seed)
        add_padding_rules(agent, 20)
        agent.add_rules(f"smem --enable\ntrace 3\n{RandomAgent(seed)}{LEARNING_RULES}")
        output = []
        for index, command in enumerate(iter_run_commands(15)):
            agent.excise(f"pad{index}x", *agent.chunks[1:2])
            if is_compacted:
                compact_numbers(agent)
            output += [agent.command(command), *map(agent.origin, agent.chunks)]
        outputs.append([*output, agent.command("print --all --full")])
    assert outputs[0] == outputs[1]
