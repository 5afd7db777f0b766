"""Tests of the bundled navigation agents and their training."""

import pytest

from cogarch import Agent
from cogarch.domains.navigation import Navigation
from cogarch.domains.navigation.policies import Trajectory, choose_homing_turn, run_policy
from cogarch.domains.navigation.simulation import TURNS, Outcome
from cogarch.domains.navigation.training import ModelSettings, Trainer
from cogarch.experiments.navigation.fitting import fit_trace
from cogarch.experiments.navigation.learners import Learner
from cogarch.experiments.navigation.traces import EXAMPLE_TRACE_PATH
from cogarch.experiments.runner.errors import StudyError
from cogarch.models import install
from cogarch.world import Connection, load_world

SONAR_CLASSES = ["mine-close", "mine-fairly-close", "mine-mid", "mine-far", "no-mines"]


def iter_decisions(agent, episode_count=3):
    """Run `episode_count` episodes, and yield each step's readings and the turn of `agent`."""
    world, readings = Navigation(), []
    with Connection(agent, world) as connection:
        connection.on_step.append(lambda: readings.append(world.simulation.readings))
        for seed in range(episode_count):
            readings.clear()
            assert connection.run_episode(seed=seed).outcome
            yield from [
                (before, after[10]) for before, after in zip(readings, readings[1:], strict=False)
            ]


def train_agent(agent_name, episode_count):
    """Train the bundled agent `agent_name`, and return the agent and its models."""
    learner = Learner(f"navigation/{agent_name}", seed=1)
    learner.train(episode_count)
    learner.connection.close()
    return learner.agent, learner.models


def select_best_turns(score_turn):
    """Return all turns that maximize `score_turn`."""
    return [turn for turn in TURNS if score_turn(turn) == max(map(score_turn, TURNS))]


@pytest.mark.parametrize(
    ("agent_name", "relevant_sonars"), [("a-rel", slice(2, 5)), ("a-remrel", slice(7))]
)
def test_action_model_agents_choose_best_turn_of_active_tree(agent_name, relevant_sonars):
    agent, models = train_agent(agent_name, 20)
    tied_turns = set()
    for readings, turn in iter_decisions(agent, 6):
        if min(readings[relevant_sonars]) < 150:
            best_turns = select_best_turns(
                lambda candidate_turn, current_readings=readings: SONAR_CLASSES.index(
                    models["sonar-tree"](candidate_turn, *current_readings)
                )
            )
        else:
            best_turns = select_best_turns(
                lambda candidate_turn, current_readings=readings: (
                    -abs(models["bearing-tree"](candidate_turn, *current_readings))
                )
            )
        assert turn in best_turns
        if len(best_turns) == 3:
            tied_turns.add(turn)
    assert tied_turns == set(TURNS)


@pytest.mark.parametrize("agent_name", ["q-rel", "q-remrel-epochs"])
def test_q_agents_choose_turn_with_highest_value(agent_name):
    agent, models = train_agent(agent_name, 3)
    for readings, turn in iter_decisions(agent):
        assert turn in select_best_turns(
            lambda candidate_turn, current_readings=readings: models["q-value"](
                candidate_turn, *current_readings
            )
        )


def test_online_agent_chooses_clear_turn_with_minimum_bearing_error():
    agent, models = train_agent("online", 3)
    obstructed_count = 0
    for readings, turn in iter_decisions(agent):
        clearances = {
            candidate_turn: min(
                models["next-sonar"](f"sonar-{sonar_number}", candidate_turn, *readings[:7])
                for sonar_number in (3, 4, 5)
            )
            for candidate_turn in TURNS
        }
        bearing_errors = {
            candidate_turn: abs(readings[8] + models["bearing-change"](candidate_turn))
            for candidate_turn in TURNS
        }
        clear_turns = [
            candidate_turn
            for candidate_turn in TURNS
            if clearances[candidate_turn] >= min(150, readings[7])
        ]
        assert turn == (
            min(clear_turns, key=bearing_errors.get)
            if clear_turns
            else max(TURNS, key=clearances.get)
        )
        obstructed_count += len(clear_turns) < 3
    assert obstructed_count


@pytest.mark.parametrize(
    ("agent_name", "episode_count", "min_success_percent"),
    [("a-rel", 100, 65), ("a-remrel", 100, 90), ("online", 5, 95)],
)
def test_trained_agents_reach_minimum_success_rate(agent_name, episode_count, min_success_percent):
    learner = Learner(f"navigation/{agent_name}")
    learner.train(episode_count)
    assert sum(learner.test(number).reward for number in range(60)) / 0.6 >= min_success_percent


