"""A user's program. `mypy --strict` passes it only if it sees the installed package's types."""

from typing import assert_type

from cogarch import Agent, Object, Stop
from cogarch.domains.urban import UrbanWorld, make_world
from cogarch.world import Connection, World, command


class Lamp(World):
    def reset(self, seed: int) -> None:
        self.brightness = 0

    def perceive(self) -> dict[str, int]:
        return {"brightness": self.brightness}

    @command
    def brighten(self, by: int) -> None:
        self.brightness += by


agent = Agent("counter", seed=1)
assert_type(agent.run(3).reason, Stop)
assert_type(agent.state, Object)
assert_type(make_world(), UrbanWorld)
assert_type(Connection(agent, Lamp()).run_episode().decisions, int)
# A mistake must be seen, or these comments are themselves errors.
agent.run("three")  # type: ignore[arg-type]
Lamp().brighten("much")  # type: ignore[arg-type]
