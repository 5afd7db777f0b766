"""Tests of recording and replaying agents that use semantic and episodic memory."""

import pytest

from cogarch import Agent
from cogarch.world.recording import Recorder, Recording, RecordingError
from cogarch.world.replay import replay

RULES = """
smem --enable
epmem --enable
smem --add {(<a> ^kind dog ^name rex) (<b> ^kind cat ^name tom)}
sp {ask (state <s> ^superstate nil ^smem.command <c>) --> (<c> ^query.kind dog)}
sp {greet (state <s> ^smem.result.retrieved.name <name> -^greeted)
    --> (<s> ^operator <o> +) (<o> ^name greet ^whom <name>)}
sp {greeted (state <s> ^operator.whom <name> ^epmem.command <c>)
    --> (<s> ^greeted <name>) (<c> ^query.greeted <name>)}
sp {recall (state <s> ^epmem.result.memory-id <n>) --> (<s> ^operator <o> +) (<o> ^episode <n>)}
sp {done (state <s> ^operator.episode) --> (halt)}
"""


@pytest.fixture
def rule_file(tmp_path, monkeypatch):
    """The path of a file that contains RULES, in a temporary working directory."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.soar").write_text(RULES)
    return tmp_path / "a.soar"


def record_run(agent):
    """Record `agent` until it halts, and return the recording after saving and loading it."""
    with Recorder(agent) as recorder:
        assert agent.run(20).reason == "halted"
    recorder.recording.save("run.json")
    return Recording.load("run.json")


def test_replay_with_both_memories_detects_changed_semantic_contents(rule_file):
    recording = record_run(Agent(rule_file))
    result = replay(recording)
    assert (result.departure, result.changes) == (None, [])
    rule_file.write_text(RULES.replace("rex", "fido"))
    result = replay(recording)
    assert result.changes == ["The facts in semantic memory have changed."]
    assert result.departure.replayed == "operator greet ^whom fido"


def test_disabling_memory_causes_divergence(rule_file):
    recording = record_run(Agent(rule_file))
    rule_file.write_text(RULES.replace("epmem --enable", "epmem --set learning off"))
    result = replay(recording)
    assert result.changes == ["`epmem learning` was True, and is now False."]
    assert result.departure


def test_changed_semantic_contents_are_rejected_if_memory_was_modified(rule_file):
    agent = Agent(rule_file)
    agent.command("smem --add {(<c> ^kind fish)}")
    recording = record_run(agent)
    assert replay(recording).departure is None
    rule_file.write_text(RULES.replace("rex", "fido"))
    with pytest.raises(RecordingError, match="facts of `smem --add` have changed"):
        replay(recording)


def test_replay_opens_no_database_and_writes_no_file(rule_file):
    database_commands = "smem --set path s.db\nepmem -s database file\nepmem -s path e.db\n"
    rule_file.write_text(database_commands + RULES + "smem --export x.soar\nsmem -b b.db\n")
    recording = record_run(Agent(rule_file))
    (rule_file.parent / "elsewhere").mkdir()
    moved_file = rule_file.rename(rule_file.parent / "elsewhere" / "a.soar")
    result = replay(recording, [moved_file])
    assert (result.departure, result.changes) == (None, [])
    assert list(moved_file.parent.iterdir()) == [moved_file]