def test_homing_rules_match_homing_policy():
    connection = Connection(Agent("navigation/homing"), load_world("navigation"))
    episodes = [connection.run_episode(seed=seed) for seed in range(20)]
    trajectories = [run_policy(choose_homing_turn, seed) for seed in range(20)]
    assert [(episode.outcome, episode.steps) for episode in episodes] == [
        (trajectory.outcome, len(trajectory.readings) - 1) for trajectory in trajectories
    ]
    assert {(episode.outcome, episode.reward) for episode in episodes} == {
        ("target", 1),
        ("mine", 0),
    }


def test_chunks_replace_model_calls_for_repeated_inputs():
    agent, models = train_agent("a-chunk", 30)
    calls = []
    for model_name, tree in models.items():
        install(agent, model_name, lambda *values, tree=tree: calls.append(values) or tree(*values))
    agent.seed(0)
    first_run = list(iter_decisions(agent))
    assert len(calls) == len(set(calls)) == len(agent.chunks) < 3 * len(first_run) / 2
    for readings, turn in first_run:
        if min(readings[:7]) < 150:
            tree, bands = models["banded-sonar-tree"], [distance // 75 for distance in readings[:7]]
            assert turn in select_best_turns(
                lambda candidate_turn, tree=tree, bands=bands: SONAR_CLASSES.index(
                    tree(candidate_turn, *bands)
                )
            )
        else:
            assert turn in select_best_turns(
                lambda candidate_turn, current_readings=readings: (
                    -abs(models["plain-bearing-tree"](candidate_turn, current_readings[8]))
                )
            )
    calls.clear()
    agent.seed(0)
    assert len(list(iter_decisions(agent))) > 100 and len(calls) < 30


def test_further_training_excises_chunks():
    learner = Learner("navigation/a-chunk")
    learner.train(5)
    learner.test(0)
    assert learner.agent.chunks
    learner.train(6)
    assert not learner.agent.chunks


def test_generated_rules_choose_same_turns_as_fitted_tree(tmp_path):
    trace_fit = fit_trace(EXAMPLE_TRACE_PATH)
    (tmp_path / "pilot.soar").write_text(trace_fit.generate_rules("entropy"))
    steps = list(iter_decisions(Agent(tmp_path / "pilot.soar")))
    assert all(turn == trace_fit.methods["entropy"].tree(*readings) for readings, turn in steps)
    assert {turn for _, turn in steps} == set(TURNS)


def test_training_data_is_shared_and_training_is_incremental():
    incremental_learner, batch_learner, tree_learner = (
        Learner(f"navigation/{agent_name}") for agent_name in ("q-rel", "q-rel", "a-remrel")
    )
    incremental_learner.train(2)
    for learner in (incremental_learner, batch_learner, tree_learner):
        learner.train(4)
    assert incremental_learner.trainer.steps == tree_learner.trainer.steps
    assert [after[10] for _, after in tree_learner.trainer.steps[:3]] == [0, 0, 0]
    sample = (0, *tree_learner.trainer.steps[9][0])
    assert incremental_learner.models["q-value"](*sample) == batch_learner.models["q-value"](
        *sample
    )


@pytest.mark.parametrize("outcome", Outcome)
def test_reward_and_sonar_class_depend_on_relevant_sonars(outcome):
    after = (0, 0, 220, 110, 0, 0, 0, 500, -90, 9, 32, 20)
    trainer = Trainer(ModelSettings(), 0)
    trainer.add_trajectory(Trajectory([(220,) * 12, after], outcome))
    (transition,) = trainer.transitions
    assert transition[1:] == (32, -0.5, after if outcome is Outcome.FUEL else None)
    assert trainer.classify_clearance(after) == "mine-mid"


def test_user_rules_select_relevant_sonars(tmp_path):
    rule_path = tmp_path / "mine.soar"
    template = (
        "source navigation/action-models\nsp {a (state <s> ^type state) --> (<s> ^relevant %s)}"
    )
    rule_path.write_text(template % "sonar-4 sonar-2")
    learner = Learner(rule_path)
    assert (learner.trainer.relevant_indices, learner.required_models) == (
        [1, 3],
        ["sonar-tree", "bearing-tree"],
    )
    rule_path.write_text(template % "sonar-9")
    with pytest.raises(StudyError, match="not sonar-9"):
        Learner(rule_path)
