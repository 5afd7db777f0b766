import pickle
import signal
import subprocess
import sys

import networkx
import pytest
from memories.episodic_counter import create_counter_agent, get_episode_counts

from cogarch import Agent, CogarchError, events


def execute_command(agent, command):
    """Replace the ^epmem.command of `agent` with `command`, run, and return the ^result."""
    link = agent.state["epmem"]
    for attribute in list(link["command"]):
        link["command"].remove(attribute)
    for attribute, value in command.items():
        link["command"].add(attribute, value)
    agent.run(1)
    return link["result"]


def test_each_decision_records_one_episode():
    agent = create_counter_agent(4)
    assert get_episode_counts(agent) == [1, 2, 3]
    assert agent.state["epmem"]["present-id"] == 4
    assert agent.episodic[-1]["operator*"] == {"name": "count"}
    assert "epmem" not in agent.episodic[1]


def test_transient_objects_reuse_nodes():
    agent = create_counter_agent(200)
    assert set(agent.episodic.graph(-1)) == set(agent.episodic.graph(2))


def test_query_returns_episode_and_match_metadata():
    agent = create_counter_agent(8)
    result = execute_command(agent, {"query": {"count": 3, "box": {"odd": 1}}})
    cue = agent.state["epmem"]["command"]["query"]
    metadata = {name: value for name, value in result.items() if isinstance(value, int | float)}
    assert metadata == {
        "memory-id": 3,
        "present-id": 9,
        "cue-size": 2,
        "match-cardinality": 2,
        "match-score": 2.0,
        "normalized-match-score": 1.0,
        "graph-match": 1,
    }
    assert result["success"] == cue
    node = result["mapping"]["node"]
    assert (node["cue"], node["retrieved"]) == (cue["box"], result["retrieved"]["box"])


@pytest.mark.parametrize(
    ("modifiers", "expected_time"),
    [
        ({}, 7),
        ({"before": 7}, 5),
        ({"before": [7, 4, 1000]}, 3),
        ({"prohibit": [7, 5]}, 3),
        ({"neg-query": {"count": 7}}, 5),
        ({"after": 7}, None),
        ({"after": 2**70}, None),
        ({"before": -(2**70)}, None),
    ],
)
def test_modifiers_restrict_query(modifiers, expected_time):
    result = execute_command(create_counter_agent(8), {"query": {"box": {"odd": 1}}, **modifiers})
    assert result.get("memory-id") == expected_time
    assert ("failure" in result) == (expected_time is None)


def test_query_returns_partial_match():
    result = execute_command(create_counter_agent(8), {"query": {"count": 2, "colour": "red"}})
    assert (result["memory-id"], result["normalized-match-score"]) == (2, 0.5)
    assert result["graph-match"] == 0 and "mapping" not in result


def test_older_graph_match_is_preferred_to_newer_surface_match():
    agent, cue = Agent(), {"item": {"colour": "red", "size": 2}}
    agent.episodic.add(cue)
    agent.episodic.add({"item": [{"colour": "red"}, {"size": 2}]})
    assert agent.episodic.query(cue) == (1, 2.0, 2, 2, True)
    agent.settings["epmem graph-match"] = False
    assert agent.episodic.query(cue) == (2, 2.0, 2, 2, False)


def test_next_and_previous_are_relative_to_last_retrieval():
    agent = create_counter_agent(4)
    assert "failure" in execute_command(agent, {"next": {}})
    assert execute_command(agent, {"retrieve": 1})["retrieved"]["count"] == 1
    assert execute_command(agent, {"next": {}})["retrieved"]["count"] == 2
    assert execute_command(agent, {"previous": {}})["memory-id"] == 1
    result = execute_command(agent, {"previous": {}})
    assert result["retrieved"] == "no-memory" and "failure" in result
    assert execute_command(agent, {"retrieve": 10**30}).to_dict() == {"retrieved": "no-memory"}
    assert execute_command(agent, {}).to_dict() == {}


@pytest.mark.parametrize(
    "command",
    [
        {"retrieve": 0},
        {"retrieve": 1.0},
        {"retrieve": [1, 2]},
        {"next": 1},
        {"query": "word"},
        {"query": [{"a": 1}, {"a": 2}]},
        {"neg-query": {"a": 1}},
        {"query": {"a": 1}, "retrieve": 1},
        {"query": {"a": 1}, "before": 2, "after": 2},
        {"remember": 1},
    ],
)
def test_malformed_command_returns_bad_cmd(command):
    assert execute_command(create_counter_agent(3), command).to_dict() == {"status": "bad-cmd"}


def test_command_is_reprocessed_only_when_it_changes():
    agent = create_counter_agent(5)
    first_retrieval = execute_command(agent, {"query": {"box": {"odd": 1}}})["retrieved"]
    agent.run(3)
    assert agent.state["epmem"]["result"]["retrieved"] == first_retrieval
    agent.state["epmem"]["command"]["query"]["box"].add("odd", 0)
    agent.run(1)
    assert agent.state["epmem"]["result"]["cue-size"] == 2


