"""Stop phases, `(cmd ...)` during a run, and memory events."""

import re

import pytest

from cogarch import Agent, events

TOP_STATE = "(state <s> ^superstate nil ^io.input-link <in>)"
OPERATOR_RULES = """
sp {initialize (state <s> ^superstate nil) --> (<s> ^count 0)}
sp {propose (state <s> ^count <c>) --> (<s> ^operator <o> +)}
sp {apply (state <s> ^operator <o> ^count <c>) --> (<s> ^count <c> - (+ <c> 1))}
"""


def create_agent(*rules):
    agent = Agent(output=lambda text: None)
    agent.add_rules("\n".join(rules))
    return agent


def trace_phases(agent, command):
    """Return the initials of the phases that `command` starts."""
    with agent.trace(events.PhaseBegan) as phase_events:
        agent.command(command)
    return "".join(event.phase[0] for event in phase_events)


@pytest.mark.parametrize(
    ("stop_phase", "commands", "expected"),
    [
        ("input", ["run 1", "run 2"], ["ipdao", "ipdaoipdao"]),
        ("propose", ["run 1", "run 1"], ["i", "pdaoi"]),
        ("decision", ["run 1", "run 2"], ["ip", "daoipdaoip"]),
        ("apply", ["run 1", "run 1"], ["ipd", "aoipd"]),
        ("output", ["run 2", "run 1"], ["ipdaoipda", "oipda"]),
        ("input", ["run 3 -p", "run 1"], ["ipd", "ao"]),
        ("decision", ["run 2 -e", "run 1", "run 1"], ["ip", "", "daoip"]),
        ("output", ["run 3 -p", "run 1"], ["ipd", "a"]),
        ("apply", ["run 0", "run 0", "run 1 -p", "run 0"], ["ipd", "", "a", "oipd"]),
        ("apply", ["run 4 -p", "run 2"], ["ipda", "oipdaoipd"]),
    ],
)
def test_run_by_decisions_counts_arrivals_at_stop_phase(stop_phase, commands, expected):
    agent = create_agent(OPERATOR_RULES, f"soar stop-phase {stop_phase}")
    assert [trace_phases(agent, command) for command in commands] == expected


def test_repeated_stop_request_does_not_postpone_stop():
    stop_rule = "sp {stop (state <s> ^operator <o>) --> (write (cmd soar stop))}"
    agent = create_agent(OPERATOR_RULES, stop_rule, "soar stop-phase output")
    assert trace_phases(agent, "run 5") == "ipdaoipda"


@pytest.mark.parametrize(
    ("setup", "command", "pattern", "expected_count"),
    [
        ("", "trace --level 3", "Firing propose", 2),
        ("", "watch 2", "--- decide phase", 2),
        ("", "production watch apply", "Firing", 1),
        ("", "trace --wmes", r"=>WM: \(\d+: S1 \^count", 2),
        ("trace 0", "trace 1", "O: O", 2),
        ("trace 1", "trace 0", "O: O", 0),
        ("trace 4", "wm watch --add-filter --type removes |*| count |*|", "WM:", 1),
    ],
)
def test_trace_command_in_action_applies_to_current_run(setup, command, pattern, expected_count):
    rule = f"sp {{enable {TOP_STATE} --> (write (cmd {command}))}}"
    output = create_agent(OPERATOR_RULES, setup, rule).command("run 2")
    assert len(re.findall(pattern, output)) == expected_count


def test_nested_tracing_prints_each_event_once():
    agent = create_agent(OPERATOR_RULES)
    with agent.printing_trace():
        assert agent.command("run 1").count("O: O1") == 1


@pytest.mark.parametrize(
    ("actions", "path"),
    [
        ("(write (cmd wm add <in> signal 1))", "io.input-link.signal"),
        ("(write (cmd add-wme <in> |^signal| |*|))", "io.input-link.signal"),
        ("(<s> ^new <n>) (write (cmd wm add <n> signal 1))", "new.signal"),
        (
            "(<s> ^new <n>) (<n> ^a 1) (write (cmd wm add <in> signal <n>))",
            "io.input-link.signal.a",
        ),
    ],
)
def test_wm_add_in_action_is_matched_in_same_phase(actions, path):
    agent = create_agent(
        f"sp {{add {TOP_STATE} --> {actions}}}",
        f"sp {{report (state <s> ^{path}) --> (<s> ^seen yes)}}",
    )
    assert agent.run(phases=2).errors == ()
    assert agent.state["seen"] == "yes"
    agent.runtime.kernel.check_invariants()


@pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")
@pytest.mark.parametrize(
    "actions",
    [
        "(<s> ^new <n>) (write (cmd wm add <n> a <s>))",
        "(<s> ^new <n> -) (write (cmd wm add <s> a <n>))",
        "(<s> ^new <n>) (write (cmd wm add <in> a <n>) (cmd wm add <n> a |*|))",
        "(<s> ^new <n> -) (write (cmd wm add <n> a 1))",
        "(write (cmd wm add <in> a <s>) (cmd wm remove <u> count))",
        "(write (cmd wm remove <u> count) (cmd wm remove <u> count))",
    ],
)
def test_wm_commands_in_substate_keep_kernel_consistent(actions):
    conditions = "(state <s> ^superstate <u>) (<u> ^io.input-link <in> ^count <c>)"
    agent = create_agent(
        "sp {initialize (state <s> ^superstate nil) --> (<s> ^count 0)}",
        f"sp {{edit {conditions} --> {actions}}}",
    )
    initial_counts = agent.runtime.kernel.count_live_records()
    agent.run(3)
    agent.runtime.kernel.check_invariants()
    agent.reset()
    assert agent.runtime.kernel.count_live_records() == initial_counts


def test_wm_remove_in_action_removes_element_or_reports_error():
    agent = create_agent(
        f"sp {{remove {TOP_STATE} --> (write (cmd wm remove <s> io))"
        " (write (cmd wm remove <in> a))}"
    )
    agent.input_link.add("a", 1)
    with pytest.warns(match="rule remove: .* belongs to the architecture"):
        agent.run(1)
    assert "a" not in agent.input_link


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("^query.kind dog", "Retrieved concept @1."),
        ("^query.kind cat", "No concept matches the cue."),
        ("^retrieve <unlinked>", "The requested concept does not exist."),
        ("^store <x>) (<x> ^a 1", "<=SMEM: (@2 ^* *)\n=>SMEM: (@2 ^a 1)"),
        ("^store-new <x>) (<x> ^a 1", "<=SMEM: (@2 ^* *)\n=>SMEM: (@2 ^a 1)"),
        ("^retrieve <x>) (link-stm-to-ltm <x> 1", "Retrieved concept @1."),
    ],
)
def test_each_semantic_command_emits_one_event(command, expected):
    agent = create_agent(
        "smem --add {(<x> ^kind dog)}",
        f"sp {{enable {TOP_STATE} --> (write (cmd smem --enable) (cmd trace --smem))}}",
        f"sp {{use (state <s> ^superstate nil ^smem.command <c>) --> (<c> {command})}}",
    )
    with agent.trace(events.MemoryUsed) as memory_events:
        output = agent.command("run 3")
    assert memory_events == [events.MemoryUsed("smem", expected)]
    assert expected in output
