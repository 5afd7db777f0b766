"""The episode loop of several agents in a `MultiAgentWorld`.

Each agent has a `Connection` to its own view of the world, so perception, commands, RL updates and
recording are those of a single agent. This module only schedules the turns.
"""

from collections import deque
from collections.abc import Mapping
from random import Random
from typing import Any, Self

from cogarch.agent import Agent
from cogarch.common.integers import normalize_integer
from cogarch.kernel.base.constants import PHASES
from cogarch.runtime.runtime import RunResult, Stop
from cogarch.world.base import World, WorldError, validate_world_methods
from cogarch.world.connection import Connection, Episode
from cogarch.world.multi_agent import (
    AgentView,
    MultiAgentWorld,
    create_view_class,
    validate_multi_agent_world,
)
from cogarch.world.pending_commands import CommandFuture

EMPTY_RESULT = RunResult(Stop.LIMIT, 0, (), ())


def derive_agent_seed(seed: int | None, index: int) -> int | None:
    """Return the seed of the agent at `index` in `agent_names`, in a run with `seed`.

    Agents with equal rules and equal seeds would make the same random choices.
    """
    return seed if seed is None or not index else Random(f"{seed} {index}").getrandbits(32)


class TurnConnection(Connection):
    """A connection that holds the commands of a turn until all movers have decided."""

    def __init__(self, agent: Agent, view: AgentView, group: MultiAgentConnection) -> None:
        super().__init__(agent, view, seed=0)
        self._group = group
        self.held_commands: list[Any] = []
        self.result = EMPTY_RESULT  # Accumulated over the episode.

    def decide_turn(self, max_decisions: int) -> bool:
        """Run until a command, or for `max_decisions`. Return False if interrupted."""
        assert self.episode
        decision_limit = self.episode.decisions + max_decisions
        while not (self.held_commands or self.episode.ending):
            result = self.run(phases=len(PHASES) - self._kernel.get_phase())
            self.add_result(result)
            if result.reason is Stop.INTERRUPTED and not self.episode.ending:
                return False
            if self.episode.decisions >= decision_limit:
                break
        return True

    def execute_turn(self) -> bool:
        """Execute the held commands as one step, and return whether there were any."""
        assert self.episode
        commands, self.held_commands = self.held_commands, []
        if commands or not self.episode.ending:
            self._needs_perception = True
            self.episode.steps += 1
        if commands:
            with self._runtime.edit_working_memory():
                log = self._executed_commands if self.on_step else None
                self._link.execute_commands(commands, log)
        return bool(commands)

    def finalize_turns(self) -> None:
        """Deliver the last perception and reward, and make the last RL update."""
        self.settle()
        self.result = self._link.merge_diagnostics(self.result)

    def add_result(self, result: RunResult) -> None:
        """Add the decisions and diagnostics of `result` to the episode's result."""
        _, decisions, errors, warnings = self.result
        self.result = RunResult(
            result.reason,
            decisions + result.decisions,
            errors + result.errors,
            warnings + result.warnings,
        )

    def list_futures(self) -> list[CommandFuture]:
        """Return the futures of this agent's pending commands."""
        return self._link.list_futures()

    def _list_awaited_futures(self) -> list[CommandFuture]:
        return self._group.list_awaited_futures()

    def _handle_output_phase(self) -> None:
        self.held_commands += self._link.take_commands()


