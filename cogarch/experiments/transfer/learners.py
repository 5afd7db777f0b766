"""An agent's configuration in the transfer study: its source training and what it transfers."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

from cogarch.agent import Agent, FilePath
from cogarch.agent.objects import Object
from cogarch.domains.urban import Mission
from cogarch.domains.urban.maps import MAX_AREAS, Map
from cogarch.errors import CogarchError
from cogarch.experiments.runner.agents import (
    compute_initial_state,
    find_bundled_name,
    find_state_attributes,
    resolve_rule_file,
)
from cogarch.experiments.runner.errors import StudyError
from cogarch.saving.knowledge import Knowledge
from cogarch.saving.portable_paths import format_path_label

PAPER_AGENTS = ("memory", "search", "rl")
BUNDLED_AGENTS = (*PAPER_AGENTS, "semantic", "episodic")
RULE_KINDS = ("chunks", "values")
STORE_NAMES = ("semantic", "episodic")
DEFAULT_RL_EPISODES = 200
MAX_EPISODES = 100_000


@dataclass(frozen=True)
class Learner:
    """An agent with its transfer settings. `agent` is never run: each trial uses forks of it."""

    name: str
    agent: Agent
    memory: tuple[str, ...] = ()  # Attributes of the top state to transfer.
    rules: tuple[str, ...] = RULE_KINDS
    source: Mission = Mission.FIND_FLAG
    episodes: int = 1
    most_areas: int = MAX_AREAS
    store: tuple[str, ...] = ()  # Long-term memories to transfer.

    def __post_init__(self) -> None:
        for attribute, values, allowed_values in (
            ("rules", self.rules, RULE_KINDS),
            ("store", self.store, STORE_NAMES),
        ):
            for value in values:
                if value not in allowed_values:
                    raise self.make_value_error(attribute, " or ".join(allowed_values), value)
        if self.source not in list(Mission):
            raise self.make_value_error("source", " or ".join(Mission), self.source)
        if type(self.episodes) is not int or not 1 <= self.episodes <= MAX_EPISODES:
            raise self.make_value_error(
                "episodes", f"an integer from 1 to {MAX_EPISODES:,}", self.episodes
            )
        if type(self.most_areas) is not int:
            raise self.make_value_error("most-areas", "an integer", self.most_areas)

    def validate_map_size(self, urban_map: Map) -> None:
        """Raise StudyError if `urban_map` has more than `most_areas` areas."""
        if len(urban_map.areas) > self.most_areas:
            raise StudyError(
                f"The agent {self.name} accepts maps of up to {self.most_areas:,} areas, and the"
                f" map has {len(urban_map.areas):,}. Select other agents, for example"
                " --agent semantic --agent rl."
            )

    def make_value_error(self, attribute: str, expected: str, value: object) -> StudyError:
        """Return the error for an invalid `value` of ^transfer.`attribute`."""
        return StudyError(f"{self.name}: ^transfer.{attribute} must be {expected}, not {value}.")

    def create_untrained_agent(self, seed: int) -> Agent:
        """Return a fork of `agent`, seeded with `seed`, whose `write` actions print nothing."""
        agent = self.agent.fork()
        agent.seed(seed)
        agent.settings["output agent-writes"] = False
        return agent

    def extract_knowledge(self, trained_agent: Agent) -> Knowledge:
        """Return the knowledge of `trained_agent` that `memory`, `rules` and `store` select."""
        memory_attributes = find_state_attributes(trained_agent, self.memory)
        try:
            return trained_agent.knowledge(
                memory=memory_attributes, **dict.fromkeys((*self.rules, *self.store), True)
            )
        except CogarchError as error:
            raise StudyError(f"{self.name}, after the source: {error}") from None

    def describe_knowledge(self) -> str:
        """Return a comma-separated description of the knowledge that is transferred."""
        descriptions = [*self.rules, *(f"^{attribute}" for attribute in self.memory)]
        descriptions += [f"{store} memory" for store in self.store]
        return ", ".join(descriptions) or "nothing"


def load_learner(name: FilePath) -> Learner:
    """Load the bundled agent or rule file `name`, with the settings in its ^transfer structure."""
    label = find_bundled_name(name, "urban", BUNDLED_AGENTS) or format_path_label(name)
    agent = Agent(resolve_rule_file(name, "urban", BUNDLED_AGENTS), seed=0)
    settings = agent.settings
    defaults: dict[str, Any] = {
        "episodes": DEFAULT_RL_EPISODES if settings["rl learning"] else 1,
        "store": tuple(
            compress(STORE_NAMES, (settings["smem learning"], settings["epmem learning"]))
        ),
    }
    return Learner(label, agent, **(defaults | read_transfer_settings(label, agent)))


def read_transfer_settings(name: str, agent: Agent) -> dict[str, Any]:
    """Return the ^transfer structure of `agent` as Learner keyword arguments.

    Errors include `name`.
    """
    values_by_attribute: dict[Any, list[Any]] = {}
    for transfer in compute_initial_state(agent).all("transfer"):
        if not isinstance(transfer, Object):
            raise StudyError(
                f"{name}: ^transfer must be an object, as in ^transfer.memory map, not {transfer}."
            )
        for attribute, value in transfer.items():
            values_by_attribute.setdefault(attribute, []).append(value)
    arguments: dict[str, Any] = {}
    for attribute, values in values_by_attribute.items():
        if attribute in ("memory", "rules", "store"):
            arguments[attribute] = tuple(sorted(str(value) for value in values if value != "none"))
        elif attribute not in ("source", "episodes", "most-areas"):
            raise StudyError(
                f"{name}: ^transfer has no ^{attribute}. Valid attributes are ^memory, ^rules,"
                " ^store, ^source, ^episodes and ^most-areas."
            )
        elif len(values) > 1:
            raise StudyError(
                f"{name}: ^transfer.{attribute} must have one value, not {len(values)}."
            )
        else:
            arguments[attribute.replace("-", "_")] = values[0]
    return arguments
