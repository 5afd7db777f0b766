"""Replay compares choices and commands at any size and depth, and ignores elaborations."""

import pytest

from cogarch import Agent
from cogarch.world import Connection, World, command
from cogarch.world.recording import Recorder
from cogarch.world.replay import replay

CELLS = " ".join(map(str, range(40)))
TEMPLATE = """
sp {{objects (state <s> ^superstate nil) --> {objects}}}
sp {{propose (state <s> ^superstate nil {test}) --> (<s> ^operator <o> +) (<o> ^name take ^it <x>)}}
sp {{apply (state <s> ^operator.name take) --> (halt)}}
"""
# The objects, the recorded test, and the edited test.
CHOICES = {
    "large": (
        f"(<s> ^b <a> <b>) (<a> ^n 1 ^cell {CELLS}) (<b> ^n 2 ^cell {CELLS})",
        "^b <x>) (<x> ^n 1",
        "^b <x>) (<x> ^n 2",
    ),
    "deep": (
        "(<s> ^b <a> <b>) (<a> ^p.q.r.s.n 1) (<b> ^p.q.r.s.n 2)",
        "^b <x>) (<x> ^p.q.r.s.n 1",
        "^b <x>) (<x> ^p.q.r.s.n 2",
    ),
    "cyclic": (
        "(<s> ^b <a> <b> <c>) (<a> ^next <b>) (<b> ^next <c>) (<c> ^next <a> ^n 1)",
        "^b <x>) (<x> ^next.n 1",
        "^b <x>) (<x> ^next.next.n 1",
    ),
    "other attributes": (
        "(<s> ^b <a> <b>) (<a> ^big yes) (<b> ^small yes)",
        "^b <x>) (<x> ^big",
        "^b <x>) (<x> ^small",
    ),
    "equal contents": (
        "(<s> ^left <a> ^right <b>) (<a> ^n 1) (<b> ^n 1)",
        "^left <x>",
        "^right <x>",
    ),
}
ELABORATIONS = [
    "sp {note (state <s> ^operator <o> +) (<o> ^it <x>) --> (<x> ^note <a> ^n 9) (<a> ^of <x>)}",
    f"sp {{note (state <s> ^operator <o> +) --> (<o> ^cell {CELLS})}}",
    "sp {a (state <s> ^superstate nil) --> (<s> ^x <a> <b> <c> <p> <q> <r> <o> <s1>)}",
]


def record_choice(path, objects, test):
    path.write_text(TEMPLATE.format(objects=objects, test=test))
    agent = Agent(path, seed=1)
    with Recorder(agent) as recorder:
        agent.run(3)
    return recorder.recording


@pytest.mark.parametrize("case", CHOICES)
def test_changed_choice_is_a_divergence(tmp_path, case):
    objects, recorded_test, edited_test = CHOICES[case]
    recording = record_choice(path := tmp_path / "a.soar", objects, recorded_test)
    path.write_text(TEMPLATE.format(objects=objects, test=edited_test))
    result = replay(recording)
    assert (result.departure[:2], result.decisions) == ((1, 1), 0)
    assert result.departure.recorded != result.departure.replayed


@pytest.mark.parametrize("case", CHOICES)
@pytest.mark.parametrize("elaboration", ELABORATIONS, ids=["object", "operator", "renumbering"])
def test_elaboration_is_no_divergence(tmp_path, case, elaboration):
    recording = record_choice(path := tmp_path / "a.soar", *CHOICES[case][:2])
    if case == "cyclic":  # A further ^n would change what the proposal matches.
        elaboration = elaboration.replace("^n 9", "")
    path.write_text(elaboration + path.read_text())
    assert replay(recording)[:2] == (None, 1)


def test_renumbering_onto_a_similar_object_is_no_divergence(tmp_path):
    objects = "(<s> ^b <b1> <b2>) (<b1> ^key.n 1) (<b2> ^key.n 2)"
    recording = record_choice(path := tmp_path / "a.soar", objects, "^b <x>) (<x> ^key.n 2")
    path.write_text(
        "sp {a (state <s> ^superstate nil) --> (<s> ^extra <b>)}"
        "sp {b (state <s> ^operator <o> +) (<o> ^it <x>) --> (<x> ^chosen yes)}" + path.read_text()
    )
    assert replay(recording)[:2] == (None, 1)


def test_renumbering_onto_an_empty_object_is_no_divergence(tmp_path):
    recording = record_choice(path := tmp_path / "a.soar", "(<s> ^b <b>) (<b> ^n 1)", "^b <x>")
    path.write_text(
        "sp {a (state <s> ^superstate nil) --> (<s> ^extra <b>)}"
        f"sp {{b (state <s> ^b <x>) --> (<x> ^cell {CELLS})}}" + path.read_text()
    )
    assert replay(recording)[:2] == (None, 1)


class Sink(World):
    @command
    def send(self, data):
        self.terminate()


def test_changed_value_deep_in_a_cyclic_command_is_a_divergence(tmp_path):
    rules = """sp {send (state <s> ^io.output-link <out>)
        --> (<out> ^send.data <d>) (<d> ^self <d> ^p.q.color red)}"""
    (path := tmp_path / "a.soar").write_text(rules)
    connection = Connection(Agent(path), Sink())
    with Recorder(connection) as recorder:
        connection.run_episode()
    path.write_text(rules.replace("red", "blue"))
    assert replay(recorder.recording).departure.replayed.endswith("a nested ^color blue")


def test_wm_edit_by_a_rule_replays(tmp_path):
    objects, test = "(cmd wm add <s> |^b| 1)", "^b <x>"
    assert replay(record_choice(tmp_path / "a.soar", objects, test))[:2] == (None, 1)


def test_run_continues_after_a_recorded_function_exception(tmp_path):
    (path := tmp_path / "a.soar").write_text("sp {a (state <s> ^superstate nil) --> (<s> ^x (f))}")
    agent = Agent(path, functions={"f": lambda: 1 / 0})
    with Recorder(agent) as recorder:
        with pytest.raises(ZeroDivisionError):
            agent.run(1)
        agent.run(2)
    assert replay(recorder.recording)[:2] == (None, 2)