class MultiAgentConnection:
    """Runs episodes of `agents`, by name, in `world`. Episode seeds are generated from `seed`.

    `connections` has each agent's `Connection`, for a `Recorder` or for callbacks. The caller
    itself moves for `external_name`, if given: `finish` returns at each of its turns.
    """

    def __init__(
        self,
        agents: Mapping[str, Agent],
        world: World,
        *,
        seed: int | None = None,
        external_name: str | None = None,
    ) -> None:
        if not isinstance(world, MultiAgentWorld):
            raise TypeError(f"world must be an instance of MultiAgentWorld, not {world!r:.80}.")
        validate_multi_agent_world(world)
        names = [name for name in world.agent_names if name != external_name]
        if set(agents) != set(names):
            raise WorldError(f"agents must have the keys {names}, not {list(agents)!r:.200}.")
        if len(set(map(id, agents.values()))) < len(agents):
            raise WorldError("agents must be distinct objects. Use agent.fork() for a copy.")
        self.world: MultiAgentWorld = world
        self.external_name = external_name
        view_class = create_view_class(AgentView, world)
        self.connections = {
            name: TurnConnection(agents[name], view_class(world, name), self) for name in names
        }
        # The current episode of each agent that has had a turn or has ended.
        self.episodes: dict[str, Episode] = {}
        self._seed_generator = Random(normalize_integer(seed))
        self._episode_seed: int | None = None
        self._keep_memory = False
        self._idle_step_count = 0
        self._pending_count = 0  # The number of pending commands when the last step opened.
        # The movers of the step in progress that have yet to decide, and to execute their commands.
        self._deciding_names: deque[str] = deque()
        self._executing_names: deque[str] = deque()
        self._is_step_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect the agents from the world. Retain their memory, and leave the world open."""
        for connection in self.connections.values():
            connection.close()

    @property
    def has_ended(self) -> bool:
        """Whether the episode of every agent has ended."""
        return not any(map(self._is_unfinished, self.connections))

    def run_episode(
        self,
        *,
        keep_memory: bool = False,
        seed: int | None = None,
        max_decisions: int | None = None,
    ) -> dict[str, Episode]:
        """Call `start` and `finish`, and return each agent's episode."""
        self.start(keep_memory=keep_memory, seed=seed)
        self.finish(max_decisions)
        return {name: self.episodes[name] for name in self.connections if name in self.episodes}

    def run_episodes(
        self, count: int, *, keep_memory: bool = False, max_decisions: int | None = None
    ) -> list[dict[str, Episode]]:
        """Run `count` episodes with `run_episode`. Stop at one that an interrupt suspends."""
        episodes: list[dict[str, Episode]] = []
        while len(episodes) < count and (not episodes or self.has_ended):
            episodes.append(self.run_episode(keep_memory=keep_memory, max_decisions=max_decisions))
        return episodes

    def start(self, *, keep_memory: bool = False, seed: int | None = None) -> None:
        """Reset the world with `seed`, or with the next generated seed.

        Each agent is started at its first turn, as `Connection.start` does with `keep_memory`.
        """
        seed = self._seed_generator.getrandbits(32) if seed is None else normalize_integer(seed)
        self._episode_seed, self._keep_memory, self.episodes = None, keep_memory, {}
        self._idle_step_count, self._is_step_open = 0, False
        for connection in self.connections.values():
            connection.held_commands, connection.result = [], EMPTY_RESULT
        vars(self.world).pop("agent_statuses", None)
        self.world.last_movers = ()
        self.world.reset(seed)
        self._episode_seed = seed

    def finish(self, max_decisions: int | None = None) -> dict[str, RunResult]:
        """Run steps until the episode ends or is interrupted, and return each agent's result.

        Truncate the episode after the step in which an agent's decisions reach `max_decisions`.
        """
        while self.run_step(max_decisions):
            pass
        return {name: connection.result for name, connection in self.connections.items()}

    def run_step(self, max_decisions: int | None = None) -> bool:
        """Run or resume one step. Return whether it completed, and the episode continues."""
        if self._episode_seed is None:
            raise WorldError("No episode has started. Call start first.")
        if not self._is_step_open and not self._open_step():
            return False
        # No command is executed before every mover has decided, so none can observe another's.
        while self._deciding_names:
            if not self._decide_turn(self._deciding_names[0], max_decisions):
                return False
            self._deciding_names.popleft()
        if self.external_name in self._executing_names:
            return False
        self.execute_turns()
        self._is_step_open = False
        self.world.tick()
        validate_world_methods(self.world)
        if self._idle_step_count >= self.world.max_idle_steps and not self._list_futures():
            self.world.truncate("no commands")
        if max_decisions is not None and any(
            episode.decisions >= max_decisions and not episode.ending
            for episode in self.episodes.values()
        ):
            self.world.truncate()
        return self._finalize_ended_agents()

    def execute_turns(self) -> None:
        """Execute the movers' commands in order, up to the turn of `external_name`."""
        while self._executing_names:
            name = self._executing_names.popleft()
            if name == self.external_name:
                self._idle_step_count = 0
                return
            if self.connections[name].execute_turn():
                self._idle_step_count = 0

    @property
    def is_external_turn(self) -> bool:
        """Whether the step in progress waits for the commands of `external_name`."""
        return self._is_step_open and self.external_name in self._executing_names

    @property
    def is_interrupted(self) -> bool:
        """Whether an interrupt has suspended the turn of an agent."""
        return self._is_step_open and bool(self._deciding_names)

    def list_awaited_futures(self) -> list[CommandFuture]:
        """Return all pending commands' futures if only they can change the world, or else []."""
        world, futures = self.world, self._list_futures()
        is_idle = (
            self.external_name is None
            and type(world).tick is World.tick
            # Every agent has perceived the last command or result, and has passed.
            and self._idle_step_count > len(self.connections)
            and len(futures) == self._pending_count
            and all(
                connection.agent.runtime.kernel.is_idle() and not connection.held_commands
                for connection in map(self.connections.__getitem__, world.list_active_agents())
            )
        )
        return futures if is_idle else []

    def _list_futures(self) -> list[CommandFuture]:
        """Return the futures of all agents' pending commands."""
        return [future for item in self.connections.values() for future in item.list_futures()]

    def _open_step(self) -> bool:
        """Queue the movers of the next step, and return True, unless the episode has ended."""
        if not self._finalize_ended_agents():
            return False
        world = self.world
        world.last_movers = list(dict.fromkeys(world.list_movers()))
        self._executing_names = deque(
            name for name in world.last_movers if not world.get_agent_status(name).episode_ending
        )
        self._deciding_names = deque(
            name for name in self._executing_names if name != self.external_name
        )
        futures = self._list_futures()
        if len(futures) != self._pending_count:  # A result can change any agent's perception.
            self._idle_step_count, self._pending_count = 0, len(futures)
        self._idle_step_count += 1
        self._is_step_open = True
        return True

    def _decide_turn(self, name: str, max_decisions: int | None) -> bool:
        """Run the agent `name` until it has decided. Return False if it is interrupted."""
        episode, decision_limit = self._get_episode(name), self.world.max_turn_decisions
        if max_decisions is not None:
            decision_limit = min(decision_limit, max_decisions - episode.decisions)
        has_decided = decision_limit <= 0 or self.connections[name].decide_turn(decision_limit)
        if episode.ending:  # The agent has halted or is stuck.
            self.world.agent_statuses[name].episode_ending = episode.ending
        return has_decided

    def _finalize_ended_agents(self) -> bool:
        """Finalize each agent that the world has ended. Return whether any agent is active."""
        statuses = self.world.agent_statuses
        for name, connection in self.connections.items():
            if statuses[name].episode_ending and self._is_unfinished(name):
                self._get_episode(name)
                connection.world.episode_ending = statuses[name].episode_ending
                connection.finalize_turns()
        return bool(self.world.list_active_agents())

    def _is_unfinished(self, name: str) -> bool:
        return name not in self.episodes or not self.episodes[name].ending

    def _get_episode(self, name: str) -> Episode:
        """Return the episode of the agent `name`, starting it with the current perception."""
        if name not in self.episodes:
            self.episodes[name] = self.connections[name].start(
                keep_memory=self._keep_memory, seed=self._episode_seed
            )
        return self.episodes[name]
