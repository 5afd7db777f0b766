"""Tests of episodes, rewards and command execution."""

from typing import Literal

import pytest

from cogarch import Agent, CogarchWarning, Stop
from cogarch.world import (
    Connection,
    Ending,
    Refused,
    World,
    WorldError,
    command,
    infer_world_schema,
)

STEP_RULES = """
sp {propose (state <s> ^superstate nil ^io.input-link.time <t>)
    --> (<s> ^operator <o> +) (<o> ^name go ^time <t>)}
sp {apply (state <s> ^operator <o> ^io.output-link <out>) (<o> ^time <t>)
    --> (<out> ^go.time <t>)}
"""
RL_RULES = """
rl --set learning on
rl --set learning-rate 1
rl --set discount-rate 1
sp {value :template (state <s> ^operator <o> +) (<o> ^name go ^time <t>)
    --> (<s> ^operator <o> = 100)}
"""
# Creates a tie before each move, which two operators in a substate resolve.
SUBSTATE_RULES = """
sp {rival (state <s> ^superstate nil ^io.input-link.time) --> (<s> ^operator <o> +) (<o> ^name no)}
sp {think (state <s> ^impasse tie -^thought) --> (<s> ^operator <o> +) (<o> ^name think)}
sp {thought (state <s> ^operator.name think) --> (<s> ^thought yes)}
sp {settle (state <s> ^thought) --> (<s> ^operator <o> +) (<o> ^name settle)}
sp {settled (state <s> ^operator.name settle ^superstate <top> ^item <o>) (<o> ^name no)
    --> (<top> ^operator <o> -)}
"""


class LinearWorld(World):
    """Rewards each step with its number, and calls `end_method` after `length` steps."""

    def __init__(self, length=3, end_method="terminate"):
        self.length, self.end_method = length, end_method

    def reset(self, seed):
        self.time = 0

    def perceive(self):
        return {"time": self.time}

    @command
    def go(self, time):
        self.time += 1
        self.reward(self.time)
        if self.time == self.length:
            getattr(self, self.end_method)("there")


def make_connection(rules, world=None, **options):
    """Connect a seeded agent with `rules` to `world`, by default a LinearWorld."""
    agent = Agent(seed=1)
    agent.add_rules(rules)
    return Connection(agent, world or LinearWorld(), **options)


def get_rl_values(connection):
    """Return the values of the RL rules of the agent of `connection`, in rule order."""
    return [value.value for value in connection.agent.values().values()]


def test_episode_records_totals_and_ending():
    episode = make_connection(STEP_RULES).run_episode(seed=5)
    assert vars(episode) == {
        "number": 1,
        "seed": 5,
        "reward": 6,
        "steps": 3,
        "decisions": 3,
        "ending": Ending.TERMINATED,
        "outcome": "there",
    }


@pytest.mark.parametrize("rules", ["", SUBSTATE_RULES], ids=["direct", "through substates"])
def test_each_reward_counts_once_and_terminal_update_does_not_bootstrap(rules):
    connection = make_connection(STEP_RULES + RL_RULES + rules)
    connection.run_episode()
    assert get_rl_values(connection)[:3] == [101, 102, 3]
    assert connection.agent.runtime.reinforcement.total_reward == 6


def test_halt_does_not_count_reward_twice():
    connection = make_connection(
        STEP_RULES + RL_RULES + "sp {stop (state <s> ^operator.time 1) --> (halt)}"
    )
    assert connection.run_episode().ending is Ending.HALTED
    assert get_rl_values(connection) == [101, 0]


def test_saved_reward_is_ignored_in_later_episodes(tmp_path):
    connection = make_connection(STEP_RULES + RL_RULES)
    connection.run(phases=6)
    assert connection.agent.state["reward-link"]["reward"]["value"] == 1
    connection.agent.save(tmp_path / "agent")
    loaded = Connection(Agent.load(tmp_path / "agent"), LinearWorld())
    loaded.run_episode(keep_memory=True)
    assert get_rl_values(loaded)[:3] == [101, 102, 3]


