"""Tests of built-in and user-defined right-hand-side functions."""

import pytest

from cogarch import Agent, CogarchWarning

SETUP_RULE = """sp {setup (state <s> ^superstate nil) -->
    (<s> ^set <x>) (<x> ^v 1 2 6 ^part <a> <b>) (<a> ^w 3 ^back <x>) (<b> ^w 5)}"""


def run_action(action, **options):
    """Return an agent, constructed with `options`, that has fired a rule with `action`."""
    agent = Agent(**options)
    agent.add_rules(
        f"{SETUP_RULE} sp {{call (state <s> ^set <x>) --> {action}}}".replace("} sp", "}\nsp")
    )
    agent.run(1)
    return agent


@pytest.mark.parametrize(
    "call, expected",
    [
        ("(+ 1 2 3)", 6),
        ("(+ 1 2.0)", 3.0),
        ("(- 5)", -5),
        ("(- 2305843009213693951 -2305843009213693951)", 2**62 - 2),
        ("(* 4294967296 4294967296)", 2**64),
        ("(- (+ 9223372036854775807 1) 9223372036854775807)", 1),
        ("(/ 6 2)", 3.0),
        ("(/ 4)", 0.25),
        ("(div 7 2)", 3),
        ("(div -7 2)", -3),
        ("(mod 7 3)", 1),
        ("(mod -7 3)", -1),
        ("(abs -2)", 2),
        ("(sqrt 9)", 3.0),
        ("(min 1 2.0)", 1.0),
        ("(max 3 2)", 3),
        ("(int -3.9)", -3),
        ("(int |42|)", 42),
        ("(float |1.5|)", 1.5),
        ("(round-off 3.8 0.25)", 3.75),
        ("(round-off 17.5 5)", 15),
        ("(round-off 15 10)", 20),
        ("(round-off -15.0 10)", -20),
        ("(round-off 2.5 1.0)", 3.0),
        ("(round-off 0.3 0.2)", 0.4),
        ("(round-off 0.25 0.5)", 0.0),
        ("(round-off 0.75 1)", 1),
        ("(round-off-heading -175 10)", 180),
        ("(compute-heading 1 1 1 1)", 90),
        ("(concat (- 0.0) (* 0 -0.5))", "0.0000000.000000"),
        ("(int (atan2 (- 0.0) -1))", 3),
        ("(rand-int 0)", 0),
        ("(rand-int 0.5)", 0),
        ("(rand-float 0)", 0.0),
        ("(min 0 " + "(rand-int) " * 30 + ")", 0),
        ("(round-off-heading 526.432 0.5)", 166.5),
        ("(round-off-heading -180 1)", 180),
        ("(compute-heading 0 0.5 32.5 28)", 48),
        ("(compute-range 0 0.5 32.5 28)", 42),
        ("(extrapolate-x-position 0 120 10 2)", 17),
        ("(extrapolate-y-position 0 120 10 2)", 10),
        ("(int (haversine 10 20 30 40))", 3040),
        ("(concat a 1.5 <s>)", "a1.500000S1"),
        ("(float (string 1e-30))", 1e-30),
        ("(strlen café)", 4),
        ("(trim | a |)", "a"),
        ("(capitalize-symbol fooBar)", "FooBar"),
        ("(ifeq 1 1.0 same different)", "different"),
        ("(make-constant-symbol set)", "set1"),
        ("(dc)", 0),
        ("(size <x>)", 5),
        ("(sum <x>)", 9),
        ("(product <x>)", 12),
        ("(set-count <x> part w)", 2),
        ("(set-sum <x> part w)", 8.0),
        ("(set-mean <x> v)", 3.0),
        ("(set-range <x> v)", 5.0),
        ("(set-stdev <x> part w)", 1.0),
        ("(set-min <x> absent)", "NaN"),
        ("(cmd echo a 1)", "a 1"),
    ],
)
def test_builtin_function_returns_expected_value(call, expected):
    actual = run_action(f"(<s> ^answer {call})").state["answer"]
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    "call, expected_message",
    [
        ("(div 1 0)", "division by zero"),
        ("(/ 1 0.0)", "division by zero"),
        ("(div 1.5 2)", "1.5 is not an integer"),
        ("(sqrt -1)", "no square root"),
        ("(int abc)", "abc is not a number"),
        ("(* 1e200 1e200)", "not a finite number"),
        (f"(* {10**3999} 10)", "at most 4,000 digits"),
        (f"(float {10**400})", "too large"),
        ("(size 3)", "not an object"),
        ("(halt)", "halt returns no value"),
        ("(cmd run 1)", "inside its own run"),
    ],
    ids=lambda text: text[:20],
)
def test_failed_function_call_warns_with_cause(call, expected_message):
    with pytest.warns(CogarchWarning, match=expected_message):
        assert "answer" not in run_action(f"(<s> ^answer {call})").state


def test_deep_copy_copies_cycles_into_new_objects():
    state = run_action("(<s> ^copy (deep-copy <x>))").state
    copy = state["copy"]
    assert copy != state["set"] and sorted(copy.all("v")) == [1, 2, 6]
    assert [part["back"] for part in copy.all("part") if "back" in part] == [copy]


def test_result_that_depends_on_deep_copy_is_not_chunked():
    agent = Agent()
    agent.add_rules(
        f"""chunk always\n{SETUP_RULE}
        sp {{back-up (state <s> ^superstate <u>) (<u> ^set <x>) --> (<u> ^copy (deep-copy <x>))}}"""
    )
    agent.run(2)
    assert agent.chunks == [] and sorted(agent.state["copy"].all("v")) == [1, 2, 6]


def test_rand_int_covers_exactly_its_inclusive_range():
    calls = " ".join(["(rand-int 2)"] * 50)
    assert sorted(run_action(f"(<s> ^n {calls})", seed=1).state.all("n")) == [0, 1, 2]


def test_python_function_receives_and_returns_objects():
    def find_heaviest_part(container):
        return max(container.all("part"), key=lambda part: part["w"])

    agent = run_action("(<s> ^best (heaviest <x>))", functions={"heaviest": find_heaviest_part})
    assert agent.state["best"]["w"] == 5


def test_exec_joins_its_arguments_into_one_string():
    agent = run_action("(<s> ^answer (exec shout hi 5))", functions={"shout": str.upper})
    assert agent.state["answer"] == "HI5"


def test_exception_propagates_through_exec():
    with pytest.raises(ValueError, match="invalid literal"):
        run_action("(<s> ^answer (exec parse x))", functions={"parse": int})


def test_rule_can_excise_itself():
    agent = run_action("(<s> ^answer 1) (cmd excise call)")
    assert agent.rules == ["setup"] and "answer" not in agent.state
