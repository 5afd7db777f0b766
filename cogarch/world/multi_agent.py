"""The `MultiAgentWorld` base class, and each agent's view of such a world."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property, wraps
from inspect import signature
from typing import Any

from cogarch.common.suggestions import format_suggestion
from cogarch.world.base import Ending, World, WorldError, validate_world_class
lazy from cogarch.agent import Agent
lazy from cogarch.world.shapes import Shape


class MultiAgentWorld(World):
    """Base class of environments with several agents, which `MultiAgentConnection` runs.

    Define `agent_names`, `reset`, `perceive_agent` and `@command` methods whose first parameter is
    the name of the commanding agent. `tick` is called after the commands of each step.
    """

    agent_names: Sequence[str] = ()
    is_turn_based = False
    max_turn_decisions = 1000  # An agent that issues no command in this many decisions passes.
    max_idle_steps = 100  # This many consecutive steps without a command truncate the episode.
    last_movers: Sequence[str] = ()  # The movers of the previous step.

    @cached_property
    def agent_statuses(self) -> dict[str, World]:
        """The undelivered reward and the ending of each agent, each held by an empty World."""
        return {name: World() for name in self.agent_names}

    def perceive_agent(self, agent: str) -> Mapping[Any, Any]:
        """Return the perception of `agent`. Called before each of its turns, and at its ending."""
        return {}

    def select_agent_attributes(self, agent: str, tested_attributes: Container[object]) -> None:
        """Call `select_attributes` with `tested_attributes`, which the rules of `agent` test."""
        self.select_attributes(tested_attributes)

    def list_movers(self) -> Sequence[str]:
        """Return the agents that move in the next step, in the order of their commands' execution.

        The default is every active agent or, if `is_turn_based`, the next one in `agent_names`.
        """
        active_names = self.list_active_agents()
        if not self.is_turn_based:
            return active_names
        index = self.agent_names.index(self.last_movers[0]) + 1 if self.last_movers else 0
        later_names = [name for name in self.agent_names[index:] if name in active_names]
        return (later_names or active_names)[:1]

    def list_active_agents(self) -> list[str]:
        """Return the names of the agents that have not ended, halted or got stuck."""
        return [name for name, status in self.agent_statuses.items() if not status.episode_ending]

    def reward_agent(self, agent: str, amount: float) -> None:
        """Add `amount` to the reward that `agent` receives at its next turn or at its ending."""
        self.get_agent_status(agent).reward(amount)

    def terminate_agent(self, agent: str, outcome: str = "") -> None:
        """End the episode of `agent` after this step, because its task is over."""
        status = self.get_agent_status(agent)
        if status.episode_ending in (None, Ending.TRUNCATED):
            status.terminate(outcome)

    def truncate_agent(self, agent: str, outcome: str = "") -> None:
        """End the episode of `agent` after this step, because of a time limit."""
        self.get_agent_status(agent).truncate(outcome)

    def reward(self, amount: float) -> None:
        """Call `reward_agent` with `amount` for every agent."""
        for name in self.agent_names:
            self.reward_agent(name, amount)

    def terminate(self, outcome: str = "") -> None:
        """Call `terminate_agent` with `outcome` for every agent."""
        for name in self.agent_names:
            self.terminate_agent(name, outcome)

    def truncate(self, outcome: str = "") -> None:
        """Call `truncate_agent` with `outcome` for every agent."""
        for name in self.agent_names:
            self.truncate_agent(name, outcome)

    def perceive(self) -> Mapping[Any, Any]:
        raise WorldError(
            f"{type(self).__name__} has several agents. Run it with MultiAgentConnection."
        )

    def get_agent_status(self, agent: str) -> World:
        """Return the status of `agent`. Raise WorldError unless it is in `agent_names`."""
        if agent not in self.agent_statuses:
            raise WorldError(
                f"{type(self).__name__} has no agent {agent!r:.60}. It has"
                f" {', '.join(self.agent_names)}.{format_suggestion(str(agent), self.agent_names)}"
            )
        return self.agent_statuses[agent]


def validate_multi_agent_world(world: MultiAgentWorld) -> None:
    """Raise WorldError if `world` has invalid `agent_names`, or overrides `perceive`."""
    names, class_name = world.agent_names, type(world).__name__
    is_valid = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not (is_valid and names and len(set(names)) == len(names)):
        raise WorldError(
            f"{class_name}.agent_names must be a list of distinct strings, not {names!r:.80}."
        )
    if type(world).perceive is not MultiAgentWorld.perceive:
        raise WorldError(f"Rename {class_name}.perceive to perceive_agent(self, agent).")
    validate_world_class(type(world))


class AgentView(World):
    """The single-agent world that the agent `name` has in `world`. See `create_view_class`."""

    def __init__(self, world: MultiAgentWorld, name: str) -> None:
        self._world, self._name = world, name

    def perceive(self) -> Mapping[Any, Any]:
        perception = self._world.perceive_agent(self._name)
        status = self._world.agent_statuses[self._name]
        self.pending_reward, status.pending_reward = status.pending_reward, None
        self.episode_ending, self.episode_outcome = status.episode_ending, status.episode_outcome
        return perception

    def select_attributes(self, tested_attributes: Container[object]) -> None:
        self._world.select_agent_attributes(self._name, tested_attributes)

    def scenery(self) -> Iterable[Shape]:
        return self._world.scenery()

    def draw(self) -> Iterable[Shape]:
        return self._world.draw()

    def register_functions(self, agent: Agent) -> None:
        self._world.register_functions(agent)

    def close(self) -> None:
        self._world.close()

    def _call_command(self, method_name: str, arguments: dict[str, Any]) -> Any:
        """Call the world's method `method_name` with the agent's name and `arguments`."""
        return getattr(self._world, method_name)(self._name, **arguments)


def create_view_class[View: AgentView](base: type[View], world: MultiAgentWorld) -> type[View]:
    """Return a subclass of `base` with the class name and the commands of `world`."""
    members = {
        name: create_command_proxy(world, name)
        for world_class in type(world).__mro__
        for name, member in vars(world_class).items()
        if getattr(member, "is_command", False)
    }
    # A recorder tracks RL values only for a class that overrides this method.
    if type(world).draw_knowledge is not World.draw_knowledge:
        members["draw_knowledge"] = world.draw_knowledge
    return type(type(world).__name__, (base,), members)


def create_command_proxy(world: MultiAgentWorld, method_name: str) -> Callable[..., Any]:
    """Return a view's method for the command `method_name` of `world`.

    It has the signature of the bound method, so the view binds to the parameter for the agent.
    """
    method = getattr(world, method_name)
    if not signature(method).parameters:
        raise WorldError(
            f"{type(world).__name__}.{method_name} must take the agent's name:"
            f" {method_name}(self, agent)."
        )

    @wraps(method)
    def call_command(view: AgentView, /, **arguments: Any) -> Any:
        return view._call_command(method_name, arguments)  # noqa: SLF001

    vars(call_command)["is_command"] = True
    return call_command
