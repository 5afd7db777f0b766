"""Tests of loading rule files and rule text."""

import os

import pytest

from cogarch import Agent, CogarchWarning, CommandError, LoadError


def format_rule(name, value=1):
    """Return the text of a rule `name` that adds `^name value` to the top state."""
    return f"sp {{{name} (state <s> ^superstate nil) --> (<s> ^{name} {value})}}\n"


def write_file(directory, name, text):
    """Write `text` to the relative path `name` in `directory`, and return the full path."""
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_source_paths_are_relative_to_the_sourcing_file(tmp_path):
    write_file(tmp_path, "my parts/one.soar", format_rule("one") + "source deeper/two.soar")
    write_file(tmp_path, "my parts/deeper/two.soar", format_rule("two"))
    write_file(tmp_path, "three.soar", format_rule("three"))
    main = write_file(
        tmp_path, "main.soar", 'pushd "my parts"\nsource one.soar\npopd\nsource three.soar'
    )
    working_directory = os.getcwd()
    assert Agent(main).rules == ["one", "two", "three"]
    assert os.getcwd() == working_directory


def test_windows_style_source_path_is_resolved(tmp_path):
    write_file(tmp_path, "Parts/One.soar", format_rule("one"))
    assert Agent(write_file(tmp_path, "main.soar", "source parts\\one.SOAR")).rules == ["one"]


def test_load_error_reports_all_errors_and_loads_nothing(tmp_path):
    write_file(tmp_path, "inner.soar", format_rule("fine") + "soar max-elaborations many\n")
    main = write_file(
        tmp_path,
        "main.soar",
        "chunk always\nsource inner.soar\nsp {bad (state <s> ^a 1) --> (wirte |x|)}\n"
        "source missing.soar\nwacth 1\n",
    )
    agent = Agent()
    with pytest.raises(LoadError) as exception_info:
        agent.source(main)
    messages = {
        (os.path.basename(problem.place.file), problem.place.line): problem.message
        for problem in exception_info.value.problems
    }
    assert messages.keys() == {
        ("inner.soar", 2),
        ("main.soar", 3),
        ("main.soar", 4),
        ("main.soar", 5),
    }
    assert "Did you mean write" in messages["main.soar", 3]
    assert "Did you mean watch" in messages["main.soar", 5]
    assert agent.rules == [] and agent.settings["chunk mode"] == "never"


def test_failed_command_rolls_back_rules_and_settings():
    agent = Agent()
    agent.add_rules(format_rule("kept") + format_rule("dropped"))
    with pytest.raises(LoadError, match="<text>:5:1"):
        agent.add_rules(
            format_rule("kept", 2) + format_rule("new") + "excise dropped\nchunk always\nprint nix"
        )
    agent.run(1)
    assert sorted(agent.rules) == ["dropped", "kept"]
    assert (agent.state["kept"], agent.settings["chunk mode"]) == (1, "never")


def test_unknown_rule_name_is_rejected_before_rules_are_replaced():
    agent = Agent()
    agent.add_rules("sp {once :o-support (state <s> ^superstate nil) --> (<s> ^thing <t>)}")
    agent.run(1)
    with pytest.raises(LoadError, match="no rule nix"):
        agent.add_rules(format_rule("once") + format_rule("new") + "excise new nix")
    agent.run(1)
    assert len(agent.state.all("thing")) == 1


def test_source_cycle_is_rejected(tmp_path):
    write_file(tmp_path, "a.soar", "source b.soar")
    with pytest.raises(LoadError, match="sources itself"):
        Agent(write_file(tmp_path, "b.soar", "source a.soar"))


def test_exponential_sourcing_exceeds_file_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("cogarch.commands.script_loader.MAX_SOURCED_FILES", 100)
    for level in range(40):
        write_file(tmp_path, f"f{level}.soar", f"source f{level + 1}.soar\n" * 2)
    write_file(tmp_path, "f40.soar", "")
    with pytest.raises(LoadError, match="at most 100 files"):
        Agent(tmp_path / "f0.soar")


def test_missing_file_error_suggests_similar_name(tmp_path):
    write_file(tmp_path, "blocks-world.soar", "")
    with pytest.raises(CommandError, match="Did you mean blocks-world.soar"):
        Agent(tmp_path / "block-world.soar")


def test_redefining_rule_retracts_previous_instantiations():
    agent = Agent()
    agent.add_rules(format_rule("mark", 1))
    agent.run(1)
    agent.add_rules(format_rule("mark", 2))
    agent.run(1)
    assert agent.state["mark"] == 2


def test_duplicate_rule_is_skipped_with_warning():
    agent = Agent()
    with pytest.warns(CogarchWarning, match="second duplicates first"):
        agent.add_rules(
            """sp {first (state <s> ^a <x> ^b {<y> > <x>}) --> (<s> ^c <y>)}
               sp {second (state <t> ^b <q> ^a {<p> < <q>}) --> (<t> ^c <q>)}
               sp {third (state <t> ^b <q> ^a {<p> < <q>}) --> (<t> ^c <p>)}"""
        )
    assert agent.rules == ["first", "third"]


def test_rules_with_swapped_bodies_are_both_reloaded():
    agent, body = Agent(), "sp {{{} (state <s> ^superstate nil) --> (<s> ^x {})}}\n"
    agent.add_rules(body.format("first", 1) + body.format("second", 2))
    agent.add_rules(body.format("first", 2) + body.format("second", 1))
    assert "^x 2" in agent.rule("first") and "^x 1" in agent.rule("second")


def test_action_error_in_run_during_load_issues_warning():
    with pytest.warns(CogarchWarning, match="division by zero"):
        Agent(output=len).add_rules(format_rule("ratio", "(/ 1 0)") + "run 1")


def test_saved_agent_is_rejected_as_rule_file(tmp_path):
    Agent().save(tmp_path / "agent")
    with pytest.raises(CommandError, match="Agent.load"):
        Agent(tmp_path / "agent")


@pytest.mark.parametrize(
    "line, name, expected",
    [
        ("chunk learn flagged", "chunk mode", "only"),
        ("set-stop-phase -Bi", "soar stop-phase", "input"),
        ("set-stop-phase --after --decision", "soar stop-phase", "apply"),
        ("numeric-indifferent-mode -a", "decide numeric-indifferent-mode", "avg"),
    ],
)
def test_legacy_setting_commands_are_accepted(line, name, expected):
    agent = Agent()
    agent.add_rules(f"soar stop-phase output\nwm activation --set activation off\n{line}")
    assert agent.settings[name] == expected


def test_value_function_can_be_registered_after_loading():
    agent = Agent()
    with pytest.warns(CogarchWarning, match="no function forecast"):
        agent.add_rules(format_rule("weather", "(forecast 2)"))
    with pytest.warns(CogarchWarning):
        assert "no function forecast" in agent.run(1).errors[0]
    agent.register("forecast", lambda days: days * 10)
    agent.reset()
    agent.run(1)
    assert agent.state["weather"] == 20


@pytest.mark.parametrize("action", ["(frobnicate 1)", "(<s> ^x (sqr 2))", "(<s> ^x (div 1))"])
def test_invalid_function_call_is_rejected_at_load(action):
    with pytest.raises(LoadError):
        Agent().add_rules(f"sp {{bad (state <s> ^superstate nil) --> {action}}}")
