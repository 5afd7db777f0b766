"""Tests of recording, replay and the recording file format."""

import json
import pickle
from random import Random

import pytest

from cogarch import Agent, CogarchError, CogarchWarning
from cogarch.commands.context import HANDLERS
from cogarch.world import Connection, Refused, World, command
from cogarch.world.recording import Recorder, Recording, RecordingError
from cogarch.world.replay import replay

RULES = """
rl --set learning on
decide indifferent-selection --epsilon-greedy
sp {propose (state <s> ^superstate nil ^io.input-link <in>) (<in> ^time ^way <way>)
    --> (<s> ^operator <o> +) (<o> ^name move ^way <way>)}
sp {value :template (state <s> ^operator <o> + ^io.input-link.at.0 <x>) (<o> ^way <way>)
    --> (<s> ^operator <o> = 0)}
sp {apply (state <s> ^operator.way <way> ^io <io>) (<io> ^output-link <out>)
    --> (<out> ^move.way <way>)}
"""
COUNTER_RULES = """
sp {init (state <s> ^superstate nil -^count) --> (<s> ^operator <o> +) (<o> ^name init)}
sp {begin (state <s> ^operator.name init) --> (<s> ^count 0)}
sp {propose (state <s> ^count <n>) --> (<s> ^operator <o> +) (<o> ^name add ^to <n>)}
sp {add (state <s> ^operator.name add ^count <n>) --> (<s> ^count <n> - (+ <n> 1))}
sp {done (state <s> ^count 5) --> (halt)}
"""


class StochasticWorld(World):
    """A world whose moves fail at random. Unless `is_seeded`, only a recording reproduces a run."""

    def __init__(self, is_seeded=True):
        self.is_seeded = is_seeded

    def reset(self, seed):
        self.random, self.x, self.time = Random(seed if self.is_seeded else None), 0, 0

    def perceive(self):
        return {"at": (self.x, 0.5), "time": self.time, "way": [-1, 1], "": {"odd key": True}}

    @command
    def move(self, way):
        self.time += 1
        self.reward(-1)
        if self.x + way < 0:
            raise Refused("wall")
        self.x += way * (self.random.random() < 0.8)
        if self.x == 3:
            self.terminate("top")
        return {"height": self.x}


@pytest.fixture
def rule_file(tmp_path):
    """The path of a temporary file that contains RULES."""
    path = tmp_path / "agent.soar"
    path.write_text(RULES)
    return path


def replace_in_file(path, old, new):
    """Replace `old` with `new` in the file at `path`, asserting that `old` occurs."""
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def record_episodes(rule_file, episode_count=3, world=None, functions=None, seed=1, **options):
    """Record `episode_count` episodes of `rule_file` in `world`, by default a StochasticWorld."""
    connection = Connection(
        Agent(rule_file, seed=seed, functions=functions), world or StochasticWorld(), seed=1
    )
    with Recorder(connection) as recorder:
        connection.run_episodes(episode_count, **options)
    return recorder.recording


def record_without_world(path, text, decisions=None):
    """Write the rules `text` to `path`, and record a run of at most `decisions` decisions."""
    path.write_text(text)
    agent = Agent(path, seed=1)
    with Recorder(agent) as recorder:
        agent.run(decisions)
    return recorder.recording


@pytest.mark.parametrize("seed", range(12))
def test_any_episode_range_of_rl_run_replays_from_file(rule_file, tmp_path, seed):
    random = Random(seed)

    def run_episode():
        if random.random() < 0.3:
            connection.agent.seed(random.random())
        limit = random.choice([None, None, 0, 1, 4])
        return connection.run_episode(keep_memory=random.random() < 0.5, max_decisions=limit)

    connection = Connection(Agent(rule_file, seed=seed), StochasticWorld(), seed=seed)
    connection.agent.settings["soar stop-phase"] = random.choice(["input", "decide", "apply"])
    for _ in range(seed % 3):
        run_episode()
    with Recorder(connection) as recorder:
        episodes = [run_episode() for _ in range(4)]
    pickle.loads(pickle.dumps(recorder.recording)).save(tmp_path / "run.json")
    result = replay(Recording.load(tmp_path / "run.json"))
    assert (result.departure, result.changes, result.missing) == (None, [], [])
    assert result.decisions >= sum(episode.decisions for episode in episodes) > 0
    assert result.agent.values() == connection.agent.values()


def test_recording_does_not_change_the_run(rule_file):
    connection = Connection(Agent(rule_file, seed=1), StochasticWorld(), seed=1)
    lengths = [episode.decisions for episode in connection.run_episodes(3)]
    assert [episode["length"] for episode in record_episodes(rule_file).episodes] == lengths


