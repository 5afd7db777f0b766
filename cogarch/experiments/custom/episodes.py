"""The agents of one run in one world: construction, connection, episodes and their rows.

No other module of the package depends on the number of players in a world.
"""

from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import NamedTuple

from cogarch.agent import Agent
from cogarch.experiments.custom.design import Design, Stage, Transfer, Variant
from cogarch.experiments.runner.agents import find_state_attributes
from cogarch.experiments.runner.errors import StudyError
from cogarch.world import Connection, MultiAgentConnection, MultiAgentWorld
from cogarch.world.multi_agent_connection import derive_agent_seed
from cogarch.world.recording import Recorder, Recording

MAX_RETAINED_WRITES = 4


class EpisodeRow(NamedTuple):
    """One player's episode. The field names are CSV columns, and the journal stores an array."""

    player: str  # Empty in a world with one agent.
    episode: int  # Starts at 1.
    reward: float
    steps: int
    decisions: int
    ending: str
    outcome: str


class Players(AbstractContextManager["Players"]):
    """New agents of `variant`, one for each player of a new world of `stage`. Exiting closes it.

    `seed` seeds the agents and the episodes as `cogarch run --seed` does.
    """

    def __init__(self, design: Design, variant: Variant, stage: Stage, seed: int) -> None:
        self.design = design
        self.latest_writes: deque[str] = deque(maxlen=MAX_RETAINED_WRITES)
        self.world = world = stage.world.create_world()
        names = world.agent_names if isinstance(world, MultiAgentWorld) else [""]
        agents = {name: variant.players.get(name, variant.agent).fork() for name in names}
        # Settings and transfer apply to these.
        self.studied_agents = {name: agents[name] for name in names if name not in variant.players}
        for agent in self.studied_agents.values():
            agent.settings.update(variant.settings)
        for index, agent in enumerate(agents.values()):
            agent.runtime.printer.sink = self.latest_writes.append
            world.register_functions(agent)
            agent.seed(derive_agent_seed(seed, index))
        self.connection: Connection | MultiAgentConnection
        self.player_connections: Mapping[str, Connection]
        if isinstance(world, MultiAgentWorld):
            self.connection = MultiAgentConnection(agents, world, seed=seed)
            self.player_connections = self.connection.connections
        else:
            self.connection = Connection(agents[""], world, seed=seed)
            self.player_connections = {"": self.connection}

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self.world.close()

    def run_episode(self) -> list[EpisodeRow]:
        """Run the next episode, and return one row for each player."""
        result = self.connection.run_episode(
            keep_memory=self.design.keep_memory, max_decisions=self.design.max_decisions
        )
        rows = []
        for name, episode in result.items() if isinstance(result, dict) else [("", result)]:
            if episode.ending is None:
                text = " ".join("".join(self.latest_writes).split())
                raise StudyError(
                    "A rule called (interrupt), which a study does not support."
                    + (f" The agent wrote: {text}" if text else "")
                )
            totals = episode.reward, episode.steps, episode.decisions
            rows.append(
                EpisodeRow(name, episode.number, *totals, episode.ending.value, episode.outcome)
            )
        return rows

    def record_episode(self, title: str) -> tuple[list[EpisodeRow], dict[str, Recording]]:
        """Run the next episode, and return its rows and each player's recording with `title`."""
        with ExitStack() as cleanup:
            recorders = {
                name: cleanup.enter_context(
                    Recorder(connection, title=f"{title}, {name}" if name else title, files=())
                )
                for name, connection in self.player_connections.items()
            }
            rows = self.run_episode()
        return rows, {name: recorder.recording for name, recorder in recorders.items()}

    def absorb_knowledge(self, trained_players: Players) -> int:
        """Copy the knowledge that the design carries from `trained_players`, and return its size.

        Each player receives that of the trained player with its name, or else of the first.
        """
        transfer, trained_agents = self.design.transfer, trained_players.studied_agents
        assert transfer
        first_agent = next(iter(trained_agents.values()))
        return sum(
            carry_knowledge(transfer, trained_agents.get(name, first_agent), agent)
            for name, agent in self.studied_agents.items()
        )


def carry_knowledge(transfer: Transfer, trained_agent: Agent, agent: Agent) -> int:
    """Copy the knowledge that `transfer` selects from `trained_agent` to `agent`.

    Return the number of rules, working memory elements, concepts and episodes in it.
    """
    memory_sizes = {
        name: len(getattr(trained_agent, name))
        for name in ("semantic", "episodic")
        if name in transfer.carry
    }
    knowledge = trained_agent.knowledge(
        chunks="rules" in transfer.carry,
        values="values" in transfer.carry,
        memory=find_state_attributes(trained_agent, list(transfer.memory)),
        semantic=bool(memory_sizes.get("semantic")),
        episodic=bool(memory_sizes.get("episodic")),
    )
    # The trained agent started with the same memories, so merging would duplicate them.
    for name in knowledge.memories:
        getattr(agent, name).clear()
    agent.absorb(knowledge)
    return len(knowledge.rules) + len(knowledge.elements) + sum(memory_sizes.values())
