"""Tests of `run_experiment`."""

import csv
import importlib
import random
import subprocess
import sys
from pathlib import Path

import pytest
from support.bandit import LEARNER_RULES, PULL_RULES

from cogarch import Agent, CogarchError, CogarchWarning
from cogarch.experiments import Source, Transfer, TrialError, run_experiment
from cogarch.experiments.runner.user_code import compute_code_fingerprint
from cogarch.world import Connection, load_world

pytestmark = pytest.mark.usefixtures("bandit_directory")
SCRIPT_WORLD = """
from bandit import Bandit
from cogarch.experiments.runner.user_code import compute_code_fingerprint
SCALE, NAMES = 2, {"a", "b", "c"}
from numpy.random import rand
class Scaled(Bandit):
    def reset(self, seed):
        self.scale = SCALE + len(NAMES) + rand()
        super().reset(seed)
def make_factory(best):
    return lambda: Scaled(best)
factory = make_factory(1)
"""


def run_bandit(agents="learner.soar", world="bandit:Bandit", **options):
    return run_experiment(agents, world, **{"episodes": 4, "seeds": 3, "jobs": 1} | options)


def get_column(results, name, table="episodes", **filters):
    return [row[name] for row in results.iter_rows(table) if filters.items() <= row.items()]


def test_trial_equals_plain_loop_with_same_seed_and_settings():
    results = run_bandit(
        episodes=20, seed=5, sweep={"decide epsilon": [0.1, 0.9], "scale": [2, 3]}, seeds=2
    )
    agent = Agent("learner.soar", seed=6)
    agent.settings["decide epsilon"] = 0.9
    episodes = Connection(agent, load_world("bandit:Bandit", scale=3), seed=6).run_episodes(20)
    filters = {"decide epsilon": 0.9, "scale": 3, "seed": 6}
    for name in "reward", "steps", "decisions", "outcome":
        assert get_column(results, name, **filters) == [getattr(item, name) for item in episodes]
    frame = results.to_dataframe()
    assert frame.shape == (2 * 2 * 2 * 20, 10)
    expected_means = frame.groupby(["decide epsilon", "scale"]).reward.mean()
    assert list(results.to_dataframe("summary").mean_reward) == pytest.approx(list(expected_means))


def test_all_forms_of_agents_and_worlds_give_equal_results():
    world_class = importlib.import_module("bandit").Bandit
    agent = Agent("learner.soar")
    agent.save("learner.agent")
    expected = get_column(run_bandit(options={"best": 2}), "outcome")
    for arguments, options in (
        ((agent, world_class), {"best": 2}),
        (("learner.agent", lambda: world_class(2)), {}),
        (({"mine": [Path("learner.soar")]}, world_class(2)), {}),
    ):
        assert get_column(run_bandit(*arguments, options=options), "outcome") == expected
    assert agent.statistics.decisions == 0 and not agent.values()


def test_swept_option_does_not_replace_builtin_column():
    row = next(run_bandit(sweep={"seed": [7]}).iter_rows())
    assert (row["world.seed"], row["seed"]) == (7, 0)


def test_files_are_independent_of_workers_despite_global_random_state(directory_reader):
    options = {"options": {"noise": 1}, "transfer": Transfer({"scale": 2}), "seeds": 4}
    random_state = random.getstate()
    run_bandit(out="serial", **options)
    assert random.getstate() == random_state
    run_bandit(out="parallel", jobs=2, **options)
    assert directory_reader(Path("serial")) == directory_reader(Path("parallel"))
    assert Path("serial/replays/learner.control.json").exists()


def test_control_equals_study_without_transfer_and_shares_episode_seeds():
    results = run_bandit(transfer=Transfer({"scale": 5}, episodes=40), seeds=6)
    assert get_column(results, "outcome", transfer="no") == get_column(
        run_bandit(seeds=6), "outcome"
    )
    transfer_seeds, control_seeds = (
        [outcome.split(":")[0] for outcome in get_column(results, "outcome", transfer=condition)]
        for condition in ("yes", "no")
    )
    assert transfer_seeds == control_seeds
    assert results.summary[0]["area_under_curve"] > 0 and results.summary[0]["carried"] == 3


@pytest.mark.parametrize("carry", [[], ["rules", "semantic", "episodic"]])
def test_values_are_carried_only_if_selected(carry):
    results = run_bandit(transfer=Transfer({"scale": 5}, episodes=20, carry=carry))
    outcomes = [get_column(results, "outcome", transfer=condition) for condition in ("yes", "no")]
    assert outcomes[0] == outcomes[1] and "nothing was carried" in results.summary[0]["notes"]