def test_rewards_accumulate_while_agent_waits():
    class TickingWorld(LinearWorld):
        def perceive(self):
            return {"time": self.time} if self.time in (0, 3) else {}

        def tick(self):
            if 1 <= self.time < 3:
                self.go(0)

    connection = make_connection(STEP_RULES + RL_RULES + "soar wait-snc on", TickingWorld(4))
    assert connection.run_episode().reward == 10
    assert get_rl_values(connection) == [106, 4]


@pytest.mark.parametrize(
    ("world", "limit"), [(LinearWorld(end_method="truncate"), None), (LinearWorld(9), 3)]
)
def test_truncated_episode_bootstraps_from_next_value(world, limit):
    connection = make_connection(STEP_RULES + RL_RULES, world)
    episode = connection.run_episode(max_decisions=limit)
    assert (episode.ending, episode.steps, episode.decisions) == (Ending.TRUNCATED, 3, 3)
    assert get_rl_values(connection) == [101, 102, 103, 100]


@pytest.mark.parametrize(
    "rules",
    [
        SUBSTATE_RULES,
        "sp {rest (state <s> ^io.input-link.time 3) --> (<s> ^operator <o> + !) (<o> ^name rest)}",
    ],
    ids=["an impasse", "an operator with no value"],
)
def test_truncated_episode_learns_last_reward_without_next_value(rules):
    connection = make_connection(STEP_RULES + RL_RULES + rules, LinearWorld(end_method="truncate"))
    connection.run_episode()
    assert get_rl_values(connection) == [101, 102, 103, 100]
    assert connection.agent.runtime.reinforcement.total_reward == 6
    # The new reward must replace the previous one in the value, not accumulate.
    connection.run_episode()
    assert get_rl_values(connection) == [103, 105, 103, 100]


@pytest.mark.parametrize("phase", ["input", "propose", "decide", "apply", "output"])
def test_max_decisions_is_independent_of_stop_phase(phase):
    episode = make_connection(STEP_RULES + f"soar stop-phase {phase}", LinearWorld(9)).run_episode(
        max_decisions=4
    )
    assert (episode.decisions, episode.steps, episode.reward) == (4, 4, 10)


def test_reward_rules_match_final_perception():
    bonus_rule = """sp {bonus (state <s> ^io.input-link.time 3 ^reward-link <r>)
               --> (<r> ^reward.value 50)}"""
    connection = make_connection(STEP_RULES + RL_RULES + bonus_rule)
    connection.run_episode()
    assert get_rl_values(connection)[2] == 53


@pytest.mark.parametrize("end_method", ["terminate", "truncate"])
def test_keep_memory_retains_elements_and_learns_same_values(end_method):
    marker_rule = "sp {note (state <s> ^operator.time 0) --> (<s> ^began <new>)}"
    resetting, retaining = (
        make_connection(STEP_RULES + RL_RULES + marker_rule, LinearWorld(end_method=end_method))
        for _ in range(2)
    )
    assert (
        resetting.run_episodes(3)[-1].steps == retaining.run_episodes(3, keep_memory=True)[-1].steps
    )
    assert get_rl_values(resetting) == get_rl_values(retaining)
    assert len(resetting.agent.state.all("began")) == 1
    assert len(retaining.agent.state.all("began")) == 3
    assert len(retaining.agent.output_link.all("go")) == 3


def test_memory_persists_across_halt_and_reconnection():
    halt_rule = "sp {stop (state <s> ^operator.time 1 -^stopped) --> (<s> ^stopped yes) (halt)}"
    first = make_connection(STEP_RULES + halt_rule)
    assert first.run_episode().ending is Ending.HALTED
    second = Connection(first.agent, LinearWorld(5))
    assert second.run_episode(keep_memory=True).steps == 5
    with pytest.raises(WorldError, match="another world"):
        first.run_episode()


