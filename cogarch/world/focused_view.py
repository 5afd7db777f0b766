"""A multi-agent world as the single-agent world of one agent, as the REPL needs it."""

from collections.abc import Mapping
from typing import Any

from cogarch.agent import Agent
from cogarch.world.base import World
from cogarch.world.multi_agent import AgentView, MultiAgentWorld, create_view_class
from cogarch.world.multi_agent_connection import MultiAgentConnection


class FocusedView(AgentView):
    """The view of the agent `name`, which runs `other_agents` between that agent's turns."""

    def __init__(
        self, world: MultiAgentWorld, name: str, other_agents: Mapping[str, Agent]
    ) -> None:
        super().__init__(world, name)
        self._connection = MultiAgentConnection(other_agents, world, external_name=name)

    def reset(self, seed: int) -> None:
        self._connection.start(seed=seed)

    def perceive(self) -> Mapping[Any, Any]:
        """Run the others until the agent's turn or ending. After its ending, run them to theirs."""
        status = self._world.agent_statuses[self._name]
        while not status.episode_ending and self._connection.run_step():
            pass
        self._require_uninterrupted()
        perception = super().perceive()
        if self.episode_ending:
            self._connection.finish()
            self._require_uninterrupted()
        return perception

    def _require_uninterrupted(self) -> None:
        """Pass an interrupt of another agent on to the run of the focused agent."""
        if self._connection.is_interrupted:
            raise KeyboardInterrupt

    def _call_command(self, method_name: str, arguments: dict[str, Any]) -> Any:
        if self._connection.is_external_turn:
            self._connection.execute_turns()
        return super()._call_command(method_name, arguments)


def focus_world(world: MultiAgentWorld, name: str, other_agents: Mapping[str, Agent]) -> World:
    """Return `world` as a single-agent world for the agent `name`, with `other_agents` in it."""
    world.get_agent_status(name)
    return create_view_class(FocusedView, world)(world, name, other_agents)
