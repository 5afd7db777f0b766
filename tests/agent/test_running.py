"""Tests of run control, interrupts, thread safety and resource limits."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter, methodcaller

import pytest

from cogarch import Agent, BusyError, CogarchError, CogarchWarning, StaleError, Stop, events
from cogarch.kernel.backend import COMPILED

COUNTER_RULES = """
sp {begin (state <s> ^superstate nil -^count) --> (<s> ^operator <o> +) (<o> ^name begin)}
sp {apply*begin (state <s> ^operator.name begin) --> (<s> ^count 0)}
sp {step (state <s> ^count <c>) --> (<s> ^operator <o> +) (<o> ^name step)}
sp {apply*step (state <s> ^operator.name step ^count <c>) --> (<s> ^count <c> - (+ <c> 1))}
"""


def make_counter_agent(extra_rules="", **options):
    """Return an agent, constructed with `options`, that has COUNTER_RULES and `extra_rules`."""
    agent = Agent(**options)
    agent.add_rules(COUNTER_RULES + extra_rules)
    return agent


def format_trigger_rule(action):
    """Return the text of a rule that executes `action` when the count reaches 3."""
    return f"sp {{at-three (state <s> ^count 3) --> {action}}}"


@pytest.mark.parametrize(
    "action, expected_reason", [("(halt)", Stop.HALTED), ("(interrupt)", Stop.INTERRUPTED)]
)
def test_run_result_reports_stop_reason(action, expected_reason):
    agent = make_counter_agent(format_trigger_rule(action))
    assert agent.run(2)[:2] == (Stop.LIMIT, 2)
    assert agent.run()[:2] == (expected_reason, 2)
    assert agent.state["count"] == 3


def test_agent_without_rules_exceeds_max_goal_depth():
    with pytest.warns(CogarchWarning, match="100 substates deep"):
        assert Agent().run().reason is Stop.STUCK


def test_halted_agent_runs_only_after_reset():
    agent = make_counter_agent(format_trigger_rule("(halt)"))
    agent.run()
    assert agent.run(5).decisions == 0
    agent.reset()
    assert agent.run().decisions == 4


def test_runs_by_phase_and_by_decision_produce_same_memory():
    decision_agent, phase_agent = make_counter_agent(), make_counter_agent()
    decision_agent.run(4)
    for _ in range(18):
        phase_agent.run(phases=1)
    assert phase_agent.elements() == decision_agent.elements()


def test_function_exception_propagates_and_agent_remains_usable():
    expected_error = ZeroDivisionError("mine")

    def raise_error():
        raise expected_error

    agent = make_counter_agent(format_trigger_rule("(fail)"), functions={"fail": raise_error})
    with pytest.raises(ZeroDivisionError) as exception_info:
        agent.run(10)
    assert exception_info.value is expected_error
    agent.run(3)
    assert agent.state["count"] == 5


def test_listener_exception_propagates():
    agent = make_counter_agent()
    unsubscribe_listener = agent.listen(lambda event: [][event.decision])
    with pytest.raises(IndexError):
        agent.run(5)
    unsubscribe_listener()
    assert agent.run(5).decisions == 5


def send_sigint(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "event_type", [events.Selected, events.Fired, events.Added, events.Removed]
)
def test_sigint_during_run_leaves_state_consistent(event_type):
    agent = make_counter_agent(
        "sp {half (state <s> ^operator <o> ^count <c>) --> (<o> ^half (/ <c> 2))}"
    )
    agent.listen(repr, event_type)
    for delay_ms in range(1, 8):
        timer = threading.Timer(delay_ms / 1000, send_sigint)
        agent.runtime.kernel.defer_call(timer.start)  # once the run has begun
        with pytest.raises(KeyboardInterrupt):
            agent.run()
        agent.run(2)
        assert agent.state["count"] == agent.statistics.decisions - 2
        assert agent.state["operator"]["name"] == "step"


def test_second_sigint_interrupts_nonterminating_function():
    sent_signals = []

    def send_signals_forever():
        while True:
            sent_signals.append(1)
            send_sigint()

    agent = make_counter_agent(
        format_trigger_rule("(spin)"), functions={"spin": send_signals_forever}
    )
    with pytest.raises(KeyboardInterrupt):
        agent.run()
    assert len(sent_signals) == 2
    assert agent.run(2).decisions == 2


@pytest.mark.parametrize(
    "name, event_type", [("corridor", events.ValueUpdated), ("river", events.Learned)]
)
def test_listener_can_execute_inspection_commands(name, event_type):
    agent, outputs = Agent(name, seed=1, output=len), []
    agent.listen(
        lambda event: outputs.append(agent.command(f"preferences; matches {event.rule}")),
        event_type,
    )
    agent.run(20)
    assert outputs


def test_rule_change_in_callback_applies_before_next_phase():
    agent = make_counter_agent()
    agent.listen(lambda event: event.decision == 3 and agent.excise("apply*step"))
    agent.run(4)
    assert agent.state["count"] == 1
    idle_agent = Agent()
    idle_agent.command("waitsnc --on")
    idle_agent.on_input(
        lambda: idle_agent.add_rules("sp {late (state <s> ^superstate nil) --> (halt)}")
    )
    assert idle_agent.run(5).reason is Stop.HALTED


def test_other_thread_can_stop_but_not_access_running_agent():
    agent = make_counter_agent()
    errors = []

    def query_and_stop_agent():
        try:
            agent.elements()
        except BusyError as error:
            errors.append(error)
        agent.stop()

    thread = threading.Thread(target=query_and_stop_agent)
    agent.runtime.kernel.defer_call(thread.start)  # once the run has begun
    assert agent.run().reason is Stop.INTERRUPTED
    thread.join()
    assert len(errors) == 1


@pytest.mark.parametrize(
    "operation",
    [
        *map(attrgetter, ["state", "input_link", "output_link", "rules", "chunks", "statistics"]),
        *(methodcaller(name, print) for name in ["listen", "on_input", "on_output"]),
        *map(methodcaller, ["run", "reset", "fork", "values", "knowledge", "why"]),
        methodcaller("seed", 1),
        lambda agent: agent.printing_trace(1).__enter__(),
    ],
)
def test_locked_agent_raises_busy_error_in_other_thread(operation):
    agent = make_counter_agent()
    with agent.runtime.lock, ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(operation, agent).exception(), BusyError)


def test_none_is_rejected_as_attribute():
    with pytest.raises(TypeError, match="not None"):
        Agent().state.all(None)


@pytest.mark.parametrize(
    "operation", [Agent.run, Agent.reset, Agent.fork, lambda agent: agent.state.add("x", 1)]
)
def test_function_cannot_reenter_agent(operation):
    agent = make_counter_agent(
        format_trigger_rule("(reenter)"), functions={"reenter": lambda: operation(agent)}
    )
    with pytest.raises(BusyError):
        agent.run(10)
    assert agent.run(2).decisions == 2


def test_failed_action_is_skipped_and_reported_with_location(tmp_path):
    path = tmp_path / "sums.soar"
    path.write_text("sp {sum (state <s> ^superstate nil)\n-->\n(<s> ^a (+ x 1))\n(<s> ^b 2)}")
    agent = Agent(path)
    with pytest.warns(CogarchWarning):
        result = agent.run(1)
    assert result.errors == (f"{path}:3: rule sum: x is not a number",)
    assert "a" not in agent.state and agent.state["b"] == 2


def test_max_elaborations_warning_names_looping_rules():
    agent = make_counter_agent("sp {flicker (state <s> ^superstate nil -^lit) --> (<s> ^lit yes)}")
    with pytest.warns(CogarchWarning):
        (warning,) = agent.run(1).warnings
    assert "kept firing: flicker." in warning


def test_rule_exceeding_max_matches_is_reported_and_excised():
    agent = make_counter_agent("sp {cross (state <s> ^n <a> <b> <c> <d>) --> (<s> ^seen yes)}")
    agent.settings["soar max-matches"] = 5000
    agent.on_input(lambda: agent.state.add("n", list(range(30))))
    with pytest.warns(CogarchWarning, match="rule cross was excised"):
        assert agent.run(3).reason is Stop.HALTED
    assert "cross" not in agent.rules


def test_edit_exceeding_max_matches_raises_immediately():
    agent = make_counter_agent("sp {cross (state <s> ^n <a> <b> <c> <d>) --> (<s> ^seen yes)}")
    agent.settings["soar max-matches"] = 5000
    with pytest.raises(CogarchError, match="rule cross was excised"):
        agent.state.add("n", list(range(30)))
    assert agent.run(2)[:3] == (Stop.LIMIT, 2, ())


def test_exceeding_max_elements_halts_and_names_rule():
    agent = make_counter_agent(
        "sp {grow (state <s> ^operator.name step) --> (<s> ^past (deep-copy <s>))}"
    )
    agent.settings["soar max-elements"] = 5000
    with pytest.warns(CogarchWarning, match="over 5,000 elements.*grow"):
        assert agent.run(100).reason is Stop.HALTED


@pytest.mark.parametrize("values", [["<new>", "<other>"], map(str, range(40))])
def test_max_elements_is_enforced_within_elaboration_cycle(values):
    agent = make_counter_agent(
        f"sp {{grow (state <s> ^n <a> <b>) --> (<s> ^made {' '.join(values)})}}"
    )
    agent.settings["soar max-elements"] = 1000
    agent.state.add("n", list(range(60)))
    with pytest.warns(CogarchWarning, match="over 1,000 elements.*grow"):
        assert agent.run(1).reason is Stop.HALTED
    assert agent.firing_counts()["grow"] <= 500
    agent.runtime.kernel.check_invariants()


@pytest.mark.parametrize("action", ["(<s> ^n <a> - (- 0 <a>))", "(<s> ^seen yes)"])
def test_elaboration_cycle_with_net_size_within_max_elements_succeeds(action):
    agent = make_counter_agent(
        f"sp {{all :o-support (state <s> ^n {{<a> > 0}} ^m <b>) --> {action}}}"
    )
    agent.settings["soar max-elements"] = 1000
    agent.state.add("other", list(range(400)))
    agent.state.add("m", [1, 2, 3, 4, 5, 6])
    numbers = " ".join(map(str, range(400)))
    agent.add_rules(f"sp {{fill :o-support (state <s> ^m 1) --> (<s> ^n {numbers})}}")
    assert agent.run(2)[:3] == (Stop.LIMIT, 2, ())


def test_changes_made_by_added_listener_are_committed():
    agent = make_counter_agent("epmem --set learning on")
    agent.run(4)
    unsubscribe_listener = agent.listen(
        lambda _: (unsubscribe_listener(), agent.command("epmem --init")), events.Added
    )
    agent.run(1)
    agent.runtime.kernel.check_invariants()
    assert len(agent.state["epmem"].all("present-id")) == 1


def test_max_matches_weights_matches_by_rule_length():
    tests = " ".join(f"^n <n{index}>" for index in range(10))
    agent = make_counter_agent(
        f"sp {{long (state <s> {tests} {' '.join(f'^at{i} 1' for i in range(150))}) -->}}"
    )
    agent.settings["soar max-matches"] = 100_000
    agent.state.add("n", [1, 2])
    for index in range(150):
        agent.state.add(f"at{index}", 1)
    with pytest.raises(CogarchError, match="rule long was excised"):
        agent.state.add("n", 3)


@pytest.mark.skipif(
    sys.platform != "linux" or not COMPILED, reason="requires RLIMIT_AS and compilation"
)
def test_memory_error_is_reported_and_makes_agent_unusable():
    program = """
