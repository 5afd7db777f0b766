import shutil
from pathlib import Path

import pytest

from cogarch import Agent, CogarchError, CogarchWarning, CommandError, LoadError
from cogarch.runtime.settings import SETTING_DEFINITIONS, validate_setting

WRITE_COMMANDS = ["save agent {}", "save chunks {}", "command-to-file {} print s1", "output log {}"]


def test_saved_agent_resumes_from_saved_state(counter_agent):
    counter_agent.command("run 4; save agent half.agent")
    loaded_agent = Agent.load("half.agent")
    assert loaded_agent.command("run") == counter_agent.command("run")


def test_agent_saved_as_rule_file_keeps_chunks_and_settings(blocks_agent):
    blocks_agent.command("chunk always; run; chunk singleton state table identifier")
    candidate_values = """0.5 2000 on off last linear avg numbered q-learning exp output 0.25 lti
        one frequency naive safety dc selection remember mcv none add 3 1k""".split()
    saved_names = {name for name, entry in SETTING_DEFINITIONS.items() if entry.is_saved}
    for name in saved_names - {"chunk mode"}:
        for value in candidate_values:
            try:
                if validate_setting(name, value) != blocks_agent.settings[name]:
                    blocks_agent.settings[name] = value
                    break
            except CommandError:
                continue
        else:
            pytest.fail(f"No other value was found for {name}.")
    blocks_agent.command("smem --add {(@rex ^kind dog)}; save agent all.soar")
    loaded_agent = Agent("all.soar")
    assert dict(loaded_agent.settings) == dict(blocks_agent.settings)
    assert (loaded_agent.rules, loaded_agent.chunks) == (blocks_agent.rules, blocks_agent.chunks)
    assert "^table" in loaded_agent.command("output enabled on; chunk singleton")
    assert "^kind dog" in loaded_agent.command("print @rex")


def test_saved_chunks_prevent_impasses_in_another_agent(blocks_agent):
    blocks_agent.command("chunk always; run; save chunks learned.soar")
    loaded_agent = Agent("blocks", "learned.soar", seed=1)
    assert "The tower is built." in loaded_agent.command("run")
    assert loaded_agent.statistics.impasses == 0 < blocks_agent.statistics.impasses


@pytest.mark.parametrize("line", WRITE_COMMANDS)
@pytest.mark.parametrize("name", ["mine.soar", "mine.agent"])
def test_overwriting_a_file_requires_force(counter_agent, line, name):
    Path(name).write_text("original")
    with pytest.raises(CommandError, match="--force"):
        counter_agent.command(line.format(name))
    assert Path(name).read_text() == "original"
    counter_agent.command(line.format(f"--force {name}"))
    assert Path(name).read_bytes() != b"original"


@pytest.mark.parametrize("line", WRITE_COMMANDS)
def test_error_names_missing_directory(counter_agent, line):
    with pytest.raises(CommandError, match="nowhere.* cannot be written"):
        counter_agent.command(line.format("nowhere/x"))


def test_command_to_file_writes_and_appends(counter_agent):
    assert counter_agent.command("ctf out.txt echo one; ctf --append out.txt echo two") == ""
    assert Path("out.txt").read_text() == "one\ntwo\n"


def test_working_directory_is_per_agent(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "a.soar").write_text("sp {a (state <s> ^x) --> (<s> ^y 1)}")
    agent = Agent()
    assert agent.command("ls") == "inner/\n"
    agent.command("pushd inner; source a.soar; save chunks c.soar; popd")
    assert agent.command("ls inner") == "a.soar\nc.soar\n"
    assert agent.command("cd inner; pwd") == f"{(tmp_path / 'inner').resolve()}\n"
    assert (agent.rules, Path.cwd()) == (["a"], tmp_path)


