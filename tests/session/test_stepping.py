import signal
from pathlib import Path
from random import Random

import pytest

from cogarch.explain.notation import format_element


def capture_state(agent):
    """Return the elements, statistics, RL values and rule names of `agent`, for comparison."""
    return agent.elements(), agent.statistics, agent.values(), agent.rules


@pytest.mark.parametrize(
    ("agent_name", "subject", "message", "decision"),
    [
        ("counter", "counter*apply*increment", "counter*apply*increment fired", 2),
        ("counter", "operator increment", "O2 (increment) was selected", 2),
        ("counter", "operator", "O1 (start) was selected", 1),
        ("blocks", "impasse no-change", "operator no-change impasse, S2", 3),
        ("blocks", "chunk", "was learned", 4),
        ("counter", "(state <s> ^count { <c> > 4 })", "a new match, (S1 ^count 5)", 6),
    ],
)
def test_run_stops_at_breakpoint(make_repl, agent_name, subject, message, decision):
    repl = make_repl(agent_name)
    output = repl(f"chunk always; break {subject}; run")
    assert message in output.split("Breakpoint 1:")[2]
    assert repl.agent.statistics.decisions == decision
    assert "The agent halted." in repl("unbreak 1; run")


def test_persistent_match_triggers_breakpoint_once(make_repl):
    repl = make_repl("counter")
    assert "a new match" in repl("break (<s> ^target 10); run")
    assert "The agent halted." in repl("run")


def test_impasse_breakpoint_ignores_other_types(make_repl):
    assert "The agent halted." in make_repl("blocks")("break impasse tie; run")


@pytest.mark.parametrize(
    ("files", "world", "setup"),
    [
        (["water-jugs"], None, "srand"),
        (["blocks"], None, "chunk always"),
        (["blocks"], None, "run 3; init"),
        (["walker.soar"], "Corridor", "episode 3; episode --start"),
    ],
)
def test_rewind_restores_exact_state(make_repl, files, world, setup):
    repl, rng = make_repl(*files, world=world), Random(2)
    repl(setup)
    expected_states = {0: capture_state(repl.agent)}
    for _ in range(3 if world else 5):
        repl("step")
        expected_states[repl.agent.statistics.decisions] = capture_state(repl.agent)
    for _ in range(12):
        repl(rng.choice(["run -e 1", "run -p 2", "print s1"]))
        decision = rng.randint(0, min(repl.agent.statistics.decisions, max(expected_states)))
        assert f"At decision {decision}," in repl(f"goto {decision}")
        assert capture_state(repl.agent) == expected_states[decision]
        repl(f"goto {max(expected_states)}")
        assert capture_state(repl.agent) == expected_states[max(expected_states)]
    assert not repl.repl.has_failed


def test_rewind_keeps_rules_and_settings_and_discards_wm_edits(make_repl):
    repl = make_repl("counter")
    repl("run 2; wm add s1 ^early yes; run 3; wm add s1 ^late yes; trace 0; alias n print s1")
    repl("sp {new (state <s> ^count 3) --> (write three)}; excise counter*finish; chunk always")
    repl("pbreak new; back 2")
    agent = repl.agent
    assert (agent.state["count"], "early" in agent.state, "late" in agent.state) == (1, True, False)
    assert ("counter*finish" in agent.rules, agent.settings["chunk mode"]) == (False, "always")
    assert repl("run").startswith("three\nRule new has matched.\nInterrupt received.")
    assert "^count 3" in repl("n")


def test_rewind_does_not_repeat_file_io(make_repl, tmp_path):
    (tmp_path / "a.soar").write_text("source counter\nrun 4\n")
    repl = make_repl("a.soar")
    repl("save chunks out.soar; run 2")
    (tmp_path / "a.soar").unlink()
    (tmp_path / "out.soar").unlink()
    repl("goto 3")
    assert repl.agent.state["count"] == 1
    assert not (tmp_path / "out.soar").exists()


def test_halted_agent_can_rewind_and_run(make_repl):
    repl = make_repl("counter")
    assert repl("run; back 2; run").count("Counted to 10.") == 2
    assert "has made 11 decisions" in repl("back 12")


def test_nondeterministic_world_rewinds_but_does_not_branch(make_repl):
    repl = make_repl("walker.soar", world="Unseeded")
    repl("run 2")
    expected_state = capture_state(repl.agent)
    repl("run 1; back")
    assert capture_state(repl.agent) == expected_state
    assert "the new world diverged" in repl("branch")
    assert capture_state(repl.agent) == expected_state


def test_rewind_detects_unrecorded_change(make_repl):
    repl = make_repl("counter")
    repl("run 2")
    repl.agent.command("wm add s1 ^hidden yes")
    before = capture_state(repl.agent)
    assert "replay diverged" in repl("back")
    assert capture_state(repl.agent) == before


