"""The `cogarch check` subcommand."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.manual import read_page

from cogarch.check import CODES
from cogarch.cli import main

CREATING_RULE = "sp {make (state <s> ^superstate nil) --> (<s> ^colour red)}\n"
TESTING_RULE_TEMPLATE = "sp {test\n   (state <s> ^%s red)\n-->\n   (halt)}\n"


@pytest.fixture
def check_command(tmp_path, monkeypatch):
    """A function that writes `text` to a.soar and runs `cogarch check` on it with `options`."""
    monkeypatch.chdir(tmp_path)

    def invoke_check(text, *options):
        Path("a.soar").write_bytes(text.encode())
        return CliRunner().invoke(main, ["check", "a.soar", *options])

    return invoke_check


def test_exit_code_distinguishes_success_warnings_and_errors(check_command):
    clean_result = check_command(CREATING_RULE + TESTING_RULE_TEMPLATE % "colour")
    assert (clean_result.exit_code, clean_result.output) == (0, "")
    text_with_warning = CREATING_RULE + TESTING_RULE_TEMPLATE % "size"
    assert check_command(text_with_warning).exit_code == 1
    assert check_command(text_with_warning, "--ignore", "attribute-never-made").exit_code == 0
    assert check_command("sp {a (state <s>").exit_code == 2
    assert check_command(CREATING_RULE, "missing.soar").exit_code == 2
    result = check_command(CREATING_RULE, "--ignore", "mixed-suport")
    assert "Did you mean mixed-support?" in result.output


@pytest.mark.parametrize(
    "transform_text", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")]
)
def test_finding_includes_file_line_column_and_code(check_command, transform_text):
    result = check_command(transform_text(CREATING_RULE + TESTING_RULE_TEMPLATE % "size"))
    first_line = result.output.split("\n")[0]
    assert re.fullmatch(r"a\.soar:3:16: warning: .*\^size.* \[attribute-never-made\]", first_line)


def test_json_output_contains_the_findings(check_command):
    report = json.loads(
        check_command(CREATING_RULE + TESTING_RULE_TEMPLATE % "color", "--json").output
    )
    assert report["version"] == 1
    last_finding = report["findings"][-1]
    assert (last_finding["file"], last_finding["line"], last_finding["column"]) == ("a.soar", 3, 16)
    assert (last_finding["code"], last_finding["rule"], last_finding["suggestion"]) == (
        "attribute-never-made",
        "test",
        "colour",
    )


def test_commands_and_rules_are_not_executed(check_command):
    printing_rule = "sp {w (state <s> ^superstate nil) --> (write hello)}\n"
    result = check_command(printing_rule + "echo hello\nrun\nsoar init\n")
    assert (result.exit_code, result.output) == (0, "")


def test_arguments_and_sourced_files_are_checked_together(check_command):
    Path("b.soar").write_text(CREATING_RULE)
    assert check_command(TESTING_RULE_TEMPLATE % "colour", "b.soar").exit_code == 0
    text = "source b.soar\nsource b.soar\n" + TESTING_RULE_TEMPLATE % "colour"
    assert check_command(text).exit_code == 0


def test_function_option_declares_python_function(check_command):
    rule = "sp {a (state <s> ^superstate nil) --> (beep)}"
    assert check_command(rule).exit_code == 2
    assert check_command(rule, "--function", "beep").exit_code == 0


def test_manual_lists_every_code():
    page = read_page("how-to/check")
    assert re.findall(r"^\| `([a-z]+-[a-z-]+)` \|", page, re.MULTILINE) == list(CODES)
