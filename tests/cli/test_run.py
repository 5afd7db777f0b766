import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.manual import read_code_blocks

import cogarch
from cogarch.cli import main

HELLO_RULE = "sp {hello (state <s> ^superstate nil) --> (write |Hello| (crlf)) (halt)}"


def get_manual_example(language):
    """Return the first code block in `language` from the manual's page on worlds."""
    return read_code_blocks("how-to/worlds", language)[0].text


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """A function that runs a command line in a directory with the manual's world and agent."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "corridor", raising=False)
    Path("corridor.py").write_text(get_manual_example("python"))
    Path("walker.soar").write_text(get_manual_example("soar"))

    def invoke_cli(command_line, rules=HELLO_RULE):
        Path("a.soar").write_text(rules)
        return CliRunner().invoke(main, command_line.split(), catch_exceptions=False)

    return invoke_cli


def test_overwrite_rejects_sourced_file(cli):
    result = cli("run a.soar --save walker.soar --overwrite", "source walker.soar")
    assert result.exit_code == 2 and "is an input" in result.stderr
    assert Path("walker.soar").read_text() == get_manual_example("soar")


def test_rule_file_with_txt_suffix_is_suggested(cli):
    Path("clerk.soar.txt").write_text(HELLO_RULE)
    assert "Did you mean clerk.soar.txt" in cli("run clerk.soar").stderr


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes.")
def test_named_pipe_is_rejected_without_blocking(cli):
    os.mkfifo("pipe.soar")
    assert "is not a file" in cli("run pipe.soar").stderr


def test_version_reports_kernel_build():
    command = [sys.executable, "-m", "cogarch", "--version"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.fullmatch(rf"cogarch {cogarch.__version__} \((un)?compiled kernel\)\n", output)


def test_agent_runs_until_halt(cli):
    result = cli("run a.soar")
    assert (result.exit_code, result.stdout) == (0, "Hello\n")
    assert result.stderr == "Stopped at decision 0: halted.\n"


def test_decision_limit_and_trace_level_apply(cli):
    assert cli("run a.soar --decisions 2", "# no rules").stdout.count("state no-change") == 2
    untraced_result = cli("run a.soar --decisions 2 --trace 0", "# no rules")
    assert (untraced_result.exit_code, untraced_result.output) == (
        0,
        "Stopped at decision 2: limit.\n",
    )


@pytest.mark.parametrize(
    ("options", "exit_code"), [("", 1), ("--decisions 9", 0), ("--world corridor:Corridor", 1)]
)
def test_stuck_agent_is_explained(cli, options, exit_code):
    rules = "sp {go (state <s> ^superstat nil) --> (<s> ^operator <o> +) (<o> ^name go)}"
    result = cli(f"run a.soar {options}", rules)
    assert result.exit_code == exit_code
    assert "The agent is stuck" in result.stderr and "superstat" in result.stderr


def test_failed_action_is_reported_once_and_exits_with_1(cli):
    rules = (
        get_manual_example("soar")
        + "sp {bad (state <s> ^io.input-link.position 6) --> (<s> ^x (/ 1 0))}"
    )
    result = cli("run a.soar --world corridor:Corridor --episodes 3", rules)
    assert result.exit_code == 1
    assert result.stderr.count("division by zero") == 1


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("run b.soar", "There is no file b.soar"),
        ("run corridor.py", "corridor.py:1:"),
        ("run a.soar --episodes 2", "require --world"),
        ("run a.soar --world urbn", "Did you mean urban?"),
        ("run a.soar --world coridor:Corridor", "Did you mean corridor?"),
        ("run a.soar --world corridor:Coridor", "Did you mean Corridor?"),
        ("run a.soar --world corridor", "corridor:Corridor"),
        ("run a.soar --world corridor:Random", "is not a world"),
        ("run a.soar --world :Corridor", "not the name of a module"),
        ("run a.soar --world nowhere/corridor.py:Corridor", "There is no file"),
        ("run a.soar --world corridor:Corridor -o length=3", "length"),
        ("run a.soar --world corridor:Corridor -o length", "not NAME=VALUE"),
        ("run a.soar --record walker.soar", "walker.soar exists"),
        ("run a.soar --save a.soar --overwrite", "is an input"),
        ("run a.soar --world corridor:Corridor --record corridor.py --overwrite", "is an input"),
        ("run a.soar --save x --record ./x", "must be different files"),
        ("run a.soar --record a.soar --overwrite", "is an input"),
    ],
)
def test_invalid_input_is_reported_and_exits_with_2(cli, command_line, message):
    result = cli(command_line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_many_episodes_are_summarized_in_batches(cli):
    output = cli("run walker.soar --world corridor.py:Corridor --episodes 50 --seed 1").stdout
    assert output.startswith("Episodes 1-3: mean reward -21.00, 21.0 steps; 3 arrived\n")
    assert output.splitlines()[-1].startswith("Episodes 49-50:")


def test_saved_agent_resumes_with_learned_values(cli):
    world_options = "--world corridor:Corridor --seed 1"
    assert "reward -18," in cli(f"run walker.soar {world_options}").stdout
    assert cli(f"run walker.soar {world_options} --episodes 30 --save trained").exit_code == 0
    assert cli(f"run trained {world_options} --save trained").exit_code == 2
    assert "reward -6," in cli(f"run trained {world_options} --save trained --overwrite").stdout


def test_world_options_and_keep_memory_apply(cli):
    Path("echo_world.py").write_text(
        "from cogarch.world import World\n"
        "class Echo(World):\n"
        "    def __init__(self, **options): print(options)\n"
    )
    command_line = (
        "run a.soar --world echo_world:Echo -o n=2 -o is-wet=False -o map=a.json --episodes 2"
    )
    assert cli(command_line).stdout.startswith("{'n': 2, 'is_wet': False, 'map': 'a.json'}\n")
    assert cli(command_line).stdout.count("Hello") == 2
    assert cli(f"{command_line} --keep-memory --decisions 1").stdout.count("Hello") == 1


def test_world_file_loads_without_shadowing_imported_module(cli):
    Path("json.py").write_text(get_manual_example("python"))
    assert cli("run walker.soar --world json.py:Corridor --seed 1").exit_code == 0
    assert sys.modules["json"] is json


def test_unknown_command_is_reported_and_recording_is_saved(cli):
    rules = get_manual_example("soar").replace("^move.direction", "^mvoe.direction")
    result = cli("run a.soar --world corridor:Corridor --record run.json", rules)
    assert result.exit_code == 2
    assert re.search(r"a.soar:\d+.*apply\*move.*no command \^mvoe.*mean move", result.stderr)
    assert len(json.loads(Path("run.json").read_text())["episodes"][0]["decisions"]) == 1
    assert CliRunner().invoke(main, ["replay", "run.json"]).exit_code == 0


def test_ctrl_c_exits_with_130(cli):
    Path("interrupting.py").write_text(
        "from cogarch.world import World\n"
        "class Keyboard(World):\n"
        "    def tick(self): raise KeyboardInterrupt\n"
    )
    result = cli("run a.soar --world interrupting:Keyboard", "# no rules")
    assert (result.exit_code, result.stderr) == (130, "Stopped.\n")


def test_trace_precedes_stop_message_in_shared_pipe(tmp_path):
    (tmp_path / "idle.soar").write_text("")
    command_line = [sys.executable, "-m", "cogarch", "run", tmp_path / "idle.soar", "--decisions=1"]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    combined_output = subprocess.check_output(
        command_line, stderr=subprocess.STDOUT, text=True, env=environment
    )
    assert combined_output.index("no-change") < combined_output.index("Stopped at decision 1")


def test_rules_call_functions_from_module(tmp_path):
    (tmp_path / "sums.py").write_text("def double(x):\n    return 2 * x\n")
    rules = tmp_path / "a.soar"
    rules.write_text("sp {show (state <s> ^superstate nil) --> (write (double 21)) (halt)}")
    result = CliRunner().invoke(main, ["run", str(rules), "--functions", str(tmp_path / "sums.py")])
    assert (result.exit_code, result.stdout) == (0, "42\n")
