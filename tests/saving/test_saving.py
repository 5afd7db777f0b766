"""Tests of saving, forking and pickling agents, and of knowledge transfer."""

import json
import pickle
import random
import zlib
from pathlib import Path

import pytest
from support.copies import serialize_agent

from cogarch import Agent, CogarchWarning, CommandError, SavedAgentError

WALKER_RULES = """
rl --set learning on
rl --set eligibility-trace-decay-rate 0.5
decide indifferent-selection --epsilon-greedy --epsilon 0.3
chunk always
sp {begin (state <s> ^superstate nil -^at) --> (<s> ^operator <o> +) (<o> ^name begin)}
sp {apply*begin (state <s> ^operator.name begin) --> (<s> ^at 0 ^diary <d>) (<d> ^owner <s>)}
sp {move (state <s> ^at <x>) --> (<s> ^operator <a> + <b> +) (<a> ^by 1) (<b> ^by 4)}
sp {value :template (state <s> ^at <x> ^operator <o> +) (<o> ^by <n>) --> (<s> ^operator <o> = 0)}
sp {reward (state <s> ^at <x> ^reward-link <r>) --> (<r> ^reward.value (/ <x> 7))}
sp {apply*move (state <s> ^superstate <u>) (<u> ^operator.by <n> ^at <x> ^diary <d>)
    --> (<u> ^at <x> - (mod (+ <x> <n>) 5)) (<d> ^was <x>)}
sp {travelled (state <s> ^diary <d>) (<d> ^was 3) --> (<d> ^far <f>) (<f> ^really yes)}
"""
JUSTIFICATION_RULES = """
sp {start (state <s> ^superstate nil -^quiet) --> (<s> ^a 1)}
sp {result (state <s> ^superstate <u>) (<u> ^a 1 -^io.input-link.veto) --> (<u> ^r <new>)}
sp {rest (state <s> ^r) --> (<s> ^operator <o> +)}
"""
SUBSTATE_LINK_RULES = """
sp {outer (state <s> ^superstate nil -^sub) --> (<s> ^operator <o> +) (<o> ^name outer)}
sp {inner (state <s> ^superstate.superstate nil) --> (<s> ^operator <o> +) (<o> ^name inner)}
sp {link (state <s> ^superstate <top> ^operator.name inner) --> (<top> ^sub <s>)}
"""


def train_agent(rules=WALKER_RULES, decisions=30):
    """Return a seeded agent that has run `rules` for `decisions` decisions."""
    agent = Agent(seed=3)
    agent.add_rules(rules)
    agent.run(decisions)
    return agent


@pytest.fixture(params=["file", "fork", "pickle"])
def copy_agent(request, tmp_path):
    """A function that copies an agent by saving and loading, by forking, or by pickling."""

    def copy_through_file(agent):
        agent.save(tmp_path / "agent")
        return Agent.load(tmp_path / "agent")

    return {
        "file": copy_through_file,
        "fork": Agent.fork,
        "pickle": lambda agent: pickle.loads(pickle.dumps(agent)),
    }[request.param]


def get_observable_state(agent):
    """Return the elements, RL values, rules, origins, settings and firing counts of `agent`."""
    rules = {name: agent.rule(name) for name in agent.rules}
    origins = [agent.origin(name) for name in agent.chunks]
    settings = dict(agent.settings)
    return agent.elements(), agent.values(), rules, origins, settings, agent.firing_counts()


@pytest.mark.parametrize("phases", range(5))
def test_copy_has_same_state_and_subsequent_behavior(copy_agent, phases):
    agent = train_agent()
    agent.run(phases=phases)
    agent_copy = copy_agent(agent)
    assert agent.chunks and any(value.updates for value in agent.values().values())
    assert get_observable_state(agent_copy) == get_observable_state(agent)
    assert agent_copy.statistics == agent.statistics
    agent.run(40)
    agent_copy.run(40)
    assert get_observable_state(agent_copy) == get_observable_state(agent)


def test_running_copy_does_not_affect_original(copy_agent):
    agent = train_agent()
    before = get_observable_state(agent)
    copy_agent(agent).run(20)
    assert get_observable_state(agent) == before


def test_resetting_copy_leaks_no_records(copy_agent):
    agent_copy = copy_agent(train_agent())
    agent_copy.reset()
    agent_copy.command("excise --all")
    agent_copy.reset()
    assert agent_copy.runtime.kernel.count_live_records()["instantiations"] == 0
    assert (
        agent_copy.runtime.kernel.count_live_records()["wmes"]
        == Agent().runtime.kernel.count_live_records()["wmes"]
    )


@pytest.mark.parametrize("change", [("state", "quiet"), ("input_link", "veto")])
def test_copy_preserves_justification_of_result(copy_agent, change):
    agent = train_agent(JUSTIFICATION_RULES, decisions=2)
    agent_copy = copy_agent(agent)
    agent_copy.run(phases=2)
    assert agent_copy.state["r"].identifier == agent.state["r"].identifier
    getattr(agent_copy, change[0]).add(change[1], "yes")
    agent_copy.run(phases=2)
    assert "r" not in agent_copy.state


