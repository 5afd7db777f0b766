"""Scheduling, RL updates and recording in a world with several agents."""

import asyncio

import pytest

from cogarch import Agent
from cogarch.world import (
    Connection,
    Ending,
    MultiAgentConnection,
    MultiAgentWorld,
    WorldError,
    command,
)
from cogarch.world.focused_view import focus_world
from cogarch.world.recording import Recorder
from cogarch.world.replay import replay

LEARNER = """
rl --set learning on
rl --set learning-rate 1
rl --set discount-rate 0.5
sp {value*0 (state <s> ^operator <o> + ^io.input-link.step 0) --> (<s> ^operator <o> = 0)}
sp {value*later (state <s> ^operator <o> + ^io.input-link.step > 0) --> (<s> ^operator <o> = 8)}
"""
HALTING = "sp {stop (state <s> ^io.input-link.step) --> (halt)}"
WAITING = "soar wait-snc on"


class Table(MultiAgentWorld):
    """Logs each action, and calls `on_tick` with itself after each step."""

    agent_names = ["a", "b", "c"]
    max_turn_decisions = 150

    def __init__(self, on_tick=None, is_turn_based=False, actions=(0,), length=6):
        self.on_tick, self.is_turn_based = on_tick, is_turn_based
        self.actions, self.length = list(actions), length

    def reset(self, seed):
        self.step, self.log, self.perceived_counts = 0, [], []

    def perceive_agent(self, agent):
        self.perceived_counts.append(len(self.log))
        return {"step": self.step, "action": self.actions}

    @command
    def act(self, agent, action: int):
        self.log.append((agent, action))
        return len(self.log)

    def tick(self):
        self.step += 1
        if self.on_tick:
            self.on_tick(self)
        if self.step == self.length:
            self.terminate("end")


def create_agent(rules="", seed=0, is_acting=True):
    agent = Agent(*["gym/acting"] * is_acting, seed=seed)
    agent.command(
        "sp {any (state <s> ^operator <o> +) --> (<s> ^operator <o> =)}\n" * is_acting + rules
    )
    return agent


def connect_agents(world, **agents):
    defaults = {name: create_agent(seed=index) for index, name in enumerate(world.agent_names)}
    return MultiAgentConnection(defaults | agents, world, seed=1)


def list_actors(world):
    return "".join(name for name, _ in world.log)


def test_simultaneous_movers_perceive_and_call_functions_before_any_command():
    world, called_counts = Table(length=2), []
    agent = create_agent()
    agent.register("peek", lambda: called_counts.append(len(world.log)) or 0)
    agent.command("sp {peek (state <s> ^operator.name act) --> (<s> ^peeked (peek))}")
    connect_agents(world, c=agent).run_episode()
    assert world.perceived_counts == [0, 0, 0, 3, 3, 3, 6, 6, 6]
    assert called_counts == [0, 3]


def test_turns_skip_an_agent_that_has_ended():
    world = Table(lambda world: world.step == 2 and world.terminate_agent("b", "out"), True)
    episodes = connect_agents(world).run_episode()
    assert list_actors(world) == "abcaca"
    assert [(episode.steps, episode.outcome) for episode in episodes.values()] == [
        (3, "end"),
        (1, "out"),
        (2, "end"),
    ]


def test_rewards_during_other_turns_are_credited_to_the_last_action():
    world = Table(lambda world: world.step <= 3 and world.reward_agent("a", world.step), True)
    agent = create_agent(LEARNER)
    assert connect_agents(world, a=agent).run_episode()["a"].reward == 6
    assert agent.values()["value*0"][0] == 6 + 0.5 * 8


@pytest.mark.parametrize(("method", "expected"), [("terminate_agent", 3), ("truncate_agent", 7)])
def test_only_truncation_bootstraps_for_an_agent_that_ends_out_of_turn(method, expected):
    def end_agent(world):
        if world.step == 2:
            world.reward_agent("a", 3)
            getattr(world, method)("a")

    agent = create_agent(LEARNER)
    connect_agents(Table(end_agent, True), a=agent).run_episode()
    assert agent.values()["value*0"][0] == expected


