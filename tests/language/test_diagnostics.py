"""Invalid rules are reported at the correct column with a fix. ‸ marks the expected column."""

import pickle

import pytest

from cogarch.errors import LoadError, Problem, SourceLocation
from cogarch.language import limits
from cogarch.language.parser import parse_actions, parse_conditions, parse_rule
from cogarch.language.script import read_script

CONDITION = "(state <s> ^item <item>)"

ERROR_CASES = [
    ("(state <s> ‸name x) -->", "Write ^name"),
    (f"{CONDITION} --> (<s> ‸colour red)", "Write ^colour"),
    ("(state <s> ^a ^‸) -->", "attribute after ^"),
    (f"{CONDITION} (<s> ^b c)‸", "no -->"),
    (f"{CONDITION} (write ‸hello)", "no -->"),
    (f"{CONDITION} ‸-> (halt)", "arrow as -->"),
    (f"{CONDITION} --> ‸--> (halt)", "only one -->"),
    ("‸-->", "Expected a condition"),
    ("‸(state <s> ^a b --> (halt)", "Add a )"),
    (f"{CONDITION} --> ‸(<s> ^a b (<s> ^c d)", "Add a )"),
    (f"{CONDITION} --> ‸(write (crlf)", "Add a )"),
    (f"{CONDITION}‸) -->", "is unmatched"),
    (f"{CONDITION} ‸^b c) -->", "Remove the )"),
    ("‸state <s> ^a b) -->", "( before state"),
    ("(state <s> ^a ‸{<x> > 1) -->", "Add a }"),
    ("(state <s> ^a <x> > 1‸}) -->", "has no {"),
    ("(state <s> ^a ‸<< x y) -->", "Add a >>"),
    ("(state <s> ^a << x ‸<y> >>) -->", "Only constants"),
    ("(state ‸s ^a b) -->", "must be a variable"),
    ("(‸State <s> ^a b) -->", "Did you mean state?"),
    (f"{CONDITION} --> (‸s ^a b)", "Write <s>"),
    (f"{CONDITION} --> (‸state <s> ^a b)", "belongs in conditions"),
    ("‸(state <s>) -->", "^type state"),
    ("‸(state <s> -^a) -->", "^type state"),
    ("‸(<s> ^a b) -->", "(state <s>"),
    ("(state <s> ^a ‸!= 5) -->", "write <>"),
    ("(state <s> ^a ‸- 5) -->", "write <>"),
    ("(state <s> ^a $‸) -->", "after $"),
    ("(state <s> ^a ‸+) -->", "follows a value"),
    ("(state <s> ^a 1‸, 2) -->", "spaces"),
    ("(state <s> ^a > ‸(+ 1 2)) -->", "cannot call functions"),
    ("(state <s> ^a ‸[1 2]) -->", "only in gp"),
    (f"{CONDITION} --> (<s> ^a‸)", "needs a value"),
    (f"{CONDITION} --> (<s> ^a (‸<item> + 1))", "(+ <x> 1)"),
    (f"{CONDITION} --> (<s> ^a b ‸> c)", "Only values of ^operator"),
    (f"{CONDITION} --> (<s> ^a b ‸&)", "parallel"),
    (f"{CONDITION} --> (write results‸.csv)", "|results.csv|"),
    (f"{CONDITION} --> (write a ‸= b)", "|=|"),
    (f"{CONDITION} --> (write ‸“hi”)", "between bars"),
    (f'{CONDITION} --> (write ‸"hi")', "between bars"),
    (f"{CONDITION} --> (write it‸'s)", "between bars"),
    (f"{CONDITION} --> (write ‸|hi) (write |there|)", "never closed"),
    (f"{CONDITION} --> (write a‸\u2028b)", "LINE SEPARATOR"),
    (f"{CONDITION} --> (write a‸\u200bb)", "invisible"),
    (f"{CONDITION} ‸—> (halt)", "hyphen"),
    (f"{CONDITION} --> (write 5‸°)", "between bars"),
    (f"{CONDITION} --> (<s> ^a b ‸\u02c6c d)", "Retype it as ^"),
    (f"{CONDITION} (<s> ^a b ‸\u0302c d) -->", "Retype it as ^"),
    (f"{CONDITION} --> (write ‸1e999)", "too large"),
    (f"{CONDITION} --> ‸// note", "begin with #"),
    (f'‸"note {CONDITION} -->', "never closed"),
    (f"‸:o-suport {CONDITION} -->", "Did you mean :o-support"),
    (f"‸words {CONDITION} -->", "no spaces"),
    ("(state <s> ^a > ‸<x>) -->", "Bind it"),
    ("(state <s> ^a -^b <x> -^c > ‸<x>) -->", "Bind it"),
    ("(state <s> ^a > ‸<x> -^b <x>) -->", "Bind it"),
    (f"{CONDITION} --> (write ‸<itme>)", "Did you mean <item>?"),
    (f"{CONDITION} --> (‸<x> ^a <y>) (<y> ^b <x>)", "no action attaches"),
    (f"{CONDITION} --> (<s> ^a (concat ‸<x>))", "concat receives <x>"),
    ("(state <s> ^a -^b <x>) --> (‸<x> ^c d)", "inside a negation"),
]

