"""Asynchronous commands and decision rates, on an event loop with a fake clock."""

import asyncio
import signal
from concurrent.futures import Future

import pytest

from cogarch import Agent
from cogarch.errors import BusyError
from cogarch.world import (
    Connection,
    MultiAgentConnection,
    MultiAgentWorld,
    Refused,
    World,
    WorldError,
    command,
    event_loop,
)
from cogarch.world.recording import Recorder, Recording
from cogarch.world.replay import replay

ASK_RULE = "sp {ask (state <s> ^superstate nil ^io.output-link <out>) --> (<out> ^ask <ask>)}"
HALT_RULE = "sp {halt (state <s> ^io.output-link.ask.status << complete error >>) --> (halt)}"
COUNT_RULES = """
sp {start (state <s> ^superstate nil -^count) --> (<s> ^operator.name start)}
sp {apply*start (state <s> ^operator.name start) --> (<s> ^count 0)}
sp {count (state <s> ^count <n>) --> (<s> ^operator.next (+ <n> 1))}
sp {apply*count (state <s> ^operator.next <m> ^count {<n> < <m>}) --> (<s> ^count <n> - <m>)}
"""


class FakeClockLoop(asyncio.SelectorEventLoop):
    """Advances its time instead of sleeping."""

    def __init__(self):
        super().__init__()
        self.now, select = 0.0, self._selector.select

        def advance_time(timeout):
            self.now += timeout
            assert self.now < 10_000, "the wait never ends"
            return select(0)

        self._selector.select = advance_time

    def time(self):
        return self.now


class AskWorld(World):
    def __init__(self, respond):
        self.respond = respond

    @command(timeout=60)
    def ask(self):
        return self.respond()


@pytest.fixture(autouse=True)
def loop(monkeypatch):
    loop = FakeClockLoop()
    monkeypatch.setattr(event_loop.THREAD_STATE, "loop", loop, raising=False)
    yield loop
    loop.close()


@pytest.fixture(params=["sync", "async"])
def run_episode(request, loop):
    def run_episode_async(connection, **options):
        return loop.run_until_complete(connection.run_episode_async(**options))

    return Connection.run_episode if request.param == "sync" else run_episode_async


def create_connection(world, rules=f"{ASK_RULE}\n{HALT_RULE}", **options):
    agent = Agent()
    agent.add_rules(rules)
    return Connection(agent, world if isinstance(world, World) else AskWorld(world), **options)


def get_response(agent):
    return agent.output_link["ask"].to_dict()


async def answer_later():
    await asyncio.sleep(7)
    return {"at": (1, 2)}


async def refuse_later():
    await asyncio.sleep(3)
    raise Refused("busy")


def complete_future_later(create_future):
    future = create_future()
    event_loop.get_event_loop().call_later(2.01, future.set_result, 5)
    return future


def cancel_future_later():
    future = Future()
    event_loop.get_event_loop().call_later(1, future.cancel)
    return future


@pytest.mark.parametrize("setting", ["", "soar wait-snc on"])
@pytest.mark.parametrize(
    ("respond", "seconds", "response"),
    [
        (answer_later, 7, {"status": "complete", "result": {"at": {0: 1, 1: 2}}}),
        (lambda: asyncio.sleep(1), 1, {"status": "complete"}),
        (refuse_later, 3, {"status": "error", "reason": "busy"}),
        (lambda: asyncio.sleep(61), 60, {"status": "error", "reason": "timeout"}),
        (Future, 60, {"status": "error", "reason": "timeout"}),
        (cancel_future_later, 1, {"status": "error", "reason": "cancelled"}),
        (lambda: complete_future_later(Future), 2.01, {"status": "complete", "result": 5}),
        (
            lambda: complete_future_later(event_loop.get_event_loop().create_future),
            2.01,
            {"status": "complete", "result": 5},
        ),
    ],
)
def test_idle_agent_sleeps_until_the_response_and_replays_it(
    run_episode, loop, tmp_path, setting, respond, seconds, response
):
    connection = create_connection(respond, f"{setting}\n{ASK_RULE}\n{HALT_RULE}")
    with Recorder(connection) as recorder:
        episode = run_episode(connection)
    assert (episode.ending, get_response(connection.agent)) == ("halted", response)
    assert episode.decisions == 2
    recorder.recording.save(tmp_path / "run.json")
    result = replay(Recording.load(tmp_path / "run.json"))
    assert (result.departure, get_response(result.agent)) == (None, response)
    assert loop.now == pytest.approx(seconds)


def test_agent_decides_while_a_command_is_pending(run_episode):
    future, statuses = Future(), []
    connection = create_connection(lambda: future, f"{ASK_RULE}\n{HALT_RULE}\n{COUNT_RULES}")

    def record_status(event):
        statuses.append(get_response(connection.agent).get("status"))
        if event.decision == 5:
            future.set_result(1)

    connection.agent.listen(record_status)
    with Recorder(connection) as recorder:
        assert run_episode(connection).decisions == 5
    assert statuses == [None, *["pending"] * 4]
    assert replay(recorder.recording).departure is None


