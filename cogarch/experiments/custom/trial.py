"""One trial: one variant with one seed. With transfer, it includes training and the control."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from cogarch.experiments.custom.design import Design, Stage, Variant
from cogarch.experiments.custom.episodes import EpisodeRow, Players
from cogarch.experiments.runner.failures import collect_warnings
from cogarch.experiments.runner.trials import derive_seed
from cogarch.world.recording import Recording

WITH_TRANSFER, WITHOUT_TRANSFER = "yes", "no"  # The values of the transfer column.
CONDITION_TITLES = frozendict({WITH_TRANSFER: "with transfer", WITHOUT_TRANSFER: "control"})


class Task(NamedTuple):
    """The inputs of one trial."""

    design: Design
    variant: Variant
    seed: int
    has_replay: bool

    def format_label(self) -> str:
        return f"{self.variant.format_label()}, seed {self.seed}"


class Run(NamedTuple):
    """The episodes in one world, and possibly each player's recording of the last."""

    rows: list[EpisodeRow]
    recordings: dict[str, Recording]


class Trial(NamedTuple):
    """The result of one trial. The journal stores it as an array, so the field order is fixed."""

    target_runs: dict[str, Run]  # By the value of the transfer column.
    source_runs: list[Run]
    carried_count: int  # Rules, elements, concepts and episodes carried to the target.
    warnings: list[str]


def run_trial(task: Task) -> Trial:
    """Run the target of `task` without transfer and, if it has sources, after training in them.

    Each world gets a new agent, so that only the selected knowledge is carried. Both runs in the
    target use the same seed, so they get the same episode seeds.
    """
    design, variant = task.design, task.variant
    target_runs, source_runs, carried_count = {}, [], 0
    trained_players: Players | None = None
    with collect_warnings() as messages:
        for number, stage in enumerate(variant.sources, 1):
            seed = derive_seed(task.seed, "source", number)
            with enter_stage(design, variant, stage, seed) as players:
                if trained_players:
                    players.absorb_knowledge(trained_players)
                source_runs.append(run_episodes(players, stage, f"source {number}", False))
            trained_players = players
        for condition in [WITH_TRANSFER] * bool(trained_players) + [WITHOUT_TRANSFER]:
            with enter_stage(design, variant, variant.target, task.seed) as players:
                if trained_players and condition == WITH_TRANSFER:
                    carried_count = players.absorb_knowledge(trained_players)
                title = CONDITION_TITLES[condition] if trained_players else variant.agent_name
                target_runs[condition] = run_episodes(
                    players, variant.target, title, task.has_replay
                )
    return Trial(target_runs, source_runs, carried_count, messages)


@contextmanager
def enter_stage(design: Design, variant: Variant, stage: Stage, seed: int) -> Iterator[Players]:
    """Yield the Players of `stage`, with the global random generators seeded from `seed`.

    Otherwise the results of a world or function that uses them would depend on the worker.
    """
    with ExitStack() as cleanup:
        cleanup.callback(random.setstate, random.getstate())
        cleanup.callback(np.random.set_state, np.random.get_state())
        random.seed(derive_seed(seed, "random"))
        np.random.seed(derive_seed(seed, "numpy"))
        yield cleanup.enter_context(Players(design, variant, stage, seed))


def run_episodes(players: Players, stage: Stage, title: str, has_replay: bool) -> Run:
    """Run the episodes of `stage`, and record the last if `has_replay`. `title` names the run."""
    rows: list[EpisodeRow] = []
    recordings: dict[str, Recording] = {}
    for number in range(1, stage.episode_count + 1):
        try:
            if has_replay and number == stage.episode_count:
                new_rows, recordings = players.record_episode(title)
            else:
                new_rows = players.run_episode()
        except Exception as error:
            error.add_note(f"{title}, episode {number}")
            raise
        rows += new_rows
    return Run(rows, recordings)