def test_first_episode_does_not_reset_new_agent():
    connection = make_connection(STEP_RULES)
    connection.agent.state.add("map", "mine")
    connection.run_episode()
    assert connection.agent.state["map"] == "mine"


def test_episode_seeds_derive_from_connection_seed():
    def get_episode_seeds(seed):
        return [episode.seed for episode in make_connection(STEP_RULES, seed=seed).run_episodes(3)]

    assert get_episode_seeds(1) == get_episode_seeds(1) != get_episode_seeds(2)
    assert len(set(get_episode_seeds(1))) == 3


@pytest.mark.parametrize("limit", [{"decisions": 1}, {"phases": 1}, {"elaborations": 1}])
def test_incremental_runs_produce_same_episode(limit):
    continuous, incremental = (
        make_connection(STEP_RULES + RL_RULES + SUBSTATE_RULES, seed=1) for _ in range(2)
    )
    episode = incremental.start()
    while not episode.ending:
        incremental.run(**limit)
    assert (episode, get_rl_values(incremental)) == (
        continuous.run_episode(),
        get_rl_values(continuous),
    )
    with pytest.raises(WorldError, match="is over"):
        incremental.run(1)


def test_run_command_runs_episode_and_init_starts_next():
    connection = make_connection(STEP_RULES)
    for number in 1, 2:
        connection.agent.command("run")
        connection.settle()
        assert (connection.episode.number, connection.episode.reward) == (number, 6)
        assert connection.episode.ending is Ending.TERMINATED
        connection.agent.command("soar init")


@pytest.mark.parametrize("phases", range(1, 14, 2))
def test_fork_continues_identically_to_original(phases):
    connection = make_connection(STEP_RULES + RL_RULES, seed=1)
    connection.run(phases=phases)
    connection_copy = connection.fork()
    for branch in connection, connection_copy:
        branch.run()
        branch.run_episode()
    assert (connection_copy.episode, get_rl_values(connection_copy)) == (
        connection.episode,
        get_rl_values(connection),
    )


def test_interrupt_suspends_episode_and_max_goal_depth_ends_it():
    connection = make_connection(
        STEP_RULES + "sp {pause (state <s> ^operator.time 1) --> (interrupt)}"
    )
    assert [episode.ending for episode in connection.run_episodes(3)] == [None]
    assert connection.run().reason is Stop.INTERRUPTED
    assert connection.episode.ending is Ending.TERMINATED
    with pytest.warns(CogarchWarning, match="substates deep"):
        assert make_connection("").run_episode().ending is Ending.STUCK


def test_episodes_leak_no_records():
    connection = make_connection(STEP_RULES + RL_RULES)
    connection.run_episodes(2)
    records = connection.agent.runtime.kernel.count_live_records()
    connection.run_episodes(5, keep_memory=True)
    connection.run_episodes(2)
    assert connection.agent.runtime.kernel.count_live_records() == records


class CommandWorld(World):
    """Has commands with typed arguments, a result, a refusal, an exception and a NaN reward."""

    def reset(self, seed):
        self.calls = []

    @command
    def pick_up(self, block_name, gently: bool = False):
        self.calls.append((block_name, gently))

    @command
    def turn(self, angle: float, side: Literal["left", "right"] = "left", at: list[int] = ()):
        self.calls.append((angle, side, at))
        return {"heading": angle}

    @command
    def jump(self):
        raise Refused("too high")

    @command
    def fall(self):
        self.reward(1 / 0)

    @command
    def cheat(self):
        self.reward(float("nan"))


def connect_command_agent(actions):
    """Connect a CommandWorld to an agent whose only rule executes `actions` on the output link."""
    rule = f"sp {{order (state <s> ^superstate nil ^io.output-link <out>) --> {actions}}}"
    return make_connection(rule, CommandWorld())


