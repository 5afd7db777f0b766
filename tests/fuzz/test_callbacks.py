"""No call crashes or corrupts an agent, from any callback and between any two phases."""

import traceback
import warnings
from typing import get_args

import pytest
from fuzz.random_calls import COMMAND_TEMPLATES, RandomCaller
from kernel.random_agents import LEARNING_RULES, RandomAgent
from kernel.record_counts import count_records_after_teardown

from cogarch import Agent, Object, events
from cogarch.commands.context import HANDLERS
from cogarch.commands.resolution import resolve_command
from cogarch.errors import CogarchError, CogarchWarning
from cogarch.world import Connection, World, command

MAX_CALLS_PER_STEP = 16
STEP_COUNT = 30
SETUP = """
soar max-goal-depth 8
soar max-elaborations 12
soar max-elements 1000
sp {call (state <s> ^operator <o> +) --> (<o> ^called (call <s> <o>))}
"""
# Each seed loads a random subset.
OPTIONAL_RULES = [
    LEARNING_RULES,
    "wma --set forgetting on; wma --set decay-thresh 0.1; wma --set decay-rate 0.9"
    "; wma --set activation on",
    "sp {link (state <s> ^level > 1 ^top <t> ^operator <o>) --> (<t> ^sub <s>)}",
    "sp {link*elaborate (state <s> ^level 3 ^superstate <u>) --> (<u> ^sub <s>)}",
    "sp {link*operator (state <s> ^level > 1 ^top <t> ^operator <o>) --> (<t> ^seen <o>)}",
    "sp {link*attribute (state <s> ^level 2 ^top <t> ^operator <o>) --> (<t> ^<s> <o>)}",
    "sp {link*prefer (state <s> ^sub <x>) (<x> ^operator <o> +) --> (<x> ^operator <o> >)}",
    "sp {link*copy (state <s> ^operator <o> ^box <x>) --> (<s> ^seen (deep-copy <x>))}",
    "sp {link*learn (state <s> ^sub <x>) --> (force-learn <x>)}",
    "sp {result (state <s> ^level 2 ^top <t> ^operator <o>) --> (<t> ^seen (call <s> <t>))}",
    "sp {command (state <s> ^operator <o>) --> (write (cmd (choose-command)))}",
    "sp {indifferent (state <s> ^operator <o> +) --> (<s> ^operator <o> =)}",
    "sp {product (state <s> ^level 3 ^<a> <b> ^<c> <d> ^<e> <f> ^<g> <h> ^absent <i>) -->}",
    """
    sp {propose*sense (state <s> ^level <n> -^sensed) --> (<s> ^operator <o> + >) (<o> ^name sense)}
    sp {apply*sense (state <s> ^operator.name sense ^top.io.input-link.tick <tick>)
        --> (<s> ^sensed <new>) (<new> ^tick <tick>)}
    """,
    "sp {write (state <s> ^operator.name <name>) --> (write <name> (crlf))}",
    "sp {act (state <s> ^top.io.output-link <out> ^operator <o>) --> (<out> ^act <new>)}",
    """
    smem --set learning on
    sp {store (state <s> ^smem.command <c> ^operator <o> ^level 1) --> (<c> ^store <o>)}
    sp {query (state <s> ^smem.command <c> ^level > 1) --> (<c> ^query.name <any>)}
    sp {retrieved (state <s> ^smem.result.retrieved <x> ^top <t>) --> (<t> ^box <x>)}
    """,
    """
    epmem --set learning on
    sp {recall (state <s> ^epmem.command <c> -^q 1) --> (<c> ^query.level 1)}
    sp {recalled (state <s> ^level 2 ^epmem.result.retrieved <x> ^top <t>) --> (<t> ^seen <x>)}
    """,
]


