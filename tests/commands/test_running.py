import pytest

from cogarch import Agent, CommandError


@pytest.mark.parametrize(
    ("line", "expected_decisions"),
    [("run 3", 3), ("step", 1), ("d 2", 2), ("r -d 4", 4), ("run 2 --phase", 0), ("run -p 3", 1)],
)
def test_run_executes_requested_count(counter_agent, line, expected_decisions):
    counter_agent.command(line)
    assert counter_agent.statistics.decisions == expected_decisions


def test_run_elaboration_executes_one_elaboration_cycle(counter_agent):
    counter_agent.command("step; e")
    assert counter_agent.state["count"] == 0
    assert counter_agent.firing_counts()["counter*propose*increment"] == 0


def test_a_halted_agent_runs_again_after_init(counter_agent):
    assert "The agent halted." in counter_agent.command("run")
    assert "soar init" in counter_agent.command("run")
    assert "Counted to 10." in counter_agent.command("init-soar; run")
    assert "11 decisions" in counter_agent.command("stats")
    assert counter_agent.command("stats --decision") == "11\n"


@pytest.mark.parametrize(
    ("line", "included_text", "excluded_text"),
    [
        ("watch 0", "-->", "O: O1"),
        ("watch 1", "O: O1 (start)", "phase"),
        ("trace 2", "--- propose phase ---", "Firing"),
        ("w 3", "Firing counter*propose*start", "=>WM"),
        ("watch --level 4", "=>WM", "+ (S1"),
        ("watch 5", "+ (S1 ^operator O1 + :I)", "Learning"),
        ("watch --productions --fullwmes", "S1 ^superstate nil)", "phase"),
        ("watch 4; watch --wmes remove", "Firing", "=>WM"),
    ],
)
def test_trace_level_selects_output(counter_agent, line, included_text, excluded_text):
    output = counter_agent.command(f"{line}; run 2")
    assert included_text in output
    assert excluded_text not in output


def test_learning_is_traced(blocks_agent):
    output = blocks_agent.command("chunk always; watch --learning 1; run")
    assert "Learning new rule chunk" in output
    assert f"Rules learned: {len(blocks_agent.chunks)}\n" in blocks_agent.command("chunk stats")


def test_preferences_prints_rules_elements_and_probabilities(jugs_agent):
    assert jugs_agent.command("preferences").splitlines() == [
        "Preferences for S1 ^operator:",
        "  O2 (fill) + :I",
        "  O2 (fill) = :I",
        "  O3 (fill) + :I",
        "  O3 (fill) = :I",
        "Selection probabilities:",
        "  O2 (fill) = 0 (50.0%)",
        "  O3 (fill) = 0 (50.0%)",
    ]
    assert jugs_agent.command("pref s1 operator 1") == jugs_agent.command("preferences --names")
    assert "  3 + :O  from water-jugs*apply*start" in jugs_agent.command("pref s2 ^volume -n")
    assert "S2 ^contents 0)" in jugs_agent.command("pref s2 room --wmes")
    assert jugs_agent.command("pref --object s2").count("Preferences for") == 3
    assert "Preferences for S1 ^jug" in jugs_agent.command("pref s2")


@pytest.mark.parametrize("operator", ["O2", "O3"])
def test_next_operator_can_be_predicted_and_forced(operator):
    agent = Agent("water-jugs", seed=1)
    agent.command("soar stop-phase decide; run 2")
    assert agent.command("predict") == "O2 (fill) 50.0%\nO3 (fill) 50.0%\n"
    agent.command(f"select {operator}; run -p 1")
    assert repr(agent.state["operator"]) == operator
    with pytest.raises(CommandError, match="S2 is not proposed"):
        agent.command("decide select s2")


def test_seed_makes_run_deterministic():
    outputs = [Agent("water-jugs").command(f"srand {seed}; run 20") for seed in (1, 1, 2)]
    assert outputs[0] == outputs[1] != outputs[2]


@pytest.mark.parametrize(
    ("line", "setting", "value"),
    [
        ("max-elaborations 7", "soar max-elaborations", 7),
        ("soar max-goal 7", "soar max-goal-depth", 7),
        ("waitsnc --on", "soar wait-snc", True),
        ("set-stop-phase --output", "soar stop-phase", "output"),
        ("learn --on", "chunk mode", "always"),
        ("learn --except", "chunk mode", "except"),
        ("learn -e -b", "chunk bottom-only", True),
        ("chunk only", "chunk mode", "only"),
        ("max-chunks 9", "chunk max-chunks", 9),
        ("rl --set learning on", "rl learning", True),
        ("rl -s learning-policy q-learning", "rl learning-policy", "q-learning"),
        ("indifferent-selection --epsilon-greedy", "decide policy", "epsilon-greedy"),
        ("decide indifferent-selection -e 0.3", "decide epsilon", 0.3),
        ("inds --reduction-rate epsilon linear 0.1", "decide epsilon linear", 0.1),
        ("numeric-indifferent-mode --avg", "decide numeric-indifferent-mode", "avg"),
        ("output print-depth 2", "output print-depth", 2),
        ("warnings --off", "output warnings", False),
    ],
)
def test_setting_aliases_assign_the_setting(line, setting, value):
    agent = Agent()
    assert agent.settings[setting] != value
    agent.command(line)
    assert agent.settings[setting] == value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run x", "COUNT must be a non-negative integer, not x"),
        ("run -1", "The options"),
        ("trace 9", "0 to 5"),
        ("rl --set learning-rate 2", "from 0 to 1"),
        ("rl --set lerning on", "Did you mean learning"),
        ("chunk sometimes", "no chunk subcommand"),
        ("pritn s1", "Did you mean print"),
        ("wm", "give one of: activation, add, remove"),
        ("exec touch x", "no command exec. Try `help`"),
    ],
)
def test_invalid_command_raises_descriptive_error(counter_agent, line, message):
    with pytest.raises(CommandError, match=message):
        counter_agent.command(line)


def test_wme_filters_restrict_trace(counter_agent):
    counter_agent.command(
        "trace 0; trace --wmes; wm watch -a -t adds * count *; watch-wmes -a * * 10"
    )
    output = counter_agent.command("run 3")
    assert [line.split(" ", 2)[2] for line in output.splitlines() if "WM:" in line] == [
        "S1 ^count 0)",
        "S1 ^target 10)",
        "S1 ^count 1)",
    ]
    counter_agent.command("wm watch --remove-filter * * 10")
    assert counter_agent.command("wm watch --list-filter") == "wme filter: (* ^count *) adds\n"
    counter_agent.command("wm watch --reset-filter")
    assert "<=WM" in counter_agent.command("run 1")


def test_time_executes_inner_command(counter_agent):
    assert counter_agent.command("time run 3").endswith("s of CPU)\n")
    assert counter_agent.statistics.decisions == 3


def test_unsupported_soar_commands_are_reported(counter_agent):
    for line in "proc f {} {}", "load library x", "rete-net --load x", "save percepts --open x":
        with pytest.raises(CommandError, match="cogarch does not support"):
            counter_agent.command(line)
