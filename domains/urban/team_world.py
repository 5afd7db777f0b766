"""The urban world with several searchers, which move simultaneously and can send messages."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

from cogarch.domains.urban.drawing import AGENT_COLOR, VISITED_COLOR, MapRenderer, make_shape_key
from cogarch.domains.urban.maps import AreaId, MapError
from cogarch.domains.urban.scenarios import Problem, Scenario
from cogarch.domains.urban.world import Mission, UrbanWorld
from cogarch.world import Ending, MultiAgentWorld, command, shapes

SEARCHER_COLORS = AGENT_COLOR, "#0072b2", "#7b3294", "#000000"


class UrbanTeamWorld(MultiAgentWorld):
    """`searcher_count` agents search for the flag of `problem`, from the start of `scenario`.

    Each has the perception and the commands of `UrbanWorld`, and also ^message and ^say. With the
    `mission` find-flag, the episode of all ends when one of them enters the flag's area.
    """

    perceives = {
        **UrbanWorld.perceives,
        "name": "searcher-1",
        "message": {"from": "searcher-2", "content": {"area": 0, "exit": 1}},
    }

    def __init__(
        self,
        scenario: Scenario,
        problem: Problem,
        searcher_count: int = 2,
        mission: Mission = Mission.FIND_FLAG,
    ) -> None:
        if type(searcher_count) is not int or searcher_count < 1:
            raise MapError(f"searchers must be a positive integer, not {searcher_count!r}.")
        self.agent_names = [f"searcher-{index + 1}" for index in range(searcher_count)]
        self.searchers = {name: UrbanWorld(scenario, problem, mission) for name in self.agent_names}
        self._renderer = MapRenderer(scenario.map)

    def reset(self, seed: int) -> None:
        for searcher in self.searchers.values():
            searcher.reset(seed)
            searcher.pending_reward = searcher.episode_ending = None
        self.step_count = 0
        self._sent_messages: list[dict[str, Any]] = []
        self._delivered_messages: list[dict[str, Any]] = []

    def perceive_agent(self, agent: str) -> Mapping[str, Any]:
        messages = [message for message in self._delivered_messages if message["from"] != agent]
        return {**self.searchers[agent].perceive(), "name": agent, "message": messages}

    @command
    def move(self, agent: str, to: AreaId) -> None:
        """Move `agent` to the adjacent area `to`."""
        self.searchers[agent].move(to)

    @command
    def say(self, agent: str, content: Any) -> None:
        """Send `content` from `agent` to the others, who perceive it in the next step only."""
        self._sent_messages.append({"from": agent, "content": content})

    @command
    def linger(self, agent: str) -> None:
        """Pass the turn of `agent`. The single-agent rules issue this when a trip begins."""

    @command
    def finish(self, agent: str) -> None:
        """End the episode of `agent`."""
        self.searchers[agent].finish()

    def tick(self) -> None:
        """Deliver the messages, and forward each searcher's reward and ending."""
        self.step_count += 1
        self._delivered_messages, self._sent_messages = self._sent_messages, []
        if any(searcher.has_arrived for searcher in self.searchers.values()):
            self.terminate("flag")
        for name, searcher in self.searchers.items():
            if searcher.pending_reward is not None:
                self.reward_agent(name, searcher.pending_reward)
                searcher.pending_reward = None
            if searcher.episode_ending is Ending.TERMINATED:
                self.terminate_agent(name, searcher.episode_outcome)
            elif searcher.episode_ending:
                self.truncate_agent(name, searcher.episode_outcome)

    def scenery(self) -> Iterable[shapes.Shape]:
        return self.searchers[self.agent_names[0]].scenery()

    def draw(self) -> Iterable[shapes.Shape]:
        colors = cycle(SEARCHER_COLORS)
        for index, (name, searcher) in enumerate(self.searchers.items()):
            key = make_shape_key(searcher.area)
            yield shapes.restyle(key, fill=VISITED_COLOR, stays=True, legend="visited")
            # Each marker is smaller than the previous one, so that all are visible in one area.
            radius = self._renderer.marker_size * 2 * 0.7**index
            yield shapes.circle(searcher.position, radius, fill=next(colors), legend=name)
        yield shapes.gauge("steps", self.step_count)
