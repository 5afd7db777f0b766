"""Adapts a PettingZoo environment to `MultiAgentWorld`. Importing this requires PettingZoo."""

import importlib
from collections.abc import Callable, Container, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from cogarch.world.base import Refused, WorldError, command
from cogarch.world.gym import SpaceAdapter
from cogarch.world.loader import import_source
from cogarch.world.multi_agent import MultiAgentWorld

FACTORY_NAMES = frozendict(aec="env", parallel="parallel_env")
MAX_APPEARANCE_STEPS = 10_000


class PettingZooWorld(MultiAgentWorld):
    """A world that wraps the PettingZoo `environment`, of the AEC or the parallel API.

    Perceptions, the command and the other parameters are those of `GymWorld`. A mover that issues
    no command, or has halted, takes a random allowed action, since the environment requires one.
    """

    def __init__(
        self,
        environment: Any,
        *,
        tilings: int = 8,
        tiles: int | None = None,
        create_environment: Callable[[], Any] | None = None,
    ) -> None:
        if not isinstance(environment, AECEnv | ParallelEnv):
            raise WorldError(
                f"environment must be an AECEnv or a ParallelEnv, not {environment!r:.60}."
            )
        self.environment = environment
        self.is_turn_based = isinstance(environment, AECEnv)
        # PettingZoo's agent IDs need not be strings.
        self.agent_ids = {str(agent_id): agent_id for agent_id in environment.possible_agents}
        self.agent_names = list(self.agent_ids)
        create_environment = create_environment or partial(deepcopy, environment)
        self.adapters = {
            name: SpaceAdapter(
                environment.observation_space(agent_id),
                environment.action_space(agent_id),
                partial(ObservationSampler, create_environment, name),
                tilings,
                tiles,
            )
            for name, agent_id in self.agent_ids.items()
        }

    def select_agent_attributes(self, agent: str, tested_attributes: Container[object]) -> None:
        self.adapters[agent].enable_discretization(tested_attributes)

    def reset(self, seed: int) -> None:
        self.step_count = 0
        self.random_generator = np.random.default_rng(seed)
        self.actions: dict[str, Any] = {}
        # The latest observation and info of each agent. With the AEC API, of each dead agent.
        self.observations: dict[str, tuple[Any, Mapping[str, Any]]] = {}
        result = self.environment.reset(seed=seed)
        if self.is_turn_based:
            self.remove_dead_agents()
        else:
            self.store_observations(*result)

    def list_movers(self) -> Sequence[str]:
        environment = self.environment
        agent_ids = [environment.agent_selection] if self.is_turn_based else environment.agents
        return list(map(str, agent_ids))

    def get_observation(self, agent: str) -> tuple[Any, Mapping[str, Any]] | None:
        """Return the observation and info of `agent`, or None if it has not appeared yet."""
        environment, agent_id = self.environment, self.agent_ids[agent]
        if self.is_turn_based and agent_id in environment.agents:
            return environment.observe(agent_id), environment.infos[agent_id]
        return self.observations.get(agent)

    def perceive_agent(self, agent: str) -> Mapping[str, Any]:
        observation, info = self.get_observation(agent) or (None, {})
        if observation is None:
            return {"step": self.step_count}
        return self.adapters[agent].build_perception(observation, info, self.step_count)

    @command
    def act(self, agent: str, action: Any) -> None:
        """Set the `action` of `agent` for this step."""
        if agent in self.actions:
            raise Refused("one action per step")
        self.actions[agent] = self.adapters[agent].validate_action(action)

    def tick(self) -> None:
        """Step the environment, and forward its rewards and termination flags."""
        actions = {
            self.agent_ids[name]: self.actions.pop(name)
            if name in self.actions
            else self.sample_action(name)
            for name in self.list_movers()
        }
        self.step_count += 1
        if self.is_turn_based:
            self.environment.step(*actions.values())
            self.forward_rewards(self.environment.rewards)
            self.remove_dead_agents()
        else:
            observations, rewards, terminations, truncations, infos = self.environment.step(actions)
            self.store_observations(observations, infos)
            self.forward_rewards(rewards)
            for agent_id, is_terminated in terminations.items():
                self.forward_ending(str(agent_id), is_terminated, truncations.get(agent_id, False))
        if not self.environment.agents:
            self.truncate()  # Ends the agents that never appeared.

    def sample_action(self, agent: str) -> Any:
        """Return a random action that the action mask of `agent` allows."""
        adapter = self.adapters[agent]
        if adapter.discrete_actions and (actions := self.perceive_agent(agent).get("action")):
            return actions[self.random_generator.integers(len(actions))]
        adapter.action_space.seed(int(self.random_generator.integers(2**32)))
        return adapter.action_space.sample()

    def remove_dead_agents(self) -> None:
        """End each dead agent that the AEC environment selects, and step it with None."""
        environment = self.environment
        while environment.agents:
            name = str(environment.agent_selection)
            _, _, is_terminated, is_truncated, info = environment.last(observe=False)
            if not (is_terminated or is_truncated):
                return
            self.observations[name] = environment.observe(environment.agent_selection), info
            self.forward_ending(name, is_terminated, is_truncated)
            environment.step(None)

    def store_observations(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        for agent_id, observation in observations.items():
            self.observations[str(agent_id)] = observation, infos.get(agent_id, {})

    def forward_rewards(self, rewards: Mapping[Any, Any]) -> None:
        for agent_id, reward in rewards.items():
            self.reward_agent(str(agent_id), np.asarray(reward, float).item())

    def forward_ending(self, agent: str, is_terminated: bool, is_truncated: bool) -> None:
        if is_terminated:
            self.terminate_agent(agent)
        elif is_truncated:
            self.truncate_agent(agent)

    def close(self) -> None:
        self.environment.close()


class ObservationSampler:
    """The Gymnasium interface that `TileCoder` samples: what `agent` observes in random play."""

    def __init__(self, create_environment: Callable[[], Any], agent: str) -> None:
        self.world, self.agent = PettingZooWorld(create_environment()), agent
        self.action_space = self.world.adapters[agent].action_space
        self.close = self.world.close
        self.episode_count = 0

    def reset(self, seed: int | None = None) -> tuple[Any]:
        self.world.reset(self.episode_count)
        self.episode_count += 1
        return (self.get_observation(),)

    def step(self, _: Any) -> tuple[Any, float, bool, bool, None]:
        self.world.tick()
        return self.get_observation(), 0.0, not self.world.environment.agents, False, None

    def get_observation(self) -> Any:
        """Return the latest observation of the agent, running until it has had one."""
        for _ in range(MAX_APPEARANCE_STEPS):
            observation, _ = self.world.get_observation(self.agent) or (None, None)
            if observation is not None:
                return observation
            if self.world.environment.agents:
                self.world.tick()
            else:
                self.world.reset(self.episode_count)
                self.episode_count += 1
        raise WorldError(
            f"{self.agent} had no observation in {MAX_APPEARANCE_STEPS:,} random steps, so its"
            " observations cannot be tiled. Give its observation space finite bounds."
        )


def make_pettingzoo_world(
    name: str,
    /,
    *,
    api: str | None = None,
    tilings: int = 8,
    tiles: int | None = None,
    **options: Any,
) -> PettingZooWorld:
    """Return a world for `name`: `FAMILY/ID` of PettingZoo, or another module or file.

    The module's `env` or `parallel_env` is called with `options`, according to `api`, which is
    "aec" or "parallel". The default is "parallel" if the module has it.
    """
    if api not in (None, *FACTORY_NAMES):
        raise WorldError(f"api must be aec or parallel, not {api!r:.60}.")
    try:
        if "/" in name and not name.endswith(".py"):
            module = importlib.import_module(f"pettingzoo.{name.replace('/', '.')}")
        else:
            module = import_source(name)
        api = api or ("parallel" if hasattr(module, "parallel_env") else "aec")
        factory = getattr(module, FACTORY_NAMES[api])
        environment = factory(**options)
    except (
        ImportError,
        AttributeError,
        TypeError,
        ValueError,
        AssertionError,
        WorldError,
    ) as error:
        raise WorldError(
            f"pettingzoo:{name} cannot be created: {str(error).rstrip('.')}. Specify FAMILY/ID, as"
            " in classic/tictactoe_v3, or a module that defines env or parallel_env."
        ) from None
    options.pop("render_mode", None)  # Sampling must not open a window.
    return PettingZooWorld(
        environment, tilings=tilings, tiles=tiles, create_environment=partial(factory, **options)
    )
