"""The benchmark agents do the expected work, and the harness detects failures. No timing."""

import sys

import pytest

pytest.importorskip("resource", reason="The benchmarks need a Unix system.")


from benchmarks import elements, engines, harness, rules


@pytest.fixture
def runner():
    return harness.BenchmarkRunner(full=False, rounds=1, only="", soar=True, soar_timeout=60)


@pytest.mark.parametrize("shape", elements.SHAPES)
def test_large_memory_keeps_expected_element_count(shape):
    engine = engines.CogarchEngine()
    text, build_decisions, size = elements.SHAPES[shape](3)
    engine.load_rule_text(elements.INITIAL_RULES + text)
    engine.run_decisions(build_decisions + 2)
    before = engine.agent.statistics
    engine.run_decisions(50)
    after = engine.agent.statistics
    assert size < before.elements == after.elements < size + 30
    assert after.impasses == 0
    counts = engine.agent.firing_counts()
    assert sum(counts.get(name, 0) for name in ("down", "again", "swap", "replace")) == 50


@pytest.mark.parametrize("shape", rules.SHAPES)
def test_each_generated_rule_fires_once(shape):
    engine = engines.CogarchEngine()
    engine.load_rule_text(rules.generate_rule_set(shape, 100))
    engine.run_decisions(101)
    counts = engine.agent.firing_counts()
    assert [counts[f"see*{number}"] for number in range(100)] == [1] * 100


def test_run_decisions_raises_on_early_stop():
    with pytest.raises(RuntimeError, match="stopped at decision"):
        engines.CogarchEngine().run_decisions(1000)


def test_unequal_work_counts_fail_the_case(runner):
    runner.run_rounds("unequal", [(dict, {"s": 1, "work": 5}), (dict, {"s": 2, "work": 6})])
    assert runner.failures == ["unequal: did 5 units of work where Soar did 6"]


def test_soar_crash_is_printed_without_failing_the_case(runner, capsys):
    runner.run_rounds("crashing", [(dict, {"s": 1}), (sys.exit, 1)])
    assert "| crashing | s | 1 | crashed |" in capsys.readouterr().out
    assert not runner.failures


def test_nonterminating_case_times_out():
    assert harness.run_in_subprocess((sum, range(10**18)), 0.05) == "over 0.05 s"


def test_only_missed_targets_are_failures(runner):
    runner.check_growth("constant", [{"s": 1.0}, {"s": 1.9}], "s")
    runner.check_growth("rising", [{"s": 1.0}, {"s": 3.0}, {"s": 1.5}], "s")
    runner.check_target("speedup", 1.5, minimum=1.7)
    assert [line.split(":")[0] for line in runner.failures] == ["rising, growth of s", "speedup"]