def test_invalid_command_aborts_load_and_reports_line():
    Path("a.soar").write_text("sp {a (state <s> ^x) --> (<s> ^y 1)}\nchunk always\nwach 1\n")
    agent = Agent()
    with pytest.raises(LoadError, match=r"a.soar:3:1: .*Did you mean watch"):
        agent.command("source a.soar")
    assert (agent.rules, agent.settings["chunk mode"]) == ([], "never")


def test_log_receives_all_output_until_closed(counter_agent):
    output = counter_agent.command("output log run.log; run 2; clog --add a note; echo last")
    counter_agent.command("output log --close; echo unseen")
    assert Path("run.log").read_text() == output.replace("last", "a note\nlast")
    counter_agent.command("output log --append run.log; echo again")
    assert Path("run.log").read_text().endswith("last\nagain\n")


def test_reloading_rule_file_does_not_overwrite_previous_log():
    for word in "one", "two":
        Agent(output=len).add_rules(f"output log run.log\necho {word}")
    assert [Path(name).read_text() for name in ("run.log", "run-2.log")] == ["one\n", "two\n"]


def test_unwritable_log_is_closed_with_warning(counter_agent):
    Path("logs").mkdir()
    counter_agent.command("output log logs/run.log")
    shutil.rmtree("logs")
    assert "The log is closed" in counter_agent.command("run 2")
    assert counter_agent.statistics.decisions == 2


@pytest.mark.parametrize(
    "line",
    [
        'source "Mes règles/Été.soar"',
        r'source "mes RÈGLES\été.SOAR"',
        'source "Mes re\u0300gles/E\u0301te\u0301.soar"',
        'source "~/Mes règles/Été.soar"',
        r"source ~\Mes\ règles\Été.soar",
        "pushd {mes règles}; load file Été.soar; popd",
    ],
)
def test_path_resolution_accepts_case_separator_and_unicode_variants(tmp_path, monkeypatch, line):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("Mes règles/lib").mkdir(parents=True)
    Path("Mes règles/Été.soar").write_text(r"source .\Lib\new.soar")
    Path("Mes règles/lib/new.soar").write_text("sp {a (state <s> ^x) --> (<s> ^y 1)}")
    agent = Agent()
    agent.command(line)
    assert agent.rules == ["a"]


def test_ambiguous_file_name_is_rejected():
    for name in "Rules.soar", "RULES.soar":
        Path(name).touch()
    if len(list(Path().iterdir())) == 1:
        pytest.skip("This file system ignores letter case.")
    with pytest.raises(CommandError, match="could be RULES.soar or Rules.soar"):
        Agent("rules.soar")


@pytest.mark.parametrize(
    "line, cause",
    [
        ("source “counter”", "typographic quote"),
        ("wm add s1 ^name ‘x’", "typographic quote"),
        ("rl –set learning on", "not an ASCII hyphen"),
        ("print —depth 2 s1", "not an ASCII hyphen"),
        ("wm add s1 ^n −1", "not an ASCII hyphen"),
        ("source 'a file.soar'", "double quotes"),
        ("source a file.soar", "double quotes"),
    ],
)
def test_invalid_quotes_and_dashes_are_rejected_with_cause(line, cause):
    with pytest.raises(CogarchError, match=cause):
        Agent().command(line)


def test_echo_preserves_typographic_characters():
    assert Agent().command("echo “it’s” – so") == "“it’s” – so\n"


def test_empty_file_issues_warning():
    Path("blank.soar").touch()
    with pytest.warns(CogarchWarning, match="blank.soar.*is empty"):
        Agent("blank.soar")


def test_soar_load_script_loads_unmodified():
    Path("load.soar").write_text(
        """watch --learning print --templates; timers -d; max-dc-time --seconds 1; tcl off
        allocate token 100; visualize image-type png; chunk singleton --clear; verbose
        alias sa save agent; watch-wmes -a -t both * count *; clog -A trace.log
        source -a counter
        exit
        excise --all"""
    )
    assert Agent("load.soar", output=len).rules == Agent("counter").rules
