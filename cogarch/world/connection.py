"""The episode loop of one agent in a world."""

import gc
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from inspect import signature
from random import Random
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary
lazy import asyncio

from cogarch.agent import Agent
from cogarch.common.integers import normalize_integer
from cogarch.kernel.base.constants import PHASES
from cogarch.runtime.runtime import RunResult, Stop
from cogarch.world.agent_link import (
    DECIDE_PHASE,
    INPUT_PHASE,
    AgentLink,
    CommandResult,
    ExecutedCommand,
)
from cogarch.world.base import (
    Ending,
    World,
    WorldError,
    validate_world_class,
    validate_world_methods,
)
from cogarch.world.event_loop import run_coroutine
from cogarch.world.pending_commands import CommandFuture, cancel_futures
from cogarch.world.scheduler import DecisionScheduler

# The link of the connection that last reset each world, by the world's `id`. An attribute of the
# world would be copied and pickled with it.
LINKS_BY_WORLD: WeakValueDictionary[int, AgentLink] = WeakValueDictionary()


@dataclass
class Episode:
    """The seed, totals and result of one episode."""

    number: int  # 1-based.
    seed: int
    reward: float = 0.0
    steps: int = 0  # Decisions in which the world executed a command or `tick`.
    decisions: int = 0
    ending: Ending | None = None  # None while the episode is in progress.
    outcome: str = ""  # The label that the world passed to `terminate` or `truncate`.


class Step(NamedTuple):
    """The commands, perception and reward of one step. An episode's first step has no commands."""

    commands: list[ExecutedCommand]
    perception: Mapping[Any, Any]
    reward: float | None
    results: Sequence[CommandResult] = ()  # Of the pending commands that ended in this step.