def test_many_results_do_not_deepen_the_goal_stack(run_episode):
    class ManyWorld(World):
        @command
        async def ask(self, delay):
            await asyncio.sleep(delay / 100)
            self.reward(1)
            if delay == 150:
                self.terminate()

    actions = " ".join(f"(<out> ^ask.delay {delay})" for delay in range(1, 151))
    rule = f"sp {{ask (state <s> ^superstate nil ^io.output-link <out>) --> {actions}}}"
    connection = create_connection(ManyWorld(), rule)
    with Recorder(connection) as recorder:
        episode = run_episode(connection)
    assert (episode.ending, episode.reward) == ("terminated", 150)
    assert len(connection.agent.states) == 2
    assert replay(recorder.recording).departure is None


@pytest.mark.parametrize("is_turn_based", [False, True])
def test_several_agents_sleep_until_the_first_result_of_any(loop, is_turn_based):
    halt_times = []

    class SharedWorld(MultiAgentWorld):
        agent_names, max_turn_decisions = ["slow", "fast"], 5

        @command(timeout=9)
        async def ask(self, agent):
            await asyncio.sleep(20 if agent == "slow" else 2)

    world, agents = SharedWorld(), {}
    world.is_turn_based = is_turn_based
    for name in world.agent_names:
        agents[name] = Agent(
            functions={"note": lambda name=name: halt_times.append((name, loop.now))}
        )
        agents[name].add_rules(f"{ASK_RULE}\n{HALT_RULE.replace('(halt)', '(note) (halt)')}")
    episodes = MultiAgentConnection(agents, world).run_episode()
    assert halt_times == [("fast", 2), ("slow", 9)]
    assert get_response(agents["slow"]) == {"status": "error", "reason": "timeout"}
    assert all(episode.decisions < 50 for episode in episodes.values())


def test_exception_of_a_coroutine_propagates(run_episode):
    async def raise_error():
        await asyncio.sleep(1)
        raise OSError("offline")

    connection = create_connection(raise_error)
    with pytest.raises(OSError, match="offline"):
        run_episode(connection)
    assert get_response(connection.agent) == {"status": "error"}


def test_end_of_the_episode_cancels_a_coroutine(run_episode):
    events = []

    async def wait_forever():
        try:
            await asyncio.Event().wait()
        finally:
            events.append("cancelled")

    connection = create_connection(wait_forever, f"{ASK_RULE}\n{COUNT_RULES}")
    with Recorder(connection) as recorder:
        episode = run_episode(connection, max_decisions=4)
    assert (episode.ending, episode.decisions, events) == ("truncated", 4, ["cancelled"])
    assert replay(recorder.recording).departure is None


@pytest.mark.parametrize(
    "end_episode", [Connection.close, Connection.start, lambda connection: connection.agent.reset()]
)
def test_close_start_and_reset_cancel_a_future(end_episode):
    future = Future()
    connection = create_connection(lambda: future)
    connection.run(2)
    with pytest.raises(WorldError, match=r"\^ask is pending"):
        connection.fork()
    end_episode(connection)
    assert future.cancelled()


def test_stop_ends_a_wait_and_the_run_resumes(run_episode, loop):
    connection = create_connection(answer_later)
    loop.call_later(1, connection.agent.stop)
    episode = run_episode(connection)
    assert (episode.ending, get_response(connection.agent)) == (None, {"status": "pending"})
    connection.finish()
    assert get_response(connection.agent)["status"] == "complete"


def test_ctrl_c_ends_a_wait(loop):
    connection = create_connection(Future)
    loop.call_later(1, signal.raise_signal, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        connection.run_episode()
    assert get_response(connection.agent) == {"status": "pending"}


def test_cancelling_an_async_episode_cancels_its_commands(loop):
    future = Future()
    connection = create_connection(lambda: future)

    async def cancel_episode():
        task = asyncio.create_task(connection.run_episode_async())
        await asyncio.sleep(1)
        with pytest.raises(BusyError):
            connection.agent.reset()
        task.cancel()
        await asyncio.wait([task])

    loop.run_until_complete(cancel_episode())
    assert future.cancelled()


def test_blocking_run_inside_an_event_loop_names_the_remedy(loop):
    async def run_blocking_episode():
        create_connection(Future).run_episode()

    with pytest.raises(WorldError, match="run_episode_async"):
        loop.run_until_complete(run_blocking_episode())


def test_decision_rate_has_no_drift_no_catching_up_and_no_stuck_agent(run_episode, loop):
    tick_times = []

    class ClockWorld(World):
        def tick(self):
            tick_times.append(loop.now)
            loop.now += 1 if len(tick_times) == 3 else 0.01

    connection = create_connection(ClockWorld(), "", decision_rate=4)
    with Recorder(connection) as recorder:
        assert run_episode(connection, max_decisions=200).ending == "truncated"
    assert tick_times == pytest.approx([0, 0.25, 0.5, *(1.5 + index / 4 for index in range(197))])
    assert replay(recorder.recording).departure is None


@pytest.mark.parametrize("value", [0, -1, float("nan"), "1"])
def test_invalid_rate_and_timeout_are_rejected(value):
    with pytest.raises(ValueError, match="decision_rate must be a positive"):
        create_connection(World(), decision_rate=value)
    with pytest.raises(ValueError, match="timeout must be a positive"):
        command(timeout=value)