def test_query_supports_deep_and_cyclic_cues():
    cyclic_object = {"name": "ring"}
    cyclic_object["next"] = {"next": cyclic_object}
    memory = Agent().episodic
    nested_object = {"last": True}
    for _ in range(3000):
        nested_object = {"next": nested_object}
    memory.add({"list": nested_object, "ring": cyclic_object})
    assert memory.query({"list": nested_object}).graph_match
    assert memory.query({"ring": cyclic_object}).cue_size == 1


def test_output_trigger_records_only_on_new_output_command():
    rule = "sp {go (state <s> ^count << 3 6 >> ^io.output-link <o>) --> (<o> ^go <g>)}"
    agent = create_counter_agent(9, f"epmem --set trigger output\n{rule}")
    assert get_episode_counts(agent) == [3, 6]


def test_force_applies_to_one_decision():
    agent = create_counter_agent(3, "epmem --set force ignore")
    agent.command("epmem --set trigger none; epmem --set force remember")
    agent.run(3)
    assert get_episode_counts(agent) == [2, 3]


def test_rules_can_execute_epmem_commands():
    rules = """
    sp {clear (state <s> ^count 3) --> (cmd epmem --init)}
    sp {exclude (state <s> ^count 4) --> (cmd epmem --set exclusions box)}
    sp {stop (state <s> ^count 6) --> (cmd epmem --disable)}
    """
    agent = create_counter_agent(9, rules)
    assert get_episode_counts(agent) == [3, 4, 5]
    assert ["box" in episode for episode in agent.episodic] == [True, False, False]


def test_selection_phase_records_selected_operator():
    episode = create_counter_agent(3, "epmem --set phase selection").episodic[-1]
    assert episode["operator"] is episode["operator*"]


def test_exclusions_toggle_and_apply_from_next_episode():
    agent = create_counter_agent(2)
    for _ in range(2):
        agent.command("epmem --set exclusions box")
        agent.run(1)
    assert ["box" in episode for episode in agent.episodic] == [True, False, True]


def test_recording_resumes_with_changes_made_while_disabled():
    agent = create_counter_agent(3)
    agent.command("epmem --disable; run 4; epmem --enable; run 1")
    assert get_episode_counts(agent) == [1, 2, 7]


def test_activation_weights_leaves_when_balance_is_below_one():
    rules = """
    wma --set activation on
    sp {cue :o-support (state <s> ^superstate nil) --> (<s> ^cue <q>) (<q> ^count 2 4)}
    sp {reference (state <s> ^count <n> ^cue.count 2) --> (<s> ^referenced <n>)}
    """
    for balance, expected_time in (1, 4), (0, 2):
        agent = create_counter_agent(8, f"epmem --set balance {balance}\n{rules}")
        assert execute_command(agent, {"query": agent.state["cue"]})["memory-id"] == expected_time


def test_retrieved_object_keeps_long_term_identifier():
    rule = "sp {own (state <s> ^superstate nil) --> (<s> ^own <x>) (link-stm-to-ltm <x> 7)}"
    agent = create_counter_agent(3, "smem --add {(@7 ^name seven)}\n" + rule)
    retrieved = execute_command(agent, {"retrieve": 1})["retrieved"]["own"]
    assert agent.semantic[retrieved]["name"] == "seven"
    assert "^own @7" in agent.command("epmem --print 1")
    assert list(agent.episodic.graph(1).graph["long-term"].values()) == [7]


def test_chunk_tests_elements_supporting_cue():
    rules = """
    chunk always
    sp {done :o-support (state <s> ^count 5) --> (<s> ^done yes ^target 2)}
    sp {recall (state <s> ^done -^answer) --> (<s> ^operator.name recall)}
    sp {query (state <s> ^superstate.target <w> ^epmem.command <c>) --> (<c> ^query.count <w>)}
    sp {result (state <s> ^superstate <t> ^epmem.result.retrieved.box.odd <odd>)
        (<t> ^operator.name recall) --> (<t> ^answer <odd>)}
    """
    agent = create_counter_agent(10, rules)
    [chunk] = agent.chunks
    assert agent.state["answer"] == 0
    assert "^target 2" in agent.rule(chunk) and "epmem" not in agent.rule(chunk)


def test_episodes_persist_across_reset_unless_append_is_off():
    agent = create_counter_agent(3)
    agent.command("init-soar; run 3")
    assert get_episode_counts(agent) == [1, 2, 1, 2]
    assert agent.state["epmem"]["present-id"] == 5
    agent.command("epmem --set append off; init-soar")
    assert (len(agent.episodic), agent.state["epmem"]["present-id"]) == (0, 1)


