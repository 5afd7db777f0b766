"""A world runs the episode of one connection at a time."""

import pytest

from cogarch import Agent
from cogarch.world import Connection, World, WorldError, infer_world_schema


class Clock(World):
    def reset(self, seed):
        self.time = 0

    def tick(self):
        self.time += 1

    def perceive(self):
        return {"time": self.time}


@pytest.mark.parametrize(
    "use", [Connection.start, Connection.run_episode, lambda connection: connection.agent.run(1)]
)
def test_second_connection_is_rejected_until_the_first_closes(use):
    world = Clock()
    first, second = Connection(Agent(), world), Connection(Agent(), world)
    first.run(3)
    with pytest.raises(WorldError, match="another connection"):
        use(second)
    first.run(1)
    assert first.agent.input_link["time"] == world.time == 3
    first.close()
    assert second.run_episode(max_decisions=2).decisions == 2


def test_finished_connection_cannot_disturb_the_next():
    world = Clock()
    first, second = Connection(Agent(), world), Connection(Agent(), world)
    first.run_episode(max_decisions=2)
    second.run(2)
    with pytest.raises(WorldError, match="another connection"):
        first.agent.run(3)
    assert world.time == 1


def test_fork_owns_its_world():
    connection = Connection(Agent(), Clock())
    connection.run(1)
    connection_copy = connection.fork()
    with pytest.raises(WorldError, match="another connection"):
        infer_world_schema(connection_copy.world)


def test_unreachable_connection_frees_its_world():
    world = Clock()
    Connection(Agent(), world).run(2)
    assert Connection(Agent(), world).start().number == 1
