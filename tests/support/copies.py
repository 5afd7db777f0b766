"""Random agents and command sequences for comparing a copy of an agent with its original."""

import json
import zlib
from random import Random

from kernel.random_agents import LEARNING_RULES, RandomAgent
from learning.random_programs import Program, generate_task_rule

from cogarch import Agent, CommandError
from cogarch.kernel.base import events
from cogarch.saving.file_format import serialize_snapshot
from cogarch.saving.snapshot import take_snapshot

EVENT_TYPES = [
    value
    for value in vars(events).values()
    if isinstance(value, type) and value.__module__ == events.__name__
]
# Each is added with probability 0.5.
OPTIONAL_SETTINGS = [
    "chunk never",
    "chunk bottom-only on",
    "decide indifferent-selection --epsilon 0.4",
    "rl --set learning-policy q-learning",
    "rl --set hrl-discount on",
    "soar max-elaborations 4",
    "wm activation --set forgetting on\nwm activation --set decay-thresh 0.7\n"
    "wm activation --set activation on",
]
OPTIONAL_RULES = [
    # Results that link to a substate, and rules that use it after its removal.
    """sp {link*persistent (state <s> ^level 2 ^top <t> ^operator <o>) (<t> -^kept)
       --> (<t> ^kept <s>)}""",
    """sp {link*elaborated (state <s> ^level 3 ^superstate <u>) (<u> -^q 1)
       --> (<u> ^linked <s>)}""",
    """sp {link*read (state <s> ^level 1 ^kept <k>) (<k> ^level <n>) --> (<s> ^kept-level <n>)}""",
    """sp {link*write (state <s> ^level 1 ^kept <k> ^p <x>) --> (<k> ^outside <x>)}""",
    """sp {link*remove :o-support (state <s> ^level 1 ^kept <k> ^io.input-link.tick 4)
       --> (<s> ^kept <k> -)}""",
    # A template whose two variables may match one object.
    """sp {pair :template (state <s> ^operator <o> + ^box <a> ^box <b>) (<a> ^size <n>)
       --> (<s> ^operator <o> = 0.5)}""",
    """sp {copy (state <s> ^level 2 ^superstate <u> ^operator <o>) (<u> ^box <b>)
       --> (<s> ^duplicate (deep-copy <b>))}""",
    """sp {share (state <s> ^level 2 ^note <n> ^superstate <u>) (<u> ^box <b>)
       --> (<b> ^note <n>) (<n> ^box <b>)}""",
    """sp {command (state <s> ^level 2 ^operator.name <n> ^top.io.output-link <out>)
       --> (<out> ^act <a>) (<a> ^name <n> ^id (make-constant-symbol id))}""",
    """chunk unflagged
    sp {suppress (state <s> ^level 2 ^impasse tie) --> (dont-learn <s>)}""",
    """smem --enable
    smem --add {(<a> ^size 0 ^next <b>) (<b> ^size 1 ^next <a>) (<c> ^size 1 ^color red)}
    sp {smem*query (state <s> ^level <n> ^smem.command <c>) --> (<c> ^query.size (mod <n> 2))}
    sp {smem*store (state <s> ^level 2 ^box <b> ^smem.command <c>) --> (<c> ^store <b>)}
    sp {smem*return (state <s> ^level 2 ^smem.result.retrieved.size <n> ^superstate <u>)
       --> (<u> ^recalled <n>)}""",
    """epmem --set learning on
    epmem --set trigger dc
    sp {epmem*query (state <s> ^level 2 ^epmem.command <c> -^p) --> (<c> ^query.level 1)}
    sp {epmem*next (state <s> ^level 2 ^epmem.command <c> ^p) --> (<c> ^previous <new>)}
    sp {epmem*return (state <s> ^level 2 ^epmem.result.memory-id <n> ^superstate <u>)
       --> (<u> ^episode <n>)}""",
]


def build_random_agent(seed):
    """Return an agent with a random program that uses substates, chunking, RL and templates."""
    random = Random(seed)
    if seed % 4 == 3:
        rules = f"chunk always\n{Program(seed)}\n{generate_task_rule(seed, 6)}"
    else:
        rules = "\n".join([str(RandomAgent(seed)), LEARNING_RULES])
    options = [text for text in OPTIONAL_RULES + OPTIONAL_SETTINGS if random.random() < 0.5]
    agent = Agent(seed=seed, output=lambda text: None)
    agent.add_rules("\n".join([rules, "soar max-goal-depth 8", *options]))
    return agent


def generate_commands(random, agent):
    """Return commands that edit `agent` and stop it after any phase or elaboration cycle.

    Each is a command line, or the keyword arguments of `Agent.run`.
    """
    is_halted = agent.runtime.get_stop_reason() != "limit"
    commands = ["init-soar"] if is_halted and random.random() < 0.8 else []
    for _ in range(random.randint(1, 4)):
        state = random.choice(agent.states)
        commands += random.choices(
            [
                {"elaborations": random.randint(1, 9)},
                {"phases": random.randint(1, 9)},
                {"decisions": random.randint(1, 3)},
                f"wm add I2 ^tick {random.randint(1, 8)}",
                f"wm remove {random.choice(agent.elements()).timetag}",
                f"excise {random.choice(agent.rules[-8:])}",
                f"decide select O{random.randint(1, 12)}",
                f"preferences {state} operator --names",
                f"print --depth 3 {state}",
                "matches",
                "init-soar",
            ],
            weights=[8, 6, 6, 4, 1, 1, 0.5, 1, 1, 1, 0.3],
        )
    return commands


def observe_commands(agent, commands):
    """Execute `commands` on `agent`, and return their output, its events and its final state."""
    outputs = []
    with agent.trace(*EVENT_TYPES) as trace:
        for command in commands:
            try:
                is_line = isinstance(command, str)
                outputs.append(agent.command(command) if is_line else agent.run(**command))
            except CommandError as error:
                outputs.append(str(error))
            agent.runtime.kernel.check_invariants()
    return {
        "outputs": outputs,
        "trace": trace,
        "elements": agent.elements(),
        "statistics": agent.statistics,
        "values": agent.values(),
        "chunks": {name: (agent.rule(name), agent.origin(name)) for name in agent.chunks},
        "firing counts": agent.firing_counts(),
    }


def serialize_agent(agent):
    """Return the JSON object that saving `agent` writes."""
    data = serialize_snapshot(take_snapshot(agent.runtime))
    return json.loads(zlib.decompress(data.partition(b"\n")[2]))
