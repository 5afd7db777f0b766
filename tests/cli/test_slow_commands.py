"""The decision rate of `cogarch run`, and the checker's knowledge of pending commands."""

import pytest
from click.testing import CliRunner
from support.sessions import working_directory

from cogarch.cli import main

__all__ = ["working_directory"]

WORLD_OPTIONS = ["--world", "corridors.py:Corridor"]


def test_idle_agent_with_a_decision_rate_is_not_stuck(tmp_path):
    (tmp_path / "idle.soar").write_text("soar wait-snc off")
    arguments = ["run", "idle.soar", *WORLD_OPTIONS, "--decisions", "150", "--trace", "0"]
    assert "stuck" in CliRunner().invoke(main, arguments).stdout
    result = CliRunner().invoke(main, [*arguments, "--decision-rate", "100000"])
    assert result.exit_code == 0
    assert result.output == "Episode 1: reward 0, 0 steps, 150 decisions, truncated\n"


@pytest.mark.parametrize("options", [["5"], ["0", *WORLD_OPTIONS], ["nan", *WORLD_OPTIONS]])
def test_invalid_decision_rate_is_a_usage_error(options):
    result = CliRunner().invoke(main, ["run", "walker.soar", "--decision-rate", *options])
    assert result.exit_code == 2
    assert "--decision-rate" in result.output


def test_checker_accepts_the_pending_status(tmp_path):
    rule = "sp {note (state <s> ^io.output-link.move.status pending) --> (write pending)}"
    (tmp_path / "note.soar").write_text(rule)
    result = CliRunner().invoke(main, ["check", "walker.soar", "note.soar", *WORLD_OPTIONS])
    assert result.exit_code == 0
    assert "pending" not in result.output
