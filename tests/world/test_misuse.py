"""Tests of reentrant calls from worlds and other threads, and of very large data."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from cogarch import Agent, BusyError, StaleError
from cogarch.world import Connection, World, WorldError, command
from cogarch.world.recording import Recorder
from cogarch.world.replay import replay

RULES = """
sp {propose (state <s> ^io.input-link.time) --> (<s> ^operator <o> +)}
sp {apply (state <s> ^operator ^io.output-link <out>) --> (<out> ^go <go>) (<go> ^far 1)}
"""
WORLD_METHODS = ["reset", "perceive", "go", "tick"]
REENTRANT_CALLS = {
    "run": lambda connection: connection.run(1),
    "start": lambda connection: connection.start(),
    "finish": lambda connection: connection.finish(1),
    "settle": lambda connection: connection.settle(),
    "close": lambda connection: connection.close(),
    "fork": lambda connection: connection.fork(),
    "join": lambda connection: Connection(connection.agent, World()),
    "record": lambda connection: Recorder(connection),
    "run the agent": lambda connection: connection.agent.run(1),
    "reset the agent": lambda connection: connection.agent.reset(),
}


class HookedWorld(World):
    """A world whose methods each run a one-time callback from `hooks`, keyed by method name."""

    def __init__(self):
        self.hooks, self.result = {}, None

    def run_hook(self, method_name):
        """Remove and call the hook for `method_name`, if there is one."""
        self.hooks.pop(method_name, tuple)()

    def reset(self, seed):
        self.time = 0
        self.run_hook("reset")

    def perceive(self):
        self.run_hook("perceive")
        return {"time": self.time, "thing": {"size": 1}}

    @command
    def go(self, far: int):
        self.time += 1
        self.run_hook("go")
        if self.time == 3:
            self.terminate()
        return self.result

    def tick(self):
        self.run_hook("tick")


def make_connection(rules=RULES, **options):
    """Connect a HookedWorld to an agent with `rules`, constructed with `options`."""
    agent = Agent(**options)
    agent.add_rules(rules)
    return Connection(agent, HookedWorld())


@pytest.mark.parametrize("method_name", WORLD_METHODS)
@pytest.mark.parametrize("threaded", [False, True])
def test_reentrant_call_raises_busy_error_and_connection_remains_usable(method_name, threaded):
    connection = make_connection()
    with ThreadPoolExecutor(1) as pool:
        for reentrant_call in REENTRANT_CALLS.values():
            connection.world.hooks[method_name] = lambda reentrant_call=reentrant_call: (
                pool.submit(reentrant_call, connection).result()
                if threaded
                else reentrant_call(connection)
            )
            with pytest.raises(BusyError, match="thread" if threaded else "inside its own run"):
                connection.run_episode()
            assert connection.run_episode().steps == 3


@pytest.mark.parametrize("method_name", WORLD_METHODS)
def test_second_sigint_interrupts_world_method(method_name):
    def send_two_signals():
        for signal_number in 1, 2:
            signal.raise_signal(signal.SIGINT)
            deferred_signals.append(signal_number)

    connection, deferred_signals = make_connection(), []
    connection.world.hooks[method_name] = send_two_signals
    with pytest.raises(KeyboardInterrupt):
        connection.run_episode()
    assert deferred_signals == [1]
    assert connection.run_episode().steps == 3


def test_perceived_object_is_stale_in_next_episode():
    connection = make_connection()
    connection.run_episode()
    perceived_object = connection.agent.input_link["thing"]
    connection.run_episode()
    with pytest.raises(StaleError):
        perceived_object["size"]


def test_private_world_attributes_do_not_affect_episode():
    connection = make_connection()
    vars(connection.world).update(_reward=5, _ending="happy", _outcome="won")
    episode = connection.run_episode()
    assert (episode.steps, episode.reward, connection.world._ending) == (3, 0, "happy")


def test_error_message_for_deeply_nested_argument_is_short():
    connection = make_connection(
        RULES.replace("^far 1", "^far <c>").replace("^operator ^", "^chain <c> ^")
    )
    chain = {}
    for _ in range(5000):
        chain = {"next": chain}
    connection.agent.state.add("chain", chain)
    with (
        Recorder(connection),
        pytest.raises(WorldError, match="must be an integer") as exception_info,
    ):
        connection.run_episode()
    assert len(str(exception_info.value)) < 300


def test_cyclic_result_is_rejected_and_recording_continues():
    connection = make_connection()
    connection.world.result = cyclic_result = {}
    cyclic_result["self"] = cyclic_result
    with Recorder(connection) as recorder:
        with pytest.raises(WorldError, match="contains a reference cycle"):
            connection.run_episode()
        connection.world.result = None
        connection.finish()
    assert replay(recorder.recording).departure is None


def test_function_replaced_during_recording_is_recorded_and_retained():
    rules = RULES.replace("^far 1", "^far (guess)")
    connection = make_connection(rules, functions={"guess": lambda: 1})
    with Recorder(connection) as recorder:
        connection.run_episode()
        connection.agent.register("guess", lambda: 2)
        connection.run_episode()
    assert recorder.recording.calls == {"(guess)": [1, 1, 1, 2, 2, 2]}
    assert replay(recorder.recording).departure is None
    connection.run_episode()
    assert {go_command["far"] for go_command in connection.agent.output_link.all("go")} == {2}
