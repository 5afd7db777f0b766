"""Replanning, external edits and forks must not corrupt a running agent."""

import pickle
from functools import partial
from random import Random

import pytest
from kernel.random_agents import LEARNING_RULES, SETUP, RandomAgent, iter_run_commands
from kernel.record_counts import count_records_after_teardown
from support.scripted_agent import ScriptedAgent, raise_fanout_estimate

from cogarch import Agent
from cogarch.kernel.backend import COMPILED

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")

ATTRIBUTES = ("level", "top", "superstate", "name", "p", "q", "e", "box", "item", "operator")
MEMORY_RULES = """
smem --set learning on; epmem --set learning on
wma --set forgetting on; wma --set decay-thresh 0.3; wma --set activation on
smem --add {(<a> ^p 0 ^box <b>) (<b> ^p 1 ^size 1 ^box <a>)}
sp {smem*query (state <s> ^smem.command <c> ^p <p>) --> (<c> ^query.p <p>)}
sp {smem*copy (state <s> ^smem.result.retrieved.box <b> ^top <t>) --> (<t> ^seen <b>)}
sp {smem*store (state <s> ^smem.command <c> ^box <b> -^p) --> (<c> ^store <b>)}
sp {epmem*query (state <s> ^epmem.command <c> ^q <q>) --> (<c> ^query.q <q>)}
sp {epmem*copy (state <s> ^epmem.result.retrieved <r> ^superstate <u>) (<u> ^level)
   --> (<u> ^note <r>)}
"""


def record_run(seed, before_command):
    """Return the agent's state after each command. `before_command` is called with the agent."""
    agent, snapshots = Agent(seed=seed), []
    agent.add_rules(f"{SETUP}{RandomAgent(seed)}{LEARNING_RULES * (seed % 2)}")
    for command in iter_run_commands():
        before_command(agent)
        agent.command(command)
        snapshots.append((agent.elements(), agent.statistics, agent.values()))
    return snapshots


def check_replanning_preserves_behavior(seed):
    def change_planner_estimates(agent, random, allow_replanning):
        raise_fanout_estimate(agent, random.choice(ATTRIBUTES), random.randint(2, 200))
        tokens_until_replan = random.randint(-1, 30)
        agent.runtime.kernel._network.tokens.tokens_until_replan = (
            tokens_until_replan if allow_replanning else 10**9
        )

    with_replanning, without_replanning = (
        partial(change_planner_estimates, random=Random(seed), allow_replanning=is_enabled)
        for is_enabled in (True, False)
    )
    assert record_run(seed, with_replanning) == record_run(seed, without_replanning)


def check_random_edits(seed):
    """Apply random edits, seeded with `seed`. In the uncompiled kernel, use after free raises."""
    random, rules = Random(seed), RandomAgent(seed).rules
    agent = Agent(seed=seed)
    agent.add_rules("\n".join(rules) + LEARNING_RULES)
    for _ in range(60):
        agent.run(elaborations=random.randint(1, 7))
        sample, state = random.random(), random.choice(agent.states)
        if sample < 0.3:
            agent.excise(random.choice(agent.rules))
        elif sample < 0.6:
            agent.add_rules(random.choice(rules))
        elif sample < 0.8:
            state.remove(random.choice(["p", "q", "e", "box", "note", "level", "item", "impasse"]))
        elif sample < 0.97:
            state.add(random.choice("pq"), random.randint(0, 1))
        else:
            agent.reset()
        agent.runtime.kernel.check_invariants()
    assert count_records_after_teardown(agent) == count_records_after_teardown(Agent())


@pytest.mark.parametrize("seed", range(6))
def test_replanning_preserves_behavior(seed):
    check_replanning_preserves_behavior(seed)


@pytest.mark.parametrize("seed", range(6))
def test_edits_between_elaboration_cycles_preserve_invariants_without_leaks(seed):
    check_random_edits(seed)


@pytest.mark.parametrize("seed", range(6))
def test_invariants_hold_with_all_memories_across_fork_and_pickle(seed):
    random, agent = Random(seed), Agent(seed=seed)
    agent.add_rules(f"{RandomAgent(seed)}{LEARNING_RULES}{MEMORY_RULES}")
    for command in iter_run_commands():
        agent.command(command)
        agent.runtime.kernel.check_invariants()
        if random.random() < 0.2:
            agent = pickle.loads(pickle.dumps(agent)) if seed % 2 else agent.fork()
    assert agent.statistics.decisions > 10


@pytest.mark.skipif(COMPILED, reason="MIN_COMPRESSION_DEPTH is a C constant when compiled")
@pytest.mark.parametrize("seed", range(0, 12, 2))
def test_explanation_compression_preserves_behavior(seed, monkeypatch):
    expected = record_run(seed, lambda agent: None)
    monkeypatch.setattr("cogarch.kernel.decision.results.MIN_COMPRESSION_DEPTH", 1)
    assert record_run(seed, lambda agent: None) == expected


@pytest.mark.parametrize("seed", range(8))
def test_fork_behaves_identically_to_original(seed):
    def capture_state(agent):
        elements = agent.elements()
        return (
            elements,
            [agent.activation(element) for element in elements],
            agent.values(),
            agent.rules,
        )

    agents = [Agent(seed=seed)]
    agents[0].add_rules(f"{SETUP}{RandomAgent(seed)}{LEARNING_RULES}{MEMORY_RULES}soar wait-snc on")
    for command in iter_run_commands():
        if len(agents[0].states) == 1:  # A fork omits substates.
            agents[1:] = [agents[0].fork()]
        for agent in agents:
            agent.command(command)
        assert capture_state(agents[-1]) == capture_state(agents[0])


def test_invariant_check_detects_uncommitted_changes():
    kernel = Agent().runtime.kernel
    kernel.add_wme(kernel.get_input_link(), "seen", 1)
    with pytest.raises(AssertionError, match="committed"):
        kernel.check_invariants()


def test_run_resumes_after_edit_removes_active_state():
    agent = ScriptedAgent(
        ":o-support (state <s> ^superstate.x 1) --> (<s> ^one yes)",
        "(state <s> ^one yes) --> (<s> ^two yes)",
    )
    agent.state.add("x", 1)
    agent.run(1)
    agent.run(elaborations=1)
    agent.state.remove("x")
    agent.run(1)
    assert agent.decision_log == ["state no-change"] * 2 and "one" not in agent.states[1]