@pytest.mark.parametrize("is_turn_based", [False, True])
@pytest.mark.parametrize(
    ("rules", "ending"),
    [(HALTING, Ending.HALTED), ("", Ending.STUCK), (WAITING, Ending.TERMINATED)],
)
@pytest.mark.filterwarnings("ignore::cogarch.errors.CogarchWarning")
def test_an_agent_without_commands_does_not_block_others_and_replays(rules, ending, is_turn_based):
    world = Table(is_turn_based=is_turn_based)
    connection = connect_agents(world, b=create_agent(rules, is_acting=False))
    recorders = [Recorder(single) for single in connection.connections.values()]
    for episodes in connection.run_episodes(2):
        assert [episode.ending for episode in episodes.values()] == [
            "terminated",
            ending,
            "terminated",
        ]
    assert set(list_actors(world)) == {"a", "c"}
    assert [replay(recorder.recording).departure for recorder in recorders] == [None] * 3


def test_a_world_that_waits_for_a_halted_agent_is_truncated():
    world = Table(length=None)
    world.list_movers = lambda: ["b"]
    episodes = connect_agents(world, b=create_agent(HALTING)).run_episode()
    assert (episodes["a"].ending, episodes["a"].outcome) == ("truncated", "no commands")


def test_max_decisions_truncates_every_agent_and_replays():
    connection = connect_agents(Table(length=None, is_turn_based=True, actions=range(3)))
    recorders = [Recorder(single) for single in connection.connections.values()]
    episodes = connection.run_episode(max_decisions=4)
    assert [(episode.ending, episode.steps) for episode in episodes.values()] == [
        ("truncated", 4),
        ("truncated", 3),
        ("truncated", 3),
    ]
    assert [replay(recorder.recording).departure for recorder in recorders] == [None] * 3


def test_an_interrupted_step_resumes_without_repeating_a_command():
    world = Table(length=2)
    agent = create_agent("sp {pause (state <s> ^io.input-link.step 1) --> (interrupt)}")
    connection = connect_agents(world, b=agent)
    assert not connection.run_episode()["b"].ending and list_actors(world) == "abc"
    connection.finish()
    assert connection.has_ended and list_actors(world) == "abcabc"


@pytest.mark.parametrize("is_turn_based", [False, True])
@pytest.mark.parametrize("name", "abc")
def test_a_focused_view_reproduces_the_run_of_all_agents(name, is_turn_based):
    def advance(world):
        world.reward(world.log[-1][1])
        if world.step == 4:
            world.terminate_agent("b")

    expected_world, world = (Table(advance, is_turn_based, range(9), 8) for _ in range(2))
    expected = connect_agents(expected_world).run_episodes(2)[-1][name]
    agents = {key: create_agent(seed=index) for index, key in enumerate("abc")}
    connection = Connection(agents.pop(name), focus_world(world, name, agents), seed=1)
    assert connection.run_episodes(2)[-1] == expected
    assert world.log == expected_world.log


def test_async_commands_complete_in_the_next_turn_and_replay():
    class SlowTable(Table):
        @command
        async def act(self, agent, action):
            await asyncio.sleep(0.001)
            self.log.append((agent, action))

    world = SlowTable(is_turn_based=True)
    rule = """sp {await (state <s> ^operator <o> + ^io.output-link.act.status pending)
                 --> (<s> ^operator <o> -)}"""
    agents = {name: create_agent(rule) for name in "abc"}
    connection = MultiAgentConnection(agents, world)
    recorders = [Recorder(single) for single in connection.connections.values()]
    episodes = connection.run_episode()
    assert [(episode.outcome, episode.steps) for episode in episodes.values()] == [("end", 2)] * 3
    assert list_actors(world).startswith("abc")
    assert [replay(recorder.recording).departure for recorder in recorders] == [None] * 3


def test_an_invalid_command_names_the_world_and_its_argument():
    with pytest.raises(WorldError, match="act.action must be an integer"):
        connect_agents(Table(actions=["left"])).run_episode()


def test_invalid_agents_are_rejected():
    agent = create_agent()
    with pytest.raises(WorldError, match="must have the keys"):
        MultiAgentConnection({"a": agent}, Table())
    with pytest.raises(WorldError, match="distinct objects"):
        MultiAgentConnection(dict.fromkeys("abc", agent), Table())
    with pytest.raises(WorldError, match="Run it with MultiAgentConnection"):
        Connection(agent, Table()).run_episode()
    with pytest.raises(WorldError, match="has no agent 'd'"):
        Table().reward_agent("d", 1)