@pytest.mark.parametrize(
    ("actions", "expected_call"),
    [
        ("(<out> ^pick-up <c>) (<c> ^block-name a ^gently true)", ("a", True)),
        ("(<out> ^pick_up.block_name a)", ("a", False)),
        ("(<out> ^pick-up a)", ("a", False)),
        ("(<out> ^pick-up.block-name <b>) (<b> ^x 1 ^y 2 3)", ({"x": 1, "y": [2, 3]}, False)),
        ("(<out> ^turn <c>) (<c> ^angle 2 ^at 7)", (2.0, "left", [7])),
    ],
)
def test_command_calls_method_once_with_converted_arguments(actions, expected_call):
    connection = connect_command_agent(actions)
    connection.run(4)
    assert connection.world.calls == [expected_call]


def test_commands_receive_status_and_result():
    connection = connect_command_agent("(<out> ^turn.angle 1.5 ^jump <j> ^pick-up.block-name <s>)")
    connection.run(2)
    link = connection.agent.output_link
    assert link["pick-up"]["status"] == "complete"
    assert link["jump"].to_dict() == {"status": "error", "reason": "too high"}
    assert link["turn"].to_dict() == {
        "angle": 1.5,
        "status": "complete",
        "result": {"heading": 1.5},
    }


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ("(<out> ^trun <c>)", r"order.*CommandWorld has no command \^trun.*Did you mean turn"),
        ("(<out> ^turn.angel 1)", r"\^turn has no \^angel.*Did you mean angle"),
        ("(<out> ^turn.side left)", r"\^turn requires \^angle"),
        ("(<out> ^turn.angle far)", r"\^turn.angle must be a number, but got 'far'"),
        ("(<out> ^turn <c>) (<c> ^angle 1 2)", "but got several values"),
        ("(<out> ^turn <c>) (<c> ^angle 1 ^side up)", "must be one of left, right"),
        ("(<out> ^cheat <c>)", "finite number, not nan"),
    ],
)
def test_invalid_command_is_reported_and_others_are_executed(actions, message):
    connection = connect_command_agent(f"(<out> ^pick-up a) {actions} (<out> ^pick-up b)")
    with pytest.raises(WorldError, match=message):
        connection.run(4)
    assert connection.run(1).reason is Stop.LIMIT
    assert sorted(connection.world.calls) == [("a", False), ("b", False)]


def test_world_exception_propagates_with_command_note():
    connection = connect_command_agent("(<out> ^fall <c>)")
    with pytest.raises(ZeroDivisionError, match=r"the command was \^fall"):
        connection.run(2)
    assert connection.agent.output_link["fall"]["status"] == "error"


def test_common_world_definition_errors_are_reported():
    class ReservedNameWorld(World):
        @command
        def draw(self):
            pass

    class RewardAssigningWorld(LinearWorld):
        def go(self, time):
            self.reward = 1

    class SeedlessWorld(World):
        def reset(self):
            pass

    class UndecoratedWorld(World):
        perceive, time = LinearWorld.perceive, 0

        def go(self, time):
            pass

    class MisspelledWorld(World):
        def percieve(self):
            return {"time": 0}

    for world_class, message in {
        MisspelledWorld: "Rename percieve",
        ReservedNameWorld: "Name the command draw_",
        RewardAssigningWorld: r"Call it instead: self.reward\(",
        SeedlessWorld: "must take a seed",
        UndecoratedWorld: "Mark the method",
    }.items():
        with pytest.raises(WorldError, match=message):
            make_connection(STEP_RULES, world_class()).run_episode(max_decisions=3)


def test_world_schema_is_sampled_or_declared():
    class DeclaredWorld(CommandWorld):
        perceives = {"lamp": [{"colour": ["red", "green"]}]}

    assert infer_world_schema(LinearWorld()).perceptions == {("time",): {0}}
    perceptions, commands, is_declared = infer_world_schema(DeclaredWorld())
    assert is_declared and perceptions == {("lamp",): set(), ("lamp", "colour"): {"red", "green"}}
    assert (commands["pick-up"].required, commands["pick-up"].optional) == (
        ("block-name",),
        ("gently",),
    )
