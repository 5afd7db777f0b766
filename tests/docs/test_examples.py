"""The examples in the manual run, and print the documented output."""

import re
from pathlib import Path

import pytest
from support.manual import (
    ROOT_DIRECTORY,
    WILDCARD_LINE,
    enter_example_directory,
    parse_code_blocks,
    read_code_blocks,
    read_page,
    run_code_blocks,
)

from cogarch import Agent
from cogarch.language.parser import parse_conditions
from cogarch.language.script import read_script

# Every tagged code block of these pages runs as it is written.
SELF_CONTAINED_PAGES = """
    tutorial how-to/check how-to/notebooks how-to/repl how-to/saving reference/python
    reference/functions reference/semantic-memory reference/episodic-memory how-to/multiple-agents
""".split()


@pytest.fixture(autouse=True)
def example_directory():
    with enter_example_directory():
        yield


def assert_documented_output(blocks):
    """Run `blocks`, and assert that they document some output and that all of it matches."""
    results = run_code_blocks(blocks)
    assert any(result.expected != WILDCARD_LINE for result in results)
    for result in results:
        if not result.is_match():
            assert result.actual == result.expected  # Fails with pytest's line-by-line diff.


@pytest.mark.parametrize("page_name", SELF_CONTAINED_PAGES)
def test_page_examples_print_documented_output(page_name):
    assert_documented_output(parse_code_blocks(read_page(page_name)))


def test_readme_examples_print_documented_output():
    blocks = parse_code_blocks((ROOT_DIRECTORY / "README.md").read_text("utf-8"))
    assert_documented_output(block for block in blocks if block.language != "sh")


def test_experiment_examples_print_documented_output():
    blocks = parse_code_blocks(read_page("how-to/experiments"))
    assert_documented_output(block for block in blocks if block.language != "sh")


@pytest.mark.parametrize("page_name", ["how-to/models", "reference/navigation"])
def test_programs_print_commented_output(page_name):
    blocks = read_code_blocks(page_name, "python")
    if any("import gymnasium" in block.text for block in blocks):
        pytest.importorskip("gymnasium")
    assert_documented_output(blocks)


def test_world_and_replay_examples_print_documented_output():
    world, rules, *world_examples = read_code_blocks("how-to/worlds", "python", "soar", "console")
    recording, divergence, program = read_code_blocks("how-to/replay", "python", "console")
    Path("corridor.py").write_text(world.text)
    Path("walker.soar").write_text(rules.text)
    assert_documented_output([*world_examples, recording, program])
    assert "untrained" in Path("walker.html").read_text("utf-8")
    Path("walker.soar").write_text(rules.text.replace("= 0", "= -9"))
    assert_documented_output([divergence])


def test_learning_page_rules_load():
    agent = Agent()
    for block in read_code_blocks("reference/learning", "soar"):
        agent.add_rules(block.text)
    assert {"value*push", "value", "propose*double"} <= set(agent.rules)


def test_learning_page_programs_print_documented_output():
    Path("eleven.soar").write_text(read_code_blocks("reference/learning", "soar")[-1].text)
    blocks = read_code_blocks("reference/learning", "python", "text")
    assert [block.language for block in blocks] == ["python", "text"] * (len(blocks) // 2)
    assert_documented_output(blocks)


def test_language_page_rules_load_without_diagnostics():
    rules = "".join(block.text for block in read_code_blocks("reference/language", "soar"))
    script = read_script(rules, "language.md")
    assert script.statements and not script.problems + script.warnings


def test_language_page_shorthands_equal_their_expansions():
    rows = re.findall(r"(?m)^\| `(-?\(.*)` \| `(.*)` \|$", read_page("reference/language"))
    assert rows
    for shorthand, expansion in rows:
        assert parse_conditions(shorthand) == parse_conditions(expansion)


def test_language_page_examples_print_documented_output():
    invalid_rule, error, *blocks = read_code_blocks("reference/language", "python", "text")
    assert f"{read_script(invalid_rule.text, 'save.soar').problems[0]}\n" == error.text
    assert_documented_output(blocks)