def test_working_memory_is_carried_through_sources_in_order():
    sources = [Source("bandit:Bandit", {"best": 2}, episodes=1), {"best": 0}]
    results = run_bandit(
        "memorizer.soar", transfer=Transfer(sources, episodes=2, memory=["note"]), seeds=1
    )
    assert get_column(results, "reward", "source-episodes") == [1, 0, 0]
    arms = [outcome[-1] for outcome in get_column(results, "outcome")]
    assert arms == ["2"] * 4 + ["1"] * 4


def test_sweep_applies_to_sources():
    sweep = {"source.best": [0, 1], "source episodes": [1, 3], "scale": [5]}
    results = run_bandit("memorizer.soar", transfer=Transfer({}, memory="note"), sweep=sweep)
    assert get_column(results, "source_steps", "summary", transfer="yes") == [1, 3, 1, 3]
    assert get_column(results, "mean_reward", "summary", transfer="yes") == [0, 0, 5, 5]
    assert set(get_column(results, "reward", "source-episodes")) == {5}


@pytest.mark.parametrize("kind", ["semantic", "episodic"])
def test_long_term_memory_is_carried_without_duplicating_initial_contents(kind):
    class Librarian(importlib.import_module("bandit").Bandit):
        def register_functions(self, agent):
            self.agent = agent

        def reset(self, seed):
            super().reset(seed)
            self.reward(len(getattr(self.agent, kind)))

    agent = Agent("learner.soar")
    agent.semantic.add({"color": "red"})
    agent.episodic.record()
    agent.add_rules("""
        smem --enable
        epmem --enable
        sp {remember (state <s> ^operator.arm ^smem.command <c>) --> (<c> ^store.color blue)}""")
    transfer = Transfer({}, episodes=3, carry=[kind])
    results = run_bandit(agent, Librarian, options={"scale": 0}, transfer=transfer, seeds=1)
    control_sizes = get_column(results, "reward", transfer="no")
    assert control_sizes[0] == 1 < control_sizes[3]
    assert get_column(results, "reward", transfer="yes")[0] == control_sizes[3]


def test_chunks_are_carried():
    Path("thinker.soar").write_text(f"""{PULL_RULES}
        chunk always
        sp {{propose (state <s> ^superstate nil ^io.input-link <in>) (<in> ^episode ^arm <arm>)
            --> (<s> ^operator <o> +) (<o> ^arm <arm>)}}
        sp {{prefer (state <s> ^impasse tie ^item <o> ^superstate <ss>) (<o> ^arm 1)
            --> (<ss> ^operator <o> >)}}""")
    results = run_bandit("thinker.soar", transfer=Transfer({}, carry="rules"), seeds=1, episodes=1)
    assert get_column(results, "decisions") == [1, 2]


def test_failed_trial_is_reported_and_others_are_kept(trial_counter):
    options = {"options": {"failing_seed": 1}, "out": "out"}
    with pytest.warns(CogarchWarning, match="learner, seed 1: ZeroDivisionError at bandit.py:18"):
        results = run_bandit(**options)
    assert set(get_column(results, "seed")) == {0, 2} and results.summary[0]["seeds"] == 2
    [failure] = csv.DictReader(Path("out/failures.csv").read_text().splitlines(keepends=True))
    assert failure["seed"] == "1" and "episode 1" in failure["error"]
    assert "seed 1: ZeroDivisionError" in Path("out/report.html").read_text()
    Path("repaired").touch()
    assert trial_counter(run_bandit, overwrite=True, **options) == 1
    assert not Path("out/failures.csv").exists() and not list(Path("out").glob("*.journal"))


def test_study_raises_if_all_trials_fail():
    Path("stop.soar").write_text(
        "sp {stop (state <s> ^superstate nil) --> (write |No arms.|) (interrupt)}"
    )
    with pytest.raises(TrialError, match=r"(?s)3 of 3 trials.*\(interrupt\).*wrote: No arms"):
        run_bandit("stop.soar", out="out")
    assert not Path("out").exists()


