"""Tests of the restrictions on untrusted rule files that docs/reference/limits.md specifies."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from cogarch import Agent, CogarchError, LoadError
from cogarch.check import check
from cogarch.commands.context import INTERACTIVE_SOURCE


def run_untrusted_command(agent, line, source_kind):
    """Execute `line` from a "file" or an "action", by `source_kind`, and return the error text."""
    if source_kind == "file":
        Path("untrusted.soar").write_text(line)
        with pytest.raises(LoadError) as exception_info:
            agent.command("source untrusted.soar")
        return str(exception_info.value)
    agent.add_rules(f"sp {{untrusted (state <s> ^superstate nil) --> (cmd |{line}|)}}")
    return agent.command("run 1")


@pytest.mark.parametrize("source_kind", ["file", "action"])
@pytest.mark.parametrize(
    "line",
    [
        "save agent --force mine.soar",
        "save chunks mine.soar --fo",
        "ctf -a mine.soar echo more",
        "ctf new.txt save chunks -f mine.soar",
        "alias w ctf; w -f mine.soar echo",
        "ctf world.py echo import os",
        "ctf .hidden.txt echo",
        "ctf mine.soar:stream.txt echo",
        "ctf ../outside.txt echo",
        "cd ..; save chunks outside.soar",
        "time save chunks -f mine.soar",
        "output log ../outside.log",
        "output log hook.sh",
        "smem --export --force mine.soar",
        "smem --backup ../outside.db",
        "epmem --backup --force mine.soar",
        "smem --set path ../outside.db",
        "epmem --set path ../outside.db",
        "ctf ~/outside.txt echo",
        "ls ..",
    ],
)
def test_untrusted_command_cannot_overwrite_or_create_restricted_file(
    counter_agent, monkeypatch, line, source_kind
):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("work").mkdir()
    monkeypatch.chdir("work")
    Path("mine.soar").write_text("original")
    assert "A rule file or a rule can" in run_untrusted_command(counter_agent, line, source_kind)
    assert Path("mine.soar").read_text() == "original"
    assert {path.name for path in Path("..").rglob("*")} <= {"work", "mine.soar", "untrusted.soar"}


def test_a_rule_file_can_write_a_new_data_file():
    Path("job.soar").write_text("source counter; run; ctf count.txt print s1.count")
    Agent("job.soar", output=lambda text: None)
    assert Path("count.txt").read_text() == "10\n"


@pytest.mark.parametrize(
    "alias, interactive_command",
    [
        ("alias step ctf -f mine.soar echo", "step"),
        ("alias step alias run ctf -f mine.soar echo", "step; run"),
        ("alias print save chunks -f mine.soar", "ctf new.txt print"),
    ],
)
def test_untrusted_alias_stays_untrusted_when_typed(counter_agent, alias, interactive_command):
    Path("mine.soar").write_text("original")
    counter_agent.add_rules(alias)
    with pytest.raises(CogarchError, match="cannot use --force"):
        counter_agent.command(interactive_command)
    assert Path("mine.soar").read_text() == "original"


@pytest.mark.parametrize(
    "line",
    [
        "save agent mine.soar",
        "save chunks mine.soar",
        "ctf mine.soar echo",
        "output log mine.soar; echo more",
        "output log --append mine.soar; echo more",
        "smem --export mine.soar",
        "smem --backup mine.soar",
        "epmem --backup mine.soar",
        "smem --set path mine.soar; smem --add {(<a> ^b c)}",
        "epmem --set database file; epmem --set path mine.soar; epmem --enable; run 2",
    ],
)
def test_untrusted_command_does_not_modify_existing_file(counter_agent, line):
    Path("mine.soar").write_text("original")
    with suppress(CogarchError):
        counter_agent.add_rules(line)
    assert Path("mine.soar").read_text() == "original"


def test_symbolic_link_cannot_escape_working_directory(tmp_path, monkeypatch):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    Path("up").symlink_to(tmp_path)
    Path("gap.txt").symlink_to(tmp_path / "new.txt")
    for name in "up/new.txt", "gap.txt":
        with pytest.raises(CogarchError, match="only within the working directory"):
            Agent().add_rules(f"ctf {name} echo")
    assert not (tmp_path / "new.txt").exists()


AUDIT_SCRIPT = """
import sys, warnings
from cogarch import Agent, CogarchError