def test_replay_requires_no_world_or_functions(rule_file):
    rule_file.write_text(
        rule_file.read_text()
        + "sp {guess (state <s> ^operator <o> +) (<o> ^way <w>)"
        + " --> (<s> ^operator <o> = (guess <w> (same <s>)))}"
    )
    functions = {"guess": lambda way, _: way * Random().random(), "same": lambda state: state}
    recording = record_episodes(
        rule_file, world=StochasticWorld(is_seeded=False), functions=functions
    )
    assert replay(recording).departure is None
    replace_in_file(rule_file, "(guess <w> ", "(guess 7 ")
    assert replay(recording).departure == (1, 0, "no such call", "a rule calls (guess 7 <object>)")
    recording.calls["(same <object>)"][0] = ["", 1]
    with pytest.raises(RecordingError, match="damaged"):
        replay(recording, rules=[])


def test_report_names_changed_rule_and_first_divergence(tmp_path):
    path = tmp_path / "counter.soar"
    recording = record_without_world(path, COUNTER_RULES)
    path.write_text(
        COUNTER_RULES
        + "sp {rest (state <s> ^count 2) --> (<s> ^operator <o> + >) (<o> ^name rest)}"
    )
    assert str(replay(recording)) == (
        "Rule rest is new.\nThe run departs at decision 4 of episode 1.\n"
        "  recorded: operator add ^to 2\n  now:      operator rest"
    )
    assert replay(recording, rules=[]).departure is None


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("<n> 1", "<n> 2", (1, 3, "operator add ^to 1", "operator add ^to 2")),
        ("count 5", "count 3", (1, 5, "operator add ^to 3", "the episode has ended (halted)")),
        ("count 5", "count 9", (1, 6, "the episode ends (halted)", "the episode continues")),
        (
            "^name add ^to",
            "^name ad ^to",
            (1, 2, "operator add ^to 0", "operator ad ^to 0"),
        ),
        (
            "sp {begin",
            "# {begin",
            (1, 2, "operator add ^to 0", "an impasse (operator no-change) at level 2"),
        ),
    ],
)
def test_each_divergence_type_is_detected(tmp_path, old, new, expected):
    recording = record_without_world(tmp_path / "counter.soar", COUNTER_RULES)
    replace_in_file(tmp_path / "counter.soar", old, new)
    assert replay(recording).departure == expected


@pytest.mark.parametrize("seed", range(8))
def test_divergence_matches_first_difference_from_new_run(tmp_path, seed):
    def format_proposal_rule(name):
        return (
            f"sp {{{name} (state <s> ^count <n>) --> (<s> ^operator <o> + =) (<o> ^name {name})}}"
        )

    random, path = Random(seed), tmp_path / "a.soar"
    names = random.sample("abcde", 4)
    common_rules = """sp {begin (state <s> ^superstate nil -^count) --> (<s> ^operator <o> +)}
        sp {zero (state <s> ^operator -^count) --> (<s> ^count 0)}
        sp {add (state <s> ^operator.name ^count <n>) --> (<s> ^count <n> - (+ <n> 1))}"""
    before = record_without_world(
        path, "\n".join([*map(format_proposal_rule, names), common_rules]), 12
    )
    index = random.randrange(3)
    names[index : index + 2] = random.choice([[names[index + 1], names[index]], ["f", "g"]])
    after = record_without_world(
        path, "\n".join([*map(format_proposal_rule, names), common_rules]), 12
    )
    pairs = zip(before.episodes[0]["decisions"], after.episodes[0]["decisions"], strict=True)
    assert replay(before).departure.decision == next(old[0] for old, new in pairs if old != new)


def test_different_command_after_same_decision_is_divergence(rule_file):
    recording = record_episodes(rule_file)
    replace_in_file(rule_file, "^move.way <way>", "^move.way 5")
    divergence = replay(recording).departure
    assert (divergence.decision, divergence.replayed) == (1, "command ^move (^way 5)")


def test_changed_setting_is_applied(rule_file):
    recording = record_episodes(rule_file, episode_count=5)
    replace_in_file(rule_file, "learning on", "learning off")
    result = replay(recording)
    assert result.changes == ["`rl learning` was True, and is now False."]
    assert result.departure


def test_added_elaborations_cause_no_divergence(rule_file):
    recording = record_episodes(rule_file)
    replace_in_file(rule_file, "^name move", "^name move ^note <fresh> ^kind step")
    rule_file.write_text(
        "# Notes\nsp {tag (state <s> ^io) --> (<s> ^other <o>)}" + rule_file.read_text()
    )
    result = replay(recording)
    assert result.changes == ["Rule tag is new.", "Rule propose has changed."]
    assert result.departure is None


def test_missing_rule_file_is_reported_and_recorded_rules_are_used(rule_file):
    recording = record_episodes(rule_file)
    rule_file.unlink()
    result = replay(recording)
    assert result.departure is None and result.missing == [str(rule_file)]
    assert "The rules in the recording were used" in str(result)


