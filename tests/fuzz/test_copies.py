"""A fork, a saved file, a pickle and a recorded agent are indistinguishable from the original."""

import json
import pickle
import zlib
from random import Random

import pytest
from support.copies import (
    build_random_agent,
    generate_commands,
    observe_commands,
    serialize_agent,
)

from cogarch import Agent, SavedAgentError
from cogarch.saving.file_format import FORMAT_VERSION, deserialize_agent
from cogarch.world import Connection, World, command
from cogarch.world.recording import Recorder
from cogarch.world.replay import replay

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")


def copy_agent(agent, random, path):
    """Return a copy of `agent`, made by a random method. A saved file is written to `path`."""
    match random.choice(["fork", "pickle", "file"]):
        case "fork":
            return agent.fork()
        case "pickle":
            return pickle.loads(pickle.dumps(agent))
        case _:
            agent.save(path)
            return Agent.load(path)


def test_copies_continue_as_the_original(seed, tmp_path):
    check_copies(seed, tmp_path)


def check_copies(seed, tmp_path):
    random = Random(seed)
    agent = build_random_agent(seed)
    copies = []
    for _ in range(10):
        commands = generate_commands(random, agent)
        expected = observe_commands(agent, commands)
        expected_document = serialize_agent(agent)
        for agent_copy in copies:
            assert observe_commands(agent_copy, commands) == expected
            assert serialize_agent(agent_copy) == expected_document
        # The source may be a copy itself.
        new_copy = copy_agent(random.choice([agent, *copies]), random, tmp_path / "agent")
        new_copy.runtime.kernel.check_invariants()
        assert serialize_agent(new_copy) == expected_document
        copies = [*random.sample(copies, min(1, len(copies))), new_copy]


def test_simultaneous_justifications_retract_in_the_same_order_in_a_copy(tmp_path):
    check_copies(520032240, tmp_path)


def test_pending_matches_of_the_same_elements_are_saved_in_rule_order(tmp_path):
    check_copies(9017, tmp_path)


def mutate_table(table, random):
    """Replace, duplicate or delete a random item within the non-empty JSON list `table`."""
    index = random.randrange(len(table))
    value = table[index]
    if isinstance(value, list) and value and random.random() < 0.9:
        mutate_table(value, random)
    elif isinstance(value, bool):
        table[index] = not value
    elif isinstance(value, int) and random.random() < 0.9:
        table[index] = random.choice([-1, 0, 1, 2, 3, value - 1, value + 1, random.randrange(60)])
    else:
        table[index : index + 1] = random.choice([[], [value, value], [None], [[]], [2**40]])


def test_damaged_file_is_rejected_or_runs(seed):
    random = Random(seed)
    original = build_random_agent(seed)
    original.run(random.randint(2, 6))
    original.run(elaborations=random.randint(1, 6))
    text = json.dumps(serialize_agent(original))
    for _ in range(10):
        document = json.loads(text)
        tables = [table for table in document["kernel"].values() if type(table) is list and table]
        # Favor the tables with the most references between rows.
        tables += [document["kernel"][name] for name in ("instantiations", "preferences")] * 4
        tables.append([row for row in document["kernel"]["rules"] if row[3]] or tables[0])
        mutate_table(random.choice(tables), random)
        data = zlib.compress(json.dumps(document).encode(), 0)
        agent = Agent(output=lambda text: None)
        try:
            deserialize_agent(agent.runtime, b"cogarch agent %d\n" % FORMAT_VERSION + data, "It")
        except SavedAgentError:
            continue
        agent.run(5)
        agent.runtime.kernel.check_invariants()
        agent.reset()


class TickWorld(World):
    """Reports a ^tick that advances at random, and ignores the command ^act."""

    def reset(self, seed):
        self.random = Random(seed)
        self.tick = 1

    def perceive(self):
        self.tick += self.random.random() < 0.3
        return {"tick": self.tick}

    @command
    def act(self, name, id):
        pass


def test_recording_replays_without_departure(seed):
    random = Random(seed)
    connection = Connection(build_random_agent(seed), TickWorld(), seed=seed)
    for _ in range(3):
        connection.run_episode(max_decisions=random.randint(1, 8))
        with Recorder(connection) as recorder:
            connection.run_episode(max_decisions=random.randint(1, 12))
        outcome = replay(recorder.recording)
        assert outcome.departure is None, str(outcome)