class CallingWorld(World):
    """Calls `callback` from each of its methods."""

    def __init__(self, callback):
        self.callback = callback
        self.tick_count = 0

    def reset(self, seed):
        self.callback()

    def perceive(self):
        self.callback()
        return {"tick": self.tick_count // 2 % 7, "box": {"size": [0, self.tick_count % 2]}}

    def tick(self):
        self.callback()
        self.tick_count += 1
        self.reward(1)
        if self.tick_count % 11 == 0:
            self.terminate()

    @command
    def act(self):
        self.callback()
        return {"size": 1}


class Scenario:
    """A random agent whose callbacks make random calls."""

    def __init__(self, seed, directory):
        self.failures = []
        self.remaining_call_count = self.call_depth = 0
        functions = {"call": self.handle_function, "choose-command": self.choose_command}
        self.agent = agent = Agent(seed=seed, functions=functions, output=self.handle_output)
        program = RandomAgent(seed)
        self.random = random = program.random
        optional_rules = [text for text in OPTIONAL_RULES if random.random() < 0.6]
        agent.add_rules("\n".join([str(program), SETUP, *optional_rules]))
        self.caller = RandomCaller(agent, seed, directory)
        self.connection = Connection(agent, CallingWorld(self.make_calls), seed=seed)
        self.connection.on_step.append(self.make_calls)
        self.connection.on_end.append(self.make_calls)
        agent.on_input(self.make_calls)
        agent.on_output(self.make_calls)
        # Frequent events would otherwise use all calls of each step.
        self.probabilities = {
            event_type: random.choice([0, 0, 0.03, 1]) for event_type in get_args(events.Event)
        }
        agent.listen(self.handle_event, *filter(self.probabilities.get, self.probabilities))

    def choose_command(self):
        return self.caller.choose_command()

    def handle_output(self, text):
        self.make_calls()

    def handle_function(self, *objects):
        self.caller.collect_handles(objects)
        self.make_calls()
        return self.random.choice([1, *objects])

    def handle_event(self, event):
        if self.random.random() < self.probabilities[type(event)]:
            self.caller.collect_handles(event)
            self.make_calls()

    def check_views(self):
        """Check that the views of working memory agree with each other."""
        agent = self.agent
        elements = agent.elements()
        assert len(elements) == agent.statistics.elements
        assert all(state.all("superstate") for state in agent.states)
        element = self.random.choice(elements)
        assert element in Object(agent.runtime, element.identifier).elements()

    def run_checked(self, function, error_types=()):
        """Call `function`, and record any exception but a CogarchError or one of `error_types`.

        It is recorded here because the kernel propagates only the first exception of a run.
        """
        try:
            self.caller.results.append(function())
        except (CogarchError, *error_types):
            pass
        except Exception:
            self.failures.append(traceback.format_exc())

    def make_calls(self):
        if self.remaining_call_count and self.call_depth < 3:
            self.remaining_call_count -= 1
            self.call_depth += 1
            self.run_checked(self.make_call)
            self.call_depth -= 1
            if self.agent.runtime.is_running and self.random.random() < 0.02:
                raise CogarchError("A callback failed.")

    def make_call(self):
        self.check_views()
        self.run_checked(*self.caller.choose_call())

    def run_step(self):
        """Advance the agent in one of the ways that invoke callbacks."""
        agent, connection, sample = self.agent, self.connection, self.random.random()
        if sample < 0.03 or agent.runtime.kernel.is_halted():
            agent.reset()
        elif sample < 0.06 or connection.world.episode_ending:
            connection.start(keep_memory=self.random.random() < 0.7)
        elif sample < 0.12:
            agent.add_rules("\n".join(self.caller.choose_command() for _ in range(3)))
        elif sample < 0.2:
            with agent.printing_trace():
                agent.run(1)
        else:
            unit = self.random.choice(["decisions", "decisions", "phases", "elaborations"])
            connection.run(**{unit: self.random.randint(1, 3)})


@pytest.fixture(autouse=True)
def ignore_agent_warnings():
    with warnings.catch_warnings(action="ignore", category=CogarchWarning):
        yield


def test_calls_from_callbacks_leave_the_agent_consistent(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario = Scenario(seed, tmp_path)
    agent = scenario.agent
    for _ in range(STEP_COUNT):
        scenario.remaining_call_count = scenario.random.randint(1, MAX_CALLS_PER_STEP)
        scenario.make_calls()
        scenario.run_checked(scenario.run_step)
        assert not scenario.failures, scenario.failures[0]
        agent.runtime.kernel.check_invariants()
    scenario.remaining_call_count = 0
    scenario.connection.close()
    assert count_retained_records(agent) == count_retained_records(Agent())
    agent.add_rules("sp {usable (state <s> ^superstate nil) --> (<s> ^usable yes)}")
    agent.run(phases=2)
    assert agent.state["usable"] == "yes"


def count_retained_records(agent):
    """Return the record counts of `agent` without rules, memories or working memory."""
    agent.command("soar max-matches 100000; soar max-elements 100000; soar max-elaborations 100")
    agent.command("smem --clear; epmem --init; chunk singleton --clear")
    return count_records_after_teardown(agent)


def test_every_command_group_is_generated():
    context = Agent().interpreter.context
    generated_groups = {
        resolve_command(context, words)[0].split()[0]
        for template in COMMAND_TEMPLATES
        if (words := template.split())[0] not in ("show", "{rule_text}")
    }
    assert {name.split()[0] for name in HANDLERS} <= generated_groups