import resource, cogarch
agent = cogarch.Agent()
agent.add_rules("sp {grow (state <s> ^n <n>) --> (<s> ^n <a> <b>)}")
agent.state.add("n", 1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 10**8,) * 2)
for attempt in agent.run, agent.elements:
    try:
        attempt()
    except cogarch.CogarchError as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.count("ran out of memory") == 2 and "fired last: grow" in output


def test_trace_events_and_statistics_match_run():
    agent = make_counter_agent()
    with agent.trace() as decisions, agent.trace(events.Fired) as firings:
        agent.run(3)
    assert [(event.decision, event.name) for event in decisions] == [
        (1, "begin"),
        (2, "step"),
        (3, "step"),
    ]
    assert [event.rule for event in firings] == [
        "begin",
        "apply*begin",
        "step",
        "apply*step",
        "step",
    ]
    assert (agent.statistics.decisions, agent.statistics.firings) == (3, 5)
    assert agent.firing_counts()["step"] == 2


def test_agents_in_one_process_share_no_state():
    rule = "sp {roll (state <s> ^count <c>) --> (write (rand-int 1000000) | |)}"
    isolated_output, interleaved_output = [], []
    make_counter_agent(rule, seed=4, output=isolated_output.append).run(20)
    first, second = (
        make_counter_agent(rule, seed=4, output=interleaved_output.append),
        make_counter_agent(rule, output=len),
    )
    second.command("chunk always")
    for _ in range(20):
        first.run(1)
        second.run(3)
    assert interleaved_output == isolated_output
    assert first.settings["chunk mode"] == "never"


def test_seed_argument_overrides_srand_in_file(tmp_path):
    path = tmp_path / "dice.soar"
    path.write_text("srand 1\nsp {roll (state <s> ^superstate nil) --> (<s> ^n (rand-int))}")

    def draw_random_number(seed):
        agent = Agent(path, seed=seed)
        agent.run(1)
        return agent.state["n"]

    assert (
        draw_random_number(None)
        == draw_random_number(None)
        == draw_random_number(1)
        != draw_random_number(2)
    )


def test_removed_object_is_stale_even_if_name_is_reused():
    agent = make_counter_agent()
    agent.run(1)
    operator, state = agent.state["operator"], agent.state
    agent.run(1)
    with pytest.raises(StaleError):
        operator["name"]
    agent.reset()
    with pytest.raises(StaleError):
        state["type"]


def test_run_command_names_interrupting_rule():
    agent = make_counter_agent(
        "sp {alarm :interrupt (state <s> ^operator.name step) --> (<s> ^rang yes)}"
    )
    assert "(step)\nRule alarm has matched.\nInterrupt received." in agent.command("run 9")