def test_changes_covers_only_last_run(make_repl):
    repl = make_repl("counter")
    assert "Run a step first" in repl("changes")
    repl("run 3; run -e 1")
    assert repl("changes") == "- (S1 ^count 1)\n+ (S1 ^count 2)\n"
    assert repl("run -p 0; changes").endswith("Nothing changed.\n")


def test_firing_log_explains_o_supported_element(make_repl):
    repl = make_repl("counter")
    assert "(S1 ^count 2)  [since gone]" in repl("run 5; why s1 ^count")
    assert "(S1 ^count 1)  [since gone]" in repl("back; why s1 ^count")


def test_episode_command_runs_to_completion(make_repl):
    repl = make_repl("walker.soar", world="Corridor")
    assert "^position 0" in repl("print i2")
    output = repl("run 2; world; episode")
    assert "Episode 1 is in progress: 1 step, reward -1." in output
    assert "Episode 1 terminated (arrived)" in output
    assert "The episode has ended" in repl("run")
    assert repl("trace 0; episode 3").count("terminated (arrived)") == 3
    assert "Episode 5 is in progress" in repl("init; world")
    assert repl("break operator; episode 5").count("was selected") == 1
    assert "There is no world" in make_repl()("episode")


def test_episode_command_stops_when_agent_is_stuck(make_repl):
    assert make_repl(world="Corridor")("trace 0; episode 3").count("got stuck") == 1


def test_rewind_replays_failed_actions(make_repl):
    repl = make_repl("counter")
    repl("sp {odd (state <s> ^count 1) --> (<s> ^x (unknown 1) ^y (/ 1 0))}; run 5")
    assert "At decision 4," in repl("back")


def test_firing_log_includes_chunks(make_repl):
    output = make_repl("blocks")("chunk always; run; why s1.gripper.holds")
    assert "Made by chunk" in output
    assert "^name move)  [since gone]" in output


def test_redirected_commands_are_recorded_in_history(make_repl):
    repl = make_repl("counter")
    repl("ctf a.txt wm add s1 ^early yes; break (s1 ^count 3); ctf b.txt run")
    assert "At decision 3," in repl("back")
    assert "early" in repl.agent.state


def test_breakpoint_on_unknown_operator_warns(make_repl):
    assert "Did you mean increment?" in make_repl("counter")("break operator incremnt")
    assert "Warning" not in make_repl("counter")("break operator increment")


def test_pattern_breakpoint_accepts_future_identifier_and_negation(make_repl):
    assert "a new match, (O3 ^name" in make_repl("counter")("break (o3 ^name); run")
    assert "a new match" in make_repl("counter")("run 2; break (s1 ^target -^count 0); run")


def test_ctrl_c_cancels_only_current_line(make_repl):
    repl = make_repl("counter")
    remove_listener = repl.agent.listen(lambda event: signal.raise_signal(signal.SIGINT))
    assert "later" not in repl("run; echo later; run")
    assert repl.agent.statistics.decisions == 1
    remove_listener()
    assert "The agent halted." in repl("run")


@pytest.mark.parametrize("decision_count", [1, 2, 30])
def test_changes_equals_set_difference_for_any_run_length(make_repl, decision_count):
    repl = make_repl("water-jugs")
    repl("run 3")
    before = set(repl.agent.elements())
    repl(f"run {decision_count}; wm add s1 ^note 1")
    after = set(repl.agent.elements())
    assert repl("changes --all").splitlines() == [
        f"{sign} {format_element(element, False)}"
        for sign, elements in (("-", before - after), ("+", after - before))
        for element in sorted(elements, key=lambda element: element.timetag)
    ]


def test_rewind_restores_memories_and_rejects_database_files(make_repl):
    repl = make_repl("counter")
    repl("smem --enable; smem --add {(@a ^n 1)}; epmem --enable; wma --set activation on; run 3")
    expected_time = repl("epmem --stats time")
    repl("run 2; smem --add {(@b ^n 2)}; smem --export out.soar; wma --set decay-rate 0.25")
    Path("out.soar").unlink()
    repl("back 2")
    assert repl("epmem --stats time") == expected_time
    assert "^n 1" in repl("print @") and "^n 2" not in repl("print @")
    assert repl.agent.settings["wma decay-rate"] == 0.25 and not Path("out.soar").exists()
    assert "cannot be rewound" in repl("smem --set path facts.db; back")


def test_output_log_includes_input_and_persists_across_rewind(make_repl):
    repl = make_repl("counter")
    repl("output log session.log")
    expected_entries = [f"cogarch> {line}\n{repl(line)}" for line in ("run 3", "back", "step")]
    assert Path("session.log").read_text() == "".join(expected_entries)