def test_resumed_study_writes_identical_files(trial_counter, directory_reader):
    options = {"transfer": Transfer({"scale": 0.1}), "options": {"noise": 1}}
    run_bandit(out="uninterrupted", **options)
    trial_counter(run_bandit, 2, out="resumed", **options)
    assert trial_counter(run_bandit, out="resumed", **options) == 1
    assert directory_reader(Path("resumed")) == directory_reader(Path("uninterrupted"))


def test_each_change_of_inputs_starts_new_journal(trial_counter):
    def creates_new_journal(**options):
        journal_count = len(list(Path().glob("out/*.journal")))
        trial_counter(run_bandit, 1, out="out", **{"seeds": 20} | options)
        return len(list(Path().glob("out/*.journal"))) > journal_count

    assert creates_new_journal() and not creates_new_journal(window=2)
    Path("bandit.py").write_text(Path("bandit.py").read_text().replace("= 0\n", "= 10\n"))
    del sys.modules["bandit"]
    assert creates_new_journal()
    Path("learner.soar").write_text(LEARNER_RULES.replace("= 0", "= 1"))
    assert creates_new_journal()
    for text in "a", "b":
        Path("data.txt").write_text(text)
        assert creates_new_journal(options={"seed": "data.txt"})
    for options in (
        {"episodes": 5},
        {"seed": 1},
        {"keep_memory": True},
        {"settings": {"decide epsilon": 0.5}},
        {"sweep": {"best": [2]}},
        {"functions": {"luck": lambda: 1}},
        {"functions": {"luck": lambda: 2}},
        {"transfer": Transfer({})},
        {"transfer": Transfer({}, carry=[])},
        {"transfer": Transfer({"best": 2})},
    ):
        assert creates_new_journal(**options), options
    assert not creates_new_journal(transfer=Transfer({}, threshold=1))


@pytest.mark.parametrize(
    "change",
    [("= 2,", "= 3,"), ("SCALE +", "SCALE *"), ("factory(1)", "factory(2)"), ('"c"', '"d"')],
)
def test_fingerprint_covers_code_globals_and_closures_of_script(change):
    def compute_script_fingerprint(source):
        exec(source, namespace := {"__name__": "__main__"})
        return compute_code_fingerprint(namespace["factory"])

    expected = compute_script_fingerprint(SCRIPT_WORLD)
    assert compute_script_fingerprint(f"\n{SCRIPT_WORLD}\njobs = 2") == expected
    assert compute_script_fingerprint(SCRIPT_WORLD.replace(*change)) != expected


def test_fingerprint_is_equal_in_every_process(monkeypatch):
    Path("script.py").write_text(f"{SCRIPT_WORLD}print(compute_code_fingerprint(factory))")
    outputs = set()
    for hash_seed in "1", "2":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        outputs.add(subprocess.check_output([sys.executable, "script.py"]))
    assert len(outputs) == 1


def test_environment_registered_in_script_runs_in_workers():
    gymnasium = pytest.importorskip("gymnasium")
    entry_point = "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv"
    gymnasium.register("TinyLake-v0", entry_point, max_episode_steps=9, kwargs={"desc": ["SFG"]})
    try:
        serial, parallel = (
            list(run_bandit("gym/q-learning", "gym:TinyLake-v0", jobs=jobs).iter_rows())
            for jobs in (1, 2)
        )
    finally:
        del gymnasium.registry["TinyLake-v0"]
    assert serial == parallel and len(serial) == 12


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"episodes": 0}, "episodes must be an integer from 1"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"window": 5}, "window must be an integer from 1 to 4"),
        ({"sweep": {"rl learning-rat": [1]}}, "Did you mean rl learning-rate"),
        ({"sweep": {"rl learning-rate": [2]}}, "not 2"),
        ({"sweep": {"best": 1}}, "sweep.best must be a list"),
        ({"sweep": {"bets": [1]}}, "Valid options: best"),
        ({"sweep": {"source.best": [1]}}, "requires a transfer"),
        ({"transfer": Transfer([])}, "one or more worlds"),
        ({"transfer": Transfer({}, carry=["value"])}, "Did you mean values"),
        ({"transfer": Transfer("bandit:Bandi")}, "Did you mean Bandit"),
        ({"agents": ["learner.soar"] * 2}, "more than once"),
        ({"agents": 3}, "An agent must be"),
        ({"world": 3}, "world must be a name"),
    ],
)
def test_invalid_argument_is_rejected_before_any_trial(options, expected_message):
    with pytest.raises(CogarchError, match=expected_message) as raised:
        run_bandit(**options)
    assert raised.type is not TrialError