def test_rule_file_paths_are_relative_to_recording(rule_file, tmp_path):
    (tmp_path / "old").mkdir()
    rule_file = rule_file.rename(tmp_path / "old" / "agent.soar")
    record_episodes(rule_file).save(tmp_path / "old" / "runs" / "run.json")
    (tmp_path / "old").rename(tmp_path / "new")
    recording = Recording.load(tmp_path / "new" / "runs" / "run.json")
    assert recording.files == [str(tmp_path / "new" / "agent.soar")]


def test_stuck_and_unfinished_runs_replay(tmp_path):
    with pytest.warns(CogarchWarning):
        stuck_recording = record_without_world(tmp_path / "a.soar", "soar max-goal-depth 5")
    assert (stuck_recording.episodes[0]["ending"], replay(stuck_recording)[:2]) == (
        "stuck",
        (None, 5),
    )
    assert replay(record_without_world(tmp_path / "b.soar", COUNTER_RULES, 3))[:2] == (None, 3)


def test_replay_skips_commands_with_external_effects(tmp_path, monkeypatch):
    def record_call(context, words):
        yield
        calls.append(words)

    calls = []
    monkeypatch.setitem(HANDLERS, "echo", record_call)
    text = COUNTER_RULES + "echo a\nsp {go (state <s> ^count 1) --> (cmd echo b) (cmd excise done)}"
    recording = record_without_world(tmp_path / "a.soar", text, 10)
    assert calls == [["a"], ["b"]]
    assert replay(recording)[:2] == (None, 10)
    assert calls == [["a"], ["b"]]


def test_recording_cannot_start_mid_episode(rule_file):
    connection = Connection(Agent(rule_file), StochasticWorld())
    connection.run(1)
    with Recorder(connection), pytest.raises(RecordingError, match="begins with an episode"):
        connection.run(1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"sp {a}", "is not a recording"),
        (b"[" * 100_000, "is not a recording"),
        (b'{"format": "cogarch recording", "version": 4}', "has format 4.*Upgrade"),
        (b'{"format": "cogarch recording", "version": 1}', "is damaged"),
    ],
    ids=["rules", "deep", "newer", "empty"],
)
def test_invalid_recording_file_is_rejected(tmp_path, content, message):
    (tmp_path / "run.json").write_bytes(content)
    with pytest.raises(RecordingError, match=message):
        Recording.load(tmp_path / "run.json")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("at", True, r"Expected `int`, got `bool` - at `\$.episodes\[0\].steps\[1\].at`"),
        ("commands", [["^move"]], "length 2"),
        ("ending", "won", "'won'"),
        ("perception", -1, "perception index -1 is not in range"),
        ("shapes", [0], "shape index 0 is not in range"),
    ],
)
def test_invalid_step_field_is_rejected_with_cause(rule_file, tmp_path, key, value, message):
    recording = record_episodes(rule_file, 1, max_decisions=3)
    recording.episodes[0]["steps"][1][key] = value
    recording.save(tmp_path / "run.json")
    with pytest.raises(RecordingError, match=f"run.json is damaged .*{message}"):
        Recording.load(tmp_path / "run.json")


def test_mutated_recording_replays_or_raises_cogarch_error(rule_file, tmp_path):
    text, random = record_episodes(rule_file, 2, max_decisions=3).to_json(tmp_path), Random(1)
    rejected_count = 0
    for _ in range(120):
        data = container = json.loads(text)
        while True:
            key = random.choice(
                list(container) if type(container) is dict else range(len(container))
            )
            if (
                not (type(container[key]) in (dict, list) and container[key])
                or random.random() < 0.1
            ):
                break
            container = container[key]
        container[key] = random.choice([None, -1, 2.5, "x", "\0", [], {}, [[1]], {"": 1}, 10**30])
        (tmp_path / "run.json").write_text(json.dumps(data))
        try:
            str(replay(Recording.load(tmp_path / "run.json")))
        except CogarchError:
            rejected_count += 1
    assert rejected_count > 60


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reformatted_and_reencoded_recording_replays(rule_file, tmp_path, encoding):
    recording = record_episodes(rule_file)
    text = json.dumps(json.loads(recording.to_json(tmp_path)), indent=2)
    (tmp_path / "run.json").write_text(text.replace("-1.0,", "-1,"), encoding, newline="\r\n")
    assert replay(Recording.load(tmp_path / "run.json"))[:3] == replay(recording)[:3]


def test_recording_exceeding_limit_is_rejected_at_load(tmp_path):
    recording = record_without_world(tmp_path / "a.soar", "soar wait-snc on", 3)
    recording.episodes[0]["length"] = 10**15
    recording.save(tmp_path / "run.json")
    with pytest.raises(RecordingError, match="has more than 10,000,000 idle decisions"):
        Recording.load(tmp_path / "run.json")
    with open(tmp_path / "run.json", "r+b") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(RecordingError, match="larger than 1,000,000,000 bytes"):
        Recording.load(tmp_path / "run.json")


def test_generator_state_is_omitted_unless_reseeded(rule_file):
    episodes = record_episodes(rule_file, max_decisions=2).episodes
    assert [episode["generator"] for episode in episodes] == [None] * 3
