"""Tests of the load limits, and of the limits table in docs/reference/limits.md."""

import re
from pathlib import Path

import pytest
from support.manual import read_page

from cogarch import Agent, LoadError
from cogarch.explain import matching, supports
from cogarch.functions.effects import MAX_WAIT_MILLISECONDS
from cogarch.kernel.base.limits import MAX_TEXT_LENGTH, MAX_TOTAL_TEXT_LENGTH
from cogarch.kernel.decision.cycle import MIN_UNSETTLED_CHANGE_LIMIT
from cogarch.language import limits, script
from cogarch.learning.generalization import MAX_CHUNK_TESTS
from cogarch.saving.file_format import MAX_DECOMPRESSED_SIZE

RULE = "sp {a (state <s> ^x) --> (<s> ^y 1)}\n"


def collect_load_problems(file):
    """Assert that loading `file` fails and leaves the agent usable, and return the problems."""
    agent = Agent()
    with pytest.raises(LoadError) as exception_info:
        agent.source(file)
    assert agent.rules == []
    agent.command("run 1")
    return exception_info.value.problems


@pytest.fixture
def parsed_spans(monkeypatch):
    """The source spans of the rules parsed so far. Parsing dominates the time of a failed load."""
    spans, read_rule = [], script.read_rule
    monkeypatch.setattr(
        script, "read_rule", lambda span, source: spans.append(span) or read_rule(span, source)
    )
    return spans


def test_documented_limits_equal_enforced_limits():
    rows = re.findall(r"^\| (.*?) \| ([\d,]+) \|", read_page("reference/limits"), re.MULTILINE)
    settings, documented_limits = Agent().settings, []
    for description, limit_text in rows:
        if setting := re.search("`(soar max-.*)`", description):
            assert f"{settings[setting[1]]:,}" == limit_text, description
        else:
            documented_limits.append(int(limit_text.replace(",", "")))
    enforced_limits = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    enforced_limits += [
        MAX_TEXT_LENGTH,
        MAX_TOTAL_TEXT_LENGTH,
        MIN_UNSETTLED_CHANGE_LIMIT,
        MAX_WAIT_MILLISECONDS,
        MAX_DECOMPRESSED_SIZE,
        MAX_CHUNK_TESTS,
    ]
    assert sorted(documented_limits) == sorted(
        [*enforced_limits, matching.MAX_MATCH_ATTEMPTS, supports.MAX_DEPTH]
    )


def test_oversized_file_is_rejected_before_reading():
    with open("huge.soar", "wb") as file:
        file.truncate(limits.MAX_LOAD_SIZE + 1)
    [problem] = collect_load_problems("huge.soar")
    assert problem.place.file == "huge.soar" and "100,000,000 characters" in problem.message


def test_exponential_sourcing_is_rejected_after_one_parse(parsed_spans):
    for level in range(40):
        Path(f"{level}.soar").write_text(f"source {level + 1}.soar\n" * 2)
    Path("40.soar").write_text(RULE + "#" * 1_000_000)
    [problem] = collect_load_problems("0.soar")
    assert "100,000,000 characters" in problem.message
    assert len(parsed_spans) == 1


def test_oversized_gp_expansion_is_rejected_before_parsing(parsed_spans):
    digits = "[0 1 2 3 4 5 6 7 8 9]"
    Path("many.soar").write_text(f"gp {{g (state <s> ^a {digits * 4}) -->}}\n" * 1000)
    [problem] = collect_load_problems("many.soar")
    assert "gp expansions" in problem.message and not parsed_spans


def test_source_depth_limit_is_exact():
    for level in range(limits.MAX_SOURCE_DEPTH):
        Path(f"{level}.soar").write_text(f"source {level + 1}.soar")
    Path(f"{limits.MAX_SOURCE_DEPTH}.soar").write_text(RULE)
    assert Agent("1.soar").rules == ["a"]
    assert "50 deep" in collect_load_problems("0.soar")[0].message


@pytest.mark.parametrize("line", ["name,age,town\n", "sp {a (state <s> ^x) --> (<t> ^y 1)}\n"])
def test_load_stops_after_max_problems(line):
    Path("table.soar").write_text(line * 5000)
    *problems, last_problem = collect_load_problems("table.soar")
    assert len(problems) == limits.MAX_PROBLEMS and "Reading stopped" in last_problem.message


@pytest.mark.filterwarnings("ignore:.*not connected")
def test_long_linked_list_is_printed_and_explained_without_recursion():
    agent = Agent()
    agent.add_rules(
        """soar max-elaborations 10000
        sp {start (state <s> ^superstate nil) --> (<s> ^next <k>) (<k> ^n 1 ^top <s>)}
        sp {grow (state <s> ^superstate nil) (<k> ^top <s> ^n {<n> < 5000})
           --> (<k> ^next <m>) (<m> ^n (+ <n> 1) ^top <s>)}"""
    )
    agent.run(1)
    for line in "print --depth 9999 s1", "print --tree --depth 9999 s1", "tree --depth 9999":
        assert agent.command(line).count("^n ") == 5000
    [last_match] = agent.query("(<k> ^n 5000)")
    assert agent.command(f"why --depth 9999 {last_match['k']} ^n").count("Made by grow") >= 50