@pytest.mark.parametrize(
    "copy_agent", [Agent.fork, lambda agent: pickle.loads(pickle.dumps(agent))]
)
def test_copied_agent_behaves_like_original(copy_agent):
    agent = create_counter_agent(6)
    execute_command(agent, {"retrieve": 2})
    agent_copy = copy_agent(agent)
    for current_agent in agent, agent_copy:
        current_agent.run(2)
        assert current_agent.command("epmem --stats retrievals") == "1\n"
        assert execute_command(current_agent, {"next": {}})["memory-id"] == 3
    assert agent_copy.elements() == agent.elements()
    assert (
        agent_copy.runtime.memories.episodic.take_snapshot()
        == agent.runtime.memories.episodic.take_snapshot()
    )
    agent_copy.run(1)
    assert len(agent_copy.episodic) == len(agent.episodic) + 1


def test_graph_round_trips_through_episode():
    memory, graph = Agent().episodic, networkx.MultiDiGraph()
    graph.add_edge("top", "room", attribute="in")
    graph.add_edge("room", "top")
    graph.nodes["room"].update(name="hall", size=[1, 1.5])
    memory.add(memory.graph(memory.add(graph)))
    episode = memory[2]
    assert episode["in"].pop("link") is episode
    assert episode == {"in": {"name": "hall", "size": [1, 1.5]}}
    assert memory.query(graph).time == memory.query({"in": ...}).time == 2


@pytest.mark.parametrize(
    "episode", [{"a": None}, {"a": float("nan")}, {None: 1}, "text", networkx.empty_graph(2)]
)
def test_invalid_episode_is_rejected(episode):
    memory = Agent().episodic
    with pytest.raises((TypeError, ValueError)):
        memory.add(episode)
    assert len(memory) == 0


def test_episode_prints_as_elements_or_graphviz():
    agent = Agent()
    agent.episodic.add({"say": 'a "b"', "to": [{"n": 1}, {}]})
    output_lines = agent.command("epmem --print 1").splitlines()
    assert output_lines[1:] == ['(<id0> ^say |a "b"| ^to <id1> <id2>)', "(<id1> ^n 1)"]
    assert r'label="a \"b\""' in agent.command("epmem --viz 1")
    with pytest.raises(CogarchError, match="from 1 to 1"):
        agent.command("epmem --print 2")


def test_statistics_timers_and_trace_report_query():
    agent = create_counter_agent(5, "epmem --set timers two")
    with agent.trace(events.MemoryUsed) as memory_events:
        execute_command(agent, {"query": {"count": 2}, "neg-query": {"box": {"odd": 1}}})
    assert [event.message[:19] for event in memory_events] == [
        "Recorded episode 5.",
        "Retrieved episode 2",
    ]
    names = ("time", "queries", "qry-ret", "qry-pos", "qry-neg")
    assert [int(agent.command(f"epmem --stats {name}")) for name in names] == [6, 1, 2, 1, 2]
    assert float(agent.command("epmem --timers epmem_query")) > 0
    agent.command("epmem --init")
    assert "Time: 1\n" in agent.command("epmem --stats")


def test_episodic_memory_is_imported_lazily():
    program = (
        "import sys, cogarch; cogarch.Agent('counter').run(3);"
        "print({'sqlite3', 'cogarch.memories.episodic.memory'} & set(sys.modules))"
    )
    completed_process = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, check=True
    )
    assert completed_process.stdout.endswith(b"set()\n")


def test_reset_frees_records_of_recording_and_retrieval():
    agent, record_counts = create_counter_agent(), []
    for _ in range(3):
        agent.run(6)
        execute_command(agent, {"query": {"box": {"odd": 1}}})
        agent.reset()
        record_counts.append(agent.runtime.kernel.count_live_records())
    assert record_counts[1] == record_counts[2]


def test_sigint_interrupts_graph_match_and_command_is_retried():
    agent = Agent()
    agent.command("epmem --enable; epmem --set trigger none; run 1")
    agent.episodic.add({"item": [{"a": 1} for _ in range(20)]})
    pending_signals = [signal.SIGINT]
    agent.on_output(lambda: pending_signals and signal.raise_signal(pending_signals.pop()))
    with pytest.raises(KeyboardInterrupt):
        execute_command(agent, {"query": {"item": [{"a": 1} for _ in range(21)]}})
    agent.episodic.add({"item": [{"a": 1} for _ in range(21)]})
    agent.run(2)
    assert agent.state["epmem"]["result"]["memory-id"] == 2


def test_proposal_in_cue_matches_selected_operator():
    query_rule = "sp {query (state <s> ^count 3 ^epmem.command <c>) --> (<c> ^query <s>)}"
    agent = create_counter_agent(4, query_rule)
    # As in Soar. Matching operator* would give 8.
    assert agent.state["epmem"]["result"]["match-cardinality"] == 7


def test_reset_keeps_episodes_and_clears_counters():
    agent = create_counter_agent(
        4, "sp {query (state <s> ^count 2 ^epmem.command <c>) --> (<c> ^retrieve 1)}"
    )
    assert agent.command("epmem --stats retrievals") == "1\n"
    agent.reset()
    assert agent.command("epmem --stats retrievals") == "0\n"
    assert (get_episode_counts(agent), agent.state["epmem"]["present-id"]) == ([1, 2, 3], 4)