def test_copy_omits_removed_top_state_element(copy_agent):
    agent = train_agent()
    agent.state.remove("type")
    assert copy_agent(agent).elements() == agent.elements()


def test_matched_chunk_does_not_refire_in_copy(copy_agent):
    agent = Agent()
    agent.input_link.add("tick", 1)
    agent.add_rules("""chunk always
    sp {level (state <s> ^superstate nil) --> (<s> ^level 1)}
    sp {see (state <s> ^superstate.io.input-link.tick 1) --> (<s> ^seen 1)}
    sp {check (state <s> ^seen 1 ^superstate.level 1) --> (<s> ^ready 1)}
    sp {note (state <s> ^ready 1 ^superstate <u>) (<u> ^io.input-link.tick 1) --> (<u> ^note <n>)}
    """)
    agent.run(2)
    agent_copy = copy_agent(agent)
    agent_copy.run(1)
    assert (
        agent_copy.chunks and agent_copy.state["note"].identifier == agent.state["note"].identifier
    )


def test_copy_continues_in_open_substate(copy_agent):
    agent = train_agent(decisions=3)
    agent_copy = copy_agent(agent)
    assert len(agent_copy.states) == 2
    assert agent_copy.run(10) == agent.run(10)
    assert get_observable_state(agent_copy) == get_observable_state(agent)
    assert agent_copy.statistics == agent.statistics


@pytest.mark.parametrize("decisions", range(3, 7))
def test_copy_preserves_link_to_substate(copy_agent, decisions):
    agent = train_agent(SUBSTATE_LINK_RULES, decisions)
    agent_copy = copy_agent(agent)
    assert agent_copy.run(4) == agent.run(4)
    assert get_observable_state(agent_copy) == get_observable_state(agent)


def test_copy_generates_no_second_rule_from_template(copy_agent):
    agent = Agent()
    agent.add_rules("""
    sp {propose (state <s> ^io.input-link.pair <p>) --> (<s> ^operator <o> +) (<o> ^pair <p>)}
    sp {value :template (state <s> ^operator <o> +) (<o> ^pair <p>) (<p> ^first <a> ^second <b>)
        --> (<s> ^operator <o> = 1)}
    """)
    agent.input_link.add("pair", {"first": {}, "second": {}})
    agent.run(1)
    agent_copy = copy_agent(agent)
    agent_copy.reset()
    pair = agent_copy.input_link.add("pair", {"first": {}})
    pair.add("second", pair["first"])
    agent_copy.run(1)
    assert list(agent_copy.values()) == ["rl*value*1"]


def test_copy_records_same_episodes(copy_agent):
    agent = train_agent("epmem --enable\nepmem --set trigger dc" + WALKER_RULES, decisions=5)
    for _ in range(5):
        agent.run(phases=2)
        agent_copy = copy_agent(agent)
        assert agent_copy.run(3) == agent.run(3)
        assert serialize_agent(agent_copy)["memories"] == serialize_agent(agent)["memories"]


def test_unloadable_data_does_not_replace_file(tmp_path):
    path = tmp_path / "agent"
    agent = train_agent()
    agent.save(path)
    before = path.read_bytes()
    agent.runtime.chunker.chunk_count = -1
    with pytest.raises(SavedAgentError, match=r"was not written.*counter 'chunks'"):
        agent.save(path)
    assert path.read_bytes() == before


def test_python_functions_are_not_saved(tmp_path):
    agent = Agent(functions={"twice": lambda x: 2 * x})
    agent.add_rules("sp {call (state <s> ^superstate nil) --> (<s> ^x (twice 4))}")
    agent.save(tmp_path / "agent")
    with pytest.warns(CogarchWarning, match="no function twice"):
        Agent.load(tmp_path / "agent").run(1)
    for agent_copy in (
        agent.fork(),
        Agent.load(tmp_path / "agent", functions={"twice": lambda x: x + x}),
    ):
        agent_copy.run(1)
        assert agent_copy.state["x"] == 8


@pytest.mark.parametrize(
    "corrupt_data, expected_message",
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:-2], "truncated"),
        (lambda data: data[:200] + b"x" + data[201:], "damaged"),
        (lambda data: b"", "not a saved agent"),
        (lambda data: pickle.dumps([1]), "not a saved agent"),
        (lambda data: data.replace(b"agent 3", b"agent 9", 1), "has format 9"),
    ],
)
def test_invalid_file_is_rejected_with_cause(tmp_path, corrupt_data, expected_message):
    path = tmp_path / "agent"
    train_agent().save(path)
    path.write_bytes(corrupt_data(path.read_bytes()))
    with pytest.raises(SavedAgentError, match=expected_message):
        Agent.load(path)


@pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")
@pytest.mark.parametrize("rules", [WALKER_RULES, JUSTIFICATION_RULES], ids=["walker", "justified"])
def test_mutated_file_runs_or_is_rejected(tmp_path, rules):
    path = tmp_path / "agent"
    train_agent(rules, decisions=6).save(path)
    header, compressed = path.read_bytes().split(b"\n", 1)
    generator, rejected_count = random.Random(1), 0
    for _ in range(150):
        data = json.loads(zlib.decompress(compressed))
        container = data
        key = generator.choice(["kernel"] * 7 + ["tallies"])
        while (
            isinstance(container[key], list | dict) and container[key] and generator.random() < 0.95
        ):
            container = container[key]
            key = generator.choice(
                list(container) if isinstance(container, dict) else range(len(container))
            )
        container[key] = generator.choice(
            [-1, 0, 1, 2, 3, 8, 10**6, 10**30, 0.5, "", "x", None, []]
        )
        path.write_bytes(header + b"\n" + zlib.compress(json.dumps(data).encode()))
        try:
            agent = Agent.load(path)
        except SavedAgentError:
            rejected_count += 1
        else:
            agent.run(5)
            agent.runtime.kernel.check_invariants()
            agent.command("print --all --full")
            agent.fork().reset()
    assert 30 < rejected_count < 150


def test_format_1_file_loads_completely():
    agent = Agent.load(Path(__file__).parents[1] / "formats/released/format-1.agent")
    assert (len(agent.rules), len(agent.chunks), agent.statistics.decisions) == (18, 1, 30)
    assert agent.values()["rl*value*1"] == (0.2144234312688153, 13)
    assert agent.state["diary"].all("was") == [0, 1, 2, 3, 4]
    assert agent.settings["decide epsilon"] == 0.3
    assert agent.run(5).decisions == 5


def test_failed_save_preserves_existing_file(tmp_path, monkeypatch):
    path = tmp_path / "agent"
    train_agent().save(path)
    before = path.read_bytes()

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(SavedAgentError, match="No space"):
        Agent().save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_save_replaces_other_file_type_only_with_overwrite(tmp_path):
    path = tmp_path / "rules.soar"
    path.write_text(WALKER_RULES)
    with pytest.raises(SavedAgentError, match="not a saved agent"):
        Agent().save(path)
    assert path.read_text() == WALKER_RULES
    Agent().save(path, overwrite=True)
    assert Agent.load(path).rules == []


def test_chunks_and_rl_values_transfer_independently():
    source = train_agent()
    with_chunks, with_values = train_agent(decisions=0), train_agent(decisions=0)
    with_chunks.absorb(source.knowledge(chunks=True))
    with_values.absorb(pickle.loads(pickle.dumps(source.knowledge(values=True))))
    assert (with_chunks.chunks, with_chunks.values()) == (source.chunks, {})
    assert (with_values.chunks, with_values.values()) == ([], source.values())
    with_chunks.run(20)
    assert with_chunks.statistics.impasses == 0


def test_transferred_values_are_assigned_to_equivalent_rules():
    source, target = train_agent(), train_agent(decisions=0)
    target.seed(99)
    target.run(60)
    rules = set(target.rules)
    target.absorb(source.knowledge(values=True))
    assert set(target.rules) == rules
    assert set(source.values().values()) <= set(target.values().values())


def test_memory_transfer_omits_i_supported_elements():
    source, target = train_agent(), Agent()
    assert "far" in source.state["diary"]
    target.absorb(source.knowledge(memory=["diary"]))
    diary = target.state["diary"]
    assert diary.all("was") == source.state["diary"].all("was")
    assert diary["owner"] == target.state and "far" not in diary and "at" not in target.state
    with pytest.raises(CommandError, match="Did you mean diary"):
        source.knowledge(memory=["dairy"])


def test_set_values_is_atomic():
    agent = train_agent()
    first, second = list(agent.values())[:2]
    before = agent.values()
    with pytest.raises(ValueError):
        agent.set_values({first: 1.0, second: float("inf")})
    assert agent.values() == before
    agent.set_values({first: 0.1 + 0.2, second: (-2.5, 7)})
    assert agent.values()[first] == (0.1 + 0.2, before[first].updates)
    assert agent.values()[second] == (-2.5, 7)


@pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")
@pytest.mark.parametrize("make_copy", [Agent.fork, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_missing_function_can_be_registered_on_copy(make_copy):
    agent = Agent()
    agent.add_rules("sp {ask (state <s> ^superstate nil) --> (<s> ^answer (weather-forecast))}")
    agent_copy = make_copy(agent)
    assert "There is no function weather-forecast" in agent_copy.run(1).errors[0]
    agent_copy.register("weather-forecast", lambda: 42)
    agent_copy.reset()
    agent_copy.run(1)
    assert agent_copy.state["answer"] == 42