class Connection:
    """Runs episodes of `agent` in `world`.

    Episode seeds are generated from `seed`, independently of the agent's random generator. An agent
    has at most one connection: a new one closes the previous one. A world runs the episode of one
    connection at a time. `decision_rate` limits the decisions per second of real time.
    """

    def __init__(
        self,
        agent: Agent,
        world: World,
        *,
        seed: int | None = None,
        decision_rate: float | None = None,
    ) -> None:
        if not isinstance(world, World):
            raise TypeError(f"world must be an instance of World, not {world!r:.80}.")
        if not signature(world.reset).parameters:
            raise WorldError(f"{type(world).__name__}.reset must take a seed: reset(self, seed).")
        validate_world_class(type(world))
        self.agent = agent
        self.world = world
        self.episode: Episode | None = None
        # Called after each perception has been written to the input link.
        self.on_step: list[Callable[[], object]] = []
        # Called after each episode has been finalized.
        self.on_end: list[Callable[[], object]] = []
        # The latest step. Updated only while `on_step` is not empty.
        self.step = Step([], {}, None)
        self._seed_generator = Random(normalize_integer(seed))
        self._link = AgentLink(agent, world)
        self._link.has_decision_rate = decision_rate is not None
        self._scheduler = DecisionScheduler(decision_rate)
        self._command_results: Sequence[CommandResult] = ()
        self._runtime = runtime = agent.runtime
        self._kernel = runtime.kernel
        self._has_tick = type(world).tick is not World.tick
        self._needs_perception = False
        self._executed_commands: list[ExecutedCommand] = []
        with runtime.lock:
            runtime.require_not_running("connect to a world")
            for callback in self._kernel.list_phase_callbacks("input"):
                if isinstance(owner := getattr(callback, "__self__", None), Connection):
                    owner.close()
            self._link.attach_callbacks(self._handle_input_phase, self._handle_output_phase)

    @property
    def decision_rate(self) -> float | None:
        """The maximum number of decisions per second, or None."""
        return self._scheduler.decision_rate

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect the agent from the world. Retain its memory, and leave the world open."""
        with self._runtime.lock:
            self._runtime.require_not_running("disconnect from its world")
            self._link.detach_callbacks()

    def fork(self) -> Connection:
        """Return an independent copy of the agent, the world and the episode, without callbacks."""
        if commands := self._link.pending_commands:
            raise WorldError(
                f"The command ^{commands[0].name} is pending, and cannot be copied. Fork the"
                " connection after it completes."
            )
        connection_copy = Connection(
            self.agent.fork(), deepcopy(self.world), decision_rate=self.decision_rate
        )
        connection_copy.episode = copy(self.episode)
        connection_copy._seed_generator = copy(self._seed_generator)
        connection_copy._needs_perception = self._needs_perception
        connection_copy._claim_world()
        connection_copy._link.copy_state_from(self._link)
        return connection_copy

    def run_episode(
        self,
        *,
        keep_memory: bool = False,
        seed: int | None = None,
        max_decisions: int | None = None,
    ) -> Episode:
        """Start an episode and run it to its end, truncating it after `max_decisions` decisions.

        See `start` for `keep_memory` and `seed`.
        """
        with self._runtime.lock:
            episode = self.start(keep_memory=keep_memory, seed=seed)
            self.finish(max_decisions)
        return episode

    async def run_episode_async(
        self,
        *,
        keep_memory: bool = False,
        seed: int | None = None,
        max_decisions: int | None = None,
    ) -> Episode:
        """Do the same as `run_episode`, but yield to the event loop before each decision.

        Async commands run on that loop. Cancelling the call cancels them.
        """
        if max_decisions is not None and normalize_integer(max_decisions) < 0:
            raise ValueError(f"max_decisions must be a non-negative integer, not {max_decisions}.")
        with self._runtime.lock:
            episode = self.start(keep_memory=keep_memory, seed=seed)
            self._runtime.is_in_async_episode = True
            try:
                await self._finish_async(episode, max_decisions)
            except asyncio.CancelledError:
                cancel_futures(self._link.list_futures())
                raise
            finally:
                self._runtime.is_in_async_episode = False
                self._kernel.cancel_stop_request()
        await asyncio.sleep(0)  # Delivers the cancellation to commands that were still pending.
        return episode

    async def _finish_async(self, episode: Episode, max_decisions: int | None) -> None:
        """Run `episode` one cycle at a time, until its end, an interrupt or `max_decisions`."""
        while not episode.ending:
            if episode.decisions == max_decisions:
                self.world.truncate()
                self._finalize_episode()
                return
            # The wait is part of the run, so a reset from another task raises BusyError.
            self._runtime.is_running = True
            try:
                await self._wait_for_decision()
            finally:
                self._runtime.is_running = False
            if self.run(phases=len(PHASES)).reason is Stop.INTERRUPTED:
                return

    def run_episodes(
        self, count: int, *, keep_memory: bool = False, max_decisions: int | None = None
    ) -> list[Episode]:
        """Run `count` episodes with `run_episode`. Stop at one that an interrupt suspends."""
        count = normalize_integer(count)
        episodes: list[Episode] = []
        while len(episodes) < count and (not episodes or episodes[-1].ending):
            episodes.append(self.run_episode(keep_memory=keep_memory, max_decisions=max_decisions))
        return episodes

    def start(self, *, keep_memory: bool = False, seed: int | None = None) -> Episode:
        """Start an episode with `seed`, or with the next generated seed, without running it.

        Reset the world. Also reset the agent, unless `keep_memory` is set or it has not run yet.
        """
        runtime = self._runtime
        with runtime.lock:
            self._require_ready("start an episode")
            self._claim_world()
            if self._link.has_run and not keep_memory:
                self.agent.reset()
            # Prevents the world and the callbacks from running the agent reentrantly.
            with runtime.guard_kernel_change():
                runtime.allows_edits = True
                try:
                    episode = self._begin_episode(seed)
                except BaseException as error:
                    # Raised on exit from the `with` block, as it would be after a run.
                    self._kernel.report_exception(error)
                runtime.allows_edits = False
                self._kernel.commit_changes()
        return episode

    def run(self, decisions: int | None = None, **limit: int) -> RunResult:
        """Run with the `decisions` or `limit` of `Agent.run`, at most to the episode's end."""
        with self._runtime.lock:
            self._require_ready("run")
            if self.episode and self.episode.ending and self._link.is_episode_current:
                raise WorldError("The episode is over. Start another.")
            self._link.clear_diagnostics()
            result = self.agent.run(decisions, **limit)
            self._finalize_episode()
            return self._link.merge_diagnostics(result)

    def finish(self, max_decisions: int | None = None) -> RunResult:
        """Run to the end of the episode, truncating it after `max_decisions` further decisions."""
        with self._runtime.lock:
            result = self.run(max_decisions)
            if result.reason is Stop.LIMIT and self._get_active_episode():
                if self._kernel.get_phase() > DECIDE_PHASE:
                    # Apply the last selected operator before truncating.
                    self._link.run_until_phase(INPUT_PHASE)
                self.world.truncate()
                self._finalize_episode()
            return self._link.merge_diagnostics(result)

    def settle(self) -> None:
        """Finalize the episode if it has ended. Call this after running the agent directly."""
        with self._runtime.lock:
            self._runtime.require_not_running("close an episode")
            self._finalize_episode()

    def _finalize_episode(self) -> None:
        """Update the episode's decision count. If it has ended, finalize it and call `on_end`."""
        episode = self._get_active_episode()
        if episode is None:
            return
        validate_world_methods(self.world)
        episode.decisions = self._link.decision_count
        if ending := self._link.finalize_episode(self.world.episode_ending):
            episode.ending, episode.outcome = ending, self.world.episode_outcome
            for callback in self.on_end:
                callback()

    def _get_active_episode(self) -> Episode | None:
        """Return the current episode, or None if it has ended or the agent has been reset."""
        episode = self.episode
        return episode if episode and not episode.ending and self._link.is_episode_current else None

    def _require_ready(self, operation: str) -> None:
        """Raise BusyError, naming `operation`, during a run, or WorldError after `close`."""
        self._runtime.require_not_running(operation)
        if not self._link.is_attached:
            raise WorldError(
                "This connection is closed, or the agent is connected to another world."
            )

    def _claim_world(self) -> None:
        """Become the world's only user. Raise WorldError during another connection's episode."""
        world_id = id(self.world)
        if LINKS_BY_WORLD.get(world_id) is self._link:
            return
        if self._is_world_busy():
            gc.collect()  # An unreachable connection cannot be closed, and cannot run either.
            if self._is_world_busy():
                raise WorldError(
                    f"This {type(self.world).__name__} is in an episode of another connection."
                    " Close that connection first, or create a world for each agent."
                )
        if previous_link := LINKS_BY_WORLD.get(world_id):
            previous_link.epoch = None  # It must begin an episode before it reaches the world.
        LINKS_BY_WORLD[world_id] = self._link

    def _is_world_busy(self) -> bool:
        """Return whether the world's last user is open and has an episode in progress."""
        link = LINKS_BY_WORLD.get(id(self.world))
        if link is None or not link.is_attached or not link.is_episode_current:
            return False
        return not (self.world.episode_ending or link.agent.runtime.kernel.is_halted())

    def _begin_episode(self, seed: int | None) -> Episode:
        """Reset the world with `seed` or the next generated seed, and send the first perception."""
        link, world = self._link, self.world
        seed = self._seed_generator.getrandbits(32) if seed is None else normalize_integer(seed)
        link.epoch = None  # If `reset` raises, the next input phase begins an episode again.
        link.cancel_commands()
        world.pending_reward, world.episode_ending, world.episode_outcome = None, None, ""
        link.call_world(world.reset, seed)
        validate_world_methods(world)
        link.begin_episode(is_first=self.episode is None)
        self.episode = episode = Episode(self.episode.number + 1 if self.episode else 1, seed)
        self._needs_perception, self._executed_commands, self._command_results = True, [], ()
        self._complete_step(episode)
        return episode

    def _handle_input_phase(self) -> None:
        """Begin an episode or complete a pending step, and stop the run if the episode is over."""
        # The epochs differ if the agent was newly connected or was reset.
        if self._link.epoch != self._kernel.get_epoch():
            self._claim_world()
            self._begin_episode(None)
        elif self.episode:
            if self._link.pending_commands or self._link.has_decision_rate:
                self._receive_results()
            if self._needs_perception:
                self._complete_step(self.episode)
        if self.world.episode_ending:
            self._kernel.request_stop()

    def _receive_results(self) -> None:
        """Wait until the decision is due, and write the results of the commands that have ended."""
        link = self._link
        indexes = link.call_world(self._poll_commands)
        # A coroutine can also end the episode without returning.
        if indexes or (link.pending_commands and self.world.episode_ending):
            self._needs_perception = True
            self._command_results = link.complete_commands(indexes)

    def _poll_commands(self) -> list[int]:
        """Wait until the decision is due, and return the indexes of the ready commands."""
        # `run_episode_async` has waited before the input phase.
        if not (self._runtime.is_in_async_episode or self.world.episode_ending):
            run_coroutine(self._wait_for_decision())
        return self._link.find_ready_commands()

    async def _wait_for_decision(self) -> None:
        """Wait for the decision rate and for one of the awaited futures, if there are any."""
        futures = self._list_awaited_futures()
        await self._scheduler.wait_for_decision(futures, self._is_wait_interrupted)

    def _list_awaited_futures(self) -> list[CommandFuture]:
        """Return the pending commands' futures if only they can change the input, or else []."""
        is_idle = self._kernel.is_idle() and not (self._needs_perception or self._has_tick)
        return self._link.list_futures() if is_idle else []

    def _is_wait_interrupted(self) -> bool:
        """Return whether Ctrl-C, `Agent.stop` or the end of the episode must end a wait."""
        return (
            self._kernel.get_pending_exception() is not None
            or self._runtime.get_stop_reason() is not Stop.LIMIT
            or self.world.episode_ending is not None
        )

    def _complete_step(self, episode: Episode) -> None:
        """Send the perception and the reward, add the reward to `episode`, and call `on_step`."""
        link, world = self._link, self.world
        perception = link.send_perception(link.call_world(world.perceive))
        self._needs_perception = False
        reward = world.pending_reward
        if reward is not None:
            world.pending_reward = None
            episode.reward += reward
            link.send_reward(reward)
        results, self._command_results = self._command_results, ()
        if self.on_step:
            self.step = Step(self._executed_commands, perception, reward, results)
            self._executed_commands = []
            for callback in self.on_step:
                callback()

    def _handle_output_phase(self) -> None:
        """Execute the agent's new commands, and then call the world's `tick`."""
        link, world = self._link, self.world
        if world.episode_ending or link.epoch != self._kernel.get_epoch() or not self.episode:
            return
        commands = link.take_commands()
        if commands or self._has_tick:
            self._needs_perception = True
            self.episode.steps += 1
        if commands:
            link.execute_commands(commands, self._executed_commands if self.on_step else None)
        if self._has_tick and not world.episode_ending:
            link.call_world(world.tick)
