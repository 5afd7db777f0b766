import pytest
from click.testing import CliRunner

from cogarch.cli import main

SCRIPT = """# a comment with a {
sp {hello
   (state <s> ^superstate nil)  # and one with a }
-->
   (write |Hello }| (crlf))}
run -p \\
  2
"""


def run_piped_repl(text, *arguments):
    return CliRunner().invoke(main, ["repl", *arguments], input=text)


@pytest.mark.parametrize(
    "text", [SCRIPT, SCRIPT.rstrip(), "\ufeff" + SCRIPT, SCRIPT.replace("\n", "\r\n")]
)
def test_piped_script_prints_only_command_output(text):
    result = run_piped_repl(text)
    assert result.output == "Hello }\n--> 0 decision cycles executed. 1 rule fired.\n"
    assert result.exit_code == 0


def test_echo_option_prints_commands():
    result = run_piped_repl("echo {a\nb}\nprint x1\nquit\necho never\n", "--echo")
    assert result.stdout.splitlines() == [
        "cogarch> echo {a",
        "     ... b}",
        "a",
        "b",
        "cogarch> print x1",
        "Error: There is no X1 in working memory.",
        "cogarch> quit",
    ]


def test_script_continues_after_errors_and_exits_with_1():
    text = b"nonsense\necho \xff\nsp {open (state <s> ^a)\nsp {b (state <s> ^a) --> (halt)}\np -n b"
    result = run_piped_repl(text)
    assert (result.stdout, result.exit_code) == ("b\n", 1)
    assert "no command nonsense" in result.stderr
    assert "UTF-8" in result.stderr


def test_seeded_run_matches_run_subcommand():
    expected_output = CliRunner().invoke(main, ["run", "water-jugs", "--seed", "5"]).stdout
    assert run_piped_repl("run\n", "water-jugs", "--seed", "5").stdout.startswith(expected_output)


def test_world_exception_is_printed_and_session_continues():
    result = run_piped_repl("run\necho alive\n", "walker.soar", "--world", "corridors.py:Broken")
    assert result.stdout.endswith("alive\n")
    assert "return 1 / 0" in result.stderr
    assert "runtime.py" not in result.stderr


@pytest.mark.parametrize("arguments", [["nowhere.soar"], ["--world", "nowhere"]])
def test_missing_file_or_world_exits_with_2(arguments):
    result = run_piped_repl("", *arguments)
    assert (result.exit_code, "nowhere" in result.stderr) == (2, True)


def test_first_file_can_be_saved_agent():
    run_piped_repl("run 4; save agent four.agent", "counter")
    assert run_piped_repl("print s1.count", "four.agent").stdout == "2\n"


def test_user_functions_persist_across_rewind_and_load(tmp_path):
    (tmp_path / "my sums.py").write_text("from math import sqrt\ndef add_ten(n): return n + 10")
    rule = "sp {ten (state <s> ^count <c>) --> (<s> ^more (add-ten <c>))}"
    (tmp_path / "ten.soar").write_text(rule)
    script = "run 6; back; check; save agent a.agent; load agent a.agent; run 2; print s1.more"
    result = run_piped_repl(script, "counter", "ten.soar", "--functions", "my sums.py")
    assert (result.stdout.splitlines()[-1], result.stderr, result.exit_code) == ("15", "", 0)
    assert "No mistakes" in result.stdout


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("nowhere", None, "no module nowhere"),
        ("no-sums.py", "x = 1", "defines no functions"),
        ("a-clash.py", "def write(): pass", "built-in"),
    ],
)
def test_invalid_functions_module_exits_with_2(tmp_path, name, text, message):
    if text:
        (tmp_path / name).write_text(text)
    result = run_piped_repl("", "--functions", name)
    assert (result.exit_code, message in result.stderr) == (2, True)