warnings.simplefilter("ignore")
Agent("counter")  # Import lark and build its tables before the audit hook is installed.
observed_events = set()
prefixes = "os.system os.exec os.fork os.posix_spawn subprocess socket os.chdir".split()
sys.addaudithook(lambda event, _: event.startswith(tuple(prefixes)) and observed_events.add(event))
for line in sys.stdin:
    action = f"sp {{r (state <s> ^superstate nil) --> (write ({line}))}}"
    for text in line, action, action.replace("(write (", "(write (cmd "):
        try:
            agent = Agent(output=len)
            agent.add_rules(text)
            agent.run(1)
        except CogarchError:
            pass
print(sorted(observed_events))
"""


def test_no_command_spawns_process_or_evaluates_python():
    code = "|open('ran', 'w')|"
    lines = [f"{name} {code}" for name in "eval exec python tcl __import__ echo".split()]
    lines += ["exec touch ran", "exec system |touch ran|", "system |touch ran|", "!touch ran"]
    lines += ["echo $(touch ran) `touch ran` [exec touch ran]", "load library ran", "cd /"]
    process = subprocess.run(
        [sys.executable, "-c", AUDIT_SCRIPT], input="\n".join(lines), text=True, capture_output=True
    )
    assert (process.stdout, process.stderr, list(Path().iterdir())) == ("[]\n", "", [])


def test_sourced_text_appears_in_error_but_not_in_working_memory():
    Path("diary.txt").write_text("swordfish")
    agent = Agent()
    agent.add_rules("sp {r (state <s> ^superstate nil) --> (<s> ^x (cmd source |diary.txt|))}")
    assert "swordfish" in agent.command("run 1")
    assert "swordfish" not in str(agent.elements())


def test_rule_file_modifies_only_its_own_agent(counter_agent):
    initial_state = counter_agent.rules, dict(counter_agent.settings)
    other_agent = Agent("counter")
    other_agent.add_rules(
        "excise --all; soar max-elements 9000000; alias stats echo overridden; cd .."
    )
    assert (other_agent.rules, other_agent.command("stats")) == ([], "overridden\n")
    assert other_agent.settings["soar max-elements"] == 9_000_000
    assert (counter_agent.rules, dict(counter_agent.settings)) == initial_state
    assert "decisions" in counter_agent.command("stats")
    assert counter_agent.command("pwd") == f"{Path.cwd()}\n" != other_agent.command("pwd")


def test_a_file_can_run_call_registered_functions_and_print_any_text():
    calls, output = [], []
    agent = Agent(functions={"fire": calls.append}, output=output.append)
    agent.add_rules("sp {r (state <s> ^superstate nil) --> (fire 1) (write |\x1b[2J|)}\nrun 1")
    assert calls == [1] and "\x1b[2J" in "".join(output)


def test_rule_file_can_store_into_database_in_working_directory():
    Agent().command("smem --add {(@1 ^mine 1)}; smem --backup facts.db")
    agent = Agent()
    agent.add_rules("smem --set path facts.db; smem --add {(@1 ^theirs 2)}")
    assert "^mine 1 ^theirs 2" in agent.command("print @1")
    with pytest.raises(CogarchError, match="cannot use --clear"):
        agent.add_rules("smem --clear")


def test_check_executes_no_commands(capsys):
    Path("job.soar").write_text("source counter; echo hello; run; ctf a.txt stats; clog b.log")
    check("job.soar")
    assert [path.name for path in Path().iterdir()] == ["job.soar"]
    assert capsys.readouterr().out == ""


def test_file_named_like_interactive_source_is_untrusted():
    Path("mine.soar").write_text("original")
    Path(INTERACTIVE_SOURCE).write_text("save chunks --force mine.soar")
    with pytest.raises(LoadError, match="cannot use --force"):
        Agent(INTERACTIVE_SOURCE)