WARNING_CASES = [
    (f"{CONDITION} (‸<x> ^a <y>) (<y> ^b c) -->", "not connected"),
    (f"{CONDITION} -(‸<x> ^a <s>) -->", "not connected"),
    (f"{CONDITION} --> (<s> ^operator ‸<o>+)", "one constant"),
    (f"{CONDITION} --> (<s> ^a ‸1,5)", "1,5 is parsed as two values"),
    (f"{CONDITION} --> (<s> ^operator <item> = ‸-0,5)", "decimal point"),
    (f"{CONDITION} --> (<s> ^a b + ‸=)", "ignored"),
    (f"{CONDITION} (‸impasse <item> ^a) -->", "never matches"),
    (f":o-support ‸:i-support {CONDITION} -->", "overrides"),
]


def assert_diagnostic(marked_text: str, expected_message: str, *, is_error: bool) -> None:
    """Assert that `marked_text` yields one diagnostic, at ‸, containing `expected_message`."""
    text = f"sp {{r {marked_text}}}"
    script = read_script(text.replace("‸", ""), "a.soar")
    [problem] = script.problems if is_error else script.warnings
    assert expected_message in problem.message
    assert problem.place == SourceLocation("a.soar", 1, text.index("‸") + 1)
    assert len(script.statements) == (not is_error)


@pytest.mark.parametrize(("marked_text", "expected_message"), ERROR_CASES)
def test_error_reports_location_and_fix(marked_text: str, expected_message: str) -> None:
    assert_diagnostic(marked_text, expected_message, is_error=True)


@pytest.mark.parametrize(("marked_text", "expected_message"), WARNING_CASES)
def test_suspicious_rule_loads_with_warning(marked_text: str, expected_message: str) -> None:
    assert_diagnostic(marked_text, expected_message, is_error=False)


@pytest.mark.parametrize(
    "body",
    [
        "(state <s> ^a > <x> ^b <x>) -->",
        "(<x> ^b c) -(<x> ^d > <y>) (state <s> ^a <x> <y>) -->",
        f"{CONDITION} -{{(<s> ^a <x>) -(<x> ^b > <x>)}} -->",
        f"{CONDITION} -(state <t> ^superstate <s>) -->",
        f"{CONDITION} --> (write <y>) (<x> ^b <y>) (<s> ^a <x>)",
        "(state <s> ^a -^b <x>) --> (<s> ^b <x>)",
        f"{CONDITION} --> (<s> ^a 1, 2 ^b b1,2 ^c |1,2|)",
        f":template {CONDITION} --> (<s> ^operator <item> = 0)",
    ],
)
def test_valid_rule_has_no_diagnostics_in_any_order(body: str) -> None:
    script = read_script(f"sp {{r {body}}}", "a.soar")
    assert script.problems + script.warnings == []


def test_template_requires_one_numeric_preference() -> None:
    with pytest.raises(LoadError, match="exactly one action"):
        parse_rule(f"sp {{r :template {CONDITION} --> (<s> ^a b)}}")


@pytest.mark.parametrize("text", ["", "(", "(<s> ^a b) }", "-->", "sp", "sp {", "sp {r"])
def test_every_parse_function_rejects_incomplete_text(text: str) -> None:
    for parse in (parse_rule, parse_conditions, parse_actions):
        with pytest.raises(LoadError):
            parse(text)


OVERSIZED_RULES = {
    "negations": CONDITION + "-{" * 5000 + CONDITION + "}" * 5000 + "-->",
    "structure": "(state <s> " + "^a (" * 5000 + ")" * 5001 + "-->",
    "calls": CONDITION + "-->" + "(f " * 5000 + ")" * 5000,
    "conditions": "(state <s> ^a" + ".a" * limits.MAX_CONDITIONS + ") -->",
    "actions": CONDITION + "--> (<s> ^a" + " 1" * (limits.MAX_ACTIONS + 1) + ")",
    "arguments": CONDITION + "--> (<s> ^(f" + " 1" * 1000 + ")" + " 1" * 1000 + ")",
    "conjuncts": "(state <s> ^a {" + " 1" * (limits.MAX_CONJUNCTS + 1) + "}) -->",
    "integer": CONDITION + "--> (write " + "9" * (limits.MAX_INTEGER_DIGITS + 1) + ")",
    "length": CONDITION + "--> (write |" + "x" * limits.MAX_RULE_LENGTH + "|)",
}


@pytest.mark.parametrize("limit_name", OVERSIZED_RULES)
def test_oversized_rule_error_states_the_limit(limit_name: str) -> None:
    with pytest.raises(LoadError, match="at most") as exception_info:
        parse_rule(f"sp {{r {OVERSIZED_RULES[limit_name]}}}")
    assert len(str(exception_info.value)) < 600


def test_problem_string_includes_source_line_and_caret() -> None:
    problem = Problem(SourceLocation("a.soar", 3, 5), "Wrong.", "\t語\x1b x")
    assert str(problem).split("\n") == ["a.soar:3:5: Wrong.", "        語? x", " " * 12 + "^"]


def test_load_error_lists_all_problems_after_pickling() -> None:
    problems = [Problem(SourceLocation("a.soar", line, 1), "Wrong.") for line in (1, 2)]
    copy = pickle.loads(pickle.dumps(LoadError(problems)))
    assert list(copy.problems) == problems
    assert str(copy) == "a.soar:1:1: Wrong.\na.soar:2:1: Wrong."
