"""Tests of model-based navigation agents under `cogarch run` and `cogarch repl`."""

import re

import pytest
from click.testing import CliRunner

from cogarch import Agent
from cogarch.cli import main
from cogarch.domains.navigation import Navigation

WORLD_OPTIONS = ["--world", "navigation", "--seed", "1"]


def run_cli(*arguments, input_text=None):
    """Run `arguments` in the navigation world, assert a clean exit, and return the output."""
    result = CliRunner().invoke(main, [*map(str, arguments), *WORLD_OPTIONS], input_text)
    assert result.exit_code == 0 and "Warning" not in result.output, result.output
    return result.output


@pytest.mark.parametrize("agent_name", ["a-rel", "a-chunk", "q-rel", "q-remrel-epochs", "online"])
def test_bundled_agents_run_from_command_line(agent_name):
    assert "Episode 1: reward" in run_cli("run", f"navigation/{agent_name}", "-o", "training=2")


def test_lazily_fitted_models_improve_with_training():
    def count_successes(*options):
        output = run_cli("run", "navigation/a-remrel", "--episodes", 20, *options)
        return len(re.findall(r"target$", output, re.MULTILINE))

    assert count_successes("-o", "training=1") < 18 <= count_successes()


def test_repl_steps_action_model_agent_forward_and_back():
    output = run_cli("repl", "navigation/a-rel", input_text="run 9\nback 2\nrun\n")
    assert "Episode 1 terminated" in output


def test_registering_models_excises_chunks_of_loaded_agent(tmp_path):
    run_cli("run", "navigation/a-chunk", "-o", "training=2", "--save", tmp_path / "saved")
    agent = Agent.load(tmp_path / "saved")
    assert agent.chunks
    Navigation().register_functions(agent)
    assert not agent.chunks


@pytest.mark.parametrize("option", ["training=0", "training=many", "motion=[1]"])
def test_error_names_invalid_world_option(option):
    result = CliRunner().invoke(main, ["run", "navigation/homing", *WORLD_OPTIONS, "-o", option])
    assert result.exit_code == 2 and f"{option.partition('=')[0]} must be" in result.output
