"""Parsing of valid rule text into the rule model."""

import pytest

from cogarch.errors import LoadError, SourceLocation
from cogarch.language import model, walk
from cogarch.language.model import (
    Call,
    Comparison,
    Disjunction,
    MakeAction,
    Negation,
    Pattern,
    UnaryTest,
    Variable,
)
from cogarch.language.parser import parse_actions, parse_conditions, parse_constant, parse_rule
from cogarch.language.printing import format_action, format_condition

S, X = Variable("s"), Variable("x")


def parse_value_test(text: str) -> model.Test:
    return next(walk.iter_patterns(parse_conditions(f"(state <s> ^a {text} ^b <x>)"))).value


def expand_conditions(text: str) -> str:
    """Parse the conditions in `text` and format them on one line."""
    return " ".join(" ".join(map(format_condition, parse_conditions(text))).split())


def expand_actions(text: str) -> str:
    """Parse the actions in `text` and format them on one line."""
    return " ".join(map(format_action, parse_actions(text)))


def test_parse_rule_returns_name_documentation_flags_conditions_and_actions() -> None:
    rule = parse_rule(
        'sp {my*rule "Says \\"hi\\"." :o-support :default\n'
        "  (state <s> ^a <x>) --> (<s> ^b <x>) (write <x>)}"
    )
    assert rule == model.Rule(
        "my*rule",
        (Pattern((S,), ("a",), (X,), is_state=True),),
        (MakeAction(S, "b", X), Call("write", (X,))),
        'Says "hi".',
        frozenset({"o-support", "default"}),
    )


def test_model_nodes_record_source_locations() -> None:
    rule = parse_rule("sp {here\n(state <s> ^a 1)\n-->\n  (<s> ^b (+ 1 2))}")
    assert rule.place == SourceLocation("<text>", 1, 5)
    assert next(walk.iter_patterns(rule.conditions)).place == SourceLocation("<text>", 2, 12)
    assert rule.actions[0].place == SourceLocation("<text>", 4, 8)
    assert next(walk.iter_calls(rule)).place == SourceLocation("<text>", 4, 12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7", 7),
        ("+5", 5),
        ("007", 7),
        ("-3", -3),
        ("9223372036854775808", 2**63),
        ("1.", 1.0),
        (".5", 0.5),
        ("-.5", -0.5),
        ("1.e2", 100.0),
        ("1e-3", 0.001),
        ("v0", "v0"),
        ("café", "café"),
        ("हिन्दी", "हिन्दी"),
        ("١٢", "١٢"),
        ("nan", "nan"),
        ("1_000", "1_000"),
        ("*yes*", "*yes*"),
        ("state", "state"),
        ("|1|", "1"),
        ("||", ""),
        ("|a # b}|", "a # b}"),
        (r"|a\|b\\c\n|", "a|b\\cn"),
    ],
)
def test_constants_preserve_type_and_spelling(text: str, expected: model.Constant) -> None:
    for actual in (*parse_value_test(text), parse_constant(text)):
        assert (actual, type(actual)) == (expected, type(expected))


def test_parse_constant_returns_non_numeric_argument_unchanged() -> None:
    assert [parse_constant(word) for word in ("a.csv", "<x>", "")] == ["a.csv", "<x>", ""]


@pytest.mark.parametrize("word", ["|open", "1e999", "9" * 4001], ids=["bar", "float", "integer"])
def test_parse_constant_rejects_invalid_literal(word: str) -> None:
    with pytest.raises(LoadError):
        parse_constant(word)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ()),
        ("= 5", (5,)),
        *((f"{r} <x>", (Comparison(r, X),)) for r in "<> < > <= >= <=> @ !@".split()),
        ("<< a 1 >>", (Disjunction(("a", 1)),)),
        ("{green <x>}", ("green", X)),
        ("{<x> <s> > 1}", (X, S, Comparison(">", 1))),
        ("{$ <x>}", (UnaryTest("$"), X)),
        ("$<x>", (UnaryTest("$"), X)),
        ("{<x> @+}", (X, UnaryTest("@+"))),
        ("@-", (UnaryTest("@-"),)),
        ("@5", (Comparison("@", 5),)),
        ("<x>+", ("<x>+",)),
    ],
)
def test_each_test_type_is_parsed(text: str, expected: model.Test) -> None:
    assert parse_value_test(text) == expected


@pytest.mark.parametrize(
    ("shorthand", "expected"),
    [
        ("(<s> ^a 1 2)", "(<s> ^a 1) (<s> ^a 2)"),
        ("(<s> ^a.b x y +)", "(<s> ^a <a*1>) (<a*1> ^b x) (<a*1> ^b y +)"),
        ("(<s> ^a.b x ^a.c y)", "(<s> ^a <a*1>) (<a*1> ^b x) (<s> ^a <a*2>) (<a*2> ^c y)"),
        ("(<s> ^foo.3.bar)", "(<s> ^foo <f*1>) (<f*1> ^3 <i*2>) (<i*2> ^bar)"),
        ("(<s> ^<a>.<b> .5)", "(<s> ^<a> <a*1>) (<a*1> ^<b> 0.5)"),
        ("(<s> ^a.{<< x y >> <v>})", "(<s> ^a <a*1>) (<a*1> ^{ << x y >> <v> })"),
        ("(<s> ^a.b <a*1>)", "(<s> ^a <a*2>) (<a*2> ^b <a*1>)"),
        ("(<s> ^a (<x> ^b c) +)", "(<s> ^a <x> +) (<x> ^b c)"),
        ("(<s> ^door (^b c))", "(<s> ^door <d*1>) (<d*1> ^b c)"),
        ("(state ^a)", "(state <s*1> ^a)"),
        ("(<s>)", "(<s>)"),
        ("{(<s> ^a) (<s> ^b)}", "(<s> ^a) (<s> ^b)"),
        ("(<s> -^a.b x y)", "-{(<s> ^a <a*1>) (<a*1> ^b x ^b y)}"),
        ("-(<s> ^a 1 ^b 2)", "-(<s> ^a 1 ^b 2)"),
        ("(state <s> -^a ^b ^c)", "(<s> -^a) (state <s> ^b) (<s> ^c)"),
        ("(state <s> -^a) (<s> ^b)", "(<s> -^a) (state <s> ^b)"),
        ("(<s> ^a <x>) (state <x> -^b)", "(<s> ^a <x>) -(state <x> ^b)"),
        ("(<s> ^b) -(state <s> ^a)", "(<s> ^b) -(state <s> ^a)"),
        ("({<s> <> 1} -^y ^x ^z)", "(<s> -^y) ({ <s> <> 1 } ^x) (<s> ^z)"),
        ("(<s> ^a 1; ^b # note\n 2)", "(<s> ^a 1) (<s> ^b 2)"),
    ],
)
def test_condition_shorthand_is_expanded(shorthand: str, expected: str) -> None:
    assert expand_conditions(shorthand) == expected


def test_double_negation_remains_nested() -> None:
    inner = Negation((Pattern((S,), ("a",), ()),))
    assert parse_conditions("-(<s> -^a)") == (Negation((inner,)),)


@pytest.mark.parametrize(
    ("text", "expected_flags"),
    [
        ("(state <s> ^a <t>) (state <t> ^b)", [True, False]),
        ("(state <t> ^b) (state <s> ^a <t>)", [False, True]),
        ("(state <s> ^a <t>) (state <t> ^b <s>)", [True, False]),
        ("(state <s> ^a <x>) (state <t> ^b <x>)", [True, True]),
        ("(state <s> ^a <t>) -(state <t> ^b)", [True, True]),
    ],
)
def test_state_test_is_removed_if_reachable_from_another_state(
    text: str, expected_flags: list[bool]
) -> None:
    rule = parse_rule(f"sp {{r {text} -->}}")
    assert [pattern.is_state for pattern in walk.iter_patterns(rule.conditions)] == expected_flags


def test_impasse_condition_is_unsatisfiable() -> None:
    assert expand_conditions("(impasse <s> ^a)") == "(state { <s> <> <s> } ^a)"


@pytest.mark.parametrize(
    ("shorthand", "expected"),
    [
        ("(<s> ^a 1 2 -)", "(<s> ^a 1) (<s> ^a 2 -)"),
        ("(<s> ^a.b x y -)", "(<s> ^a <a*1>) (<a*1> ^b x) (<a*1> ^b y -)"),
        ("(<s> ^operator <o>)", "(<s> ^operator <o> +)"),
        ("(<s> ^operator <o> ! ~)", "(<s> ^operator <o> !) (<s> ^operator <o> ~)"),
        ("(<s> ^operator <o> + = 0.5)", "(<s> ^operator <o> +) (<s> ^operator <o> = 0.5)"),
        ("(<s> ^operator <o> > <p>)", "(<s> ^operator <o> > <p>)"),
        ("(<s> ^operator <o> >, <p>)", "(<s> ^operator <o> >) (<s> ^operator <p> +)"),
        ("(<s> ^operator <o> < =)", "(<s> ^operator <o> <) (<s> ^operator <o> =)"),
        ("(<s> ^operator <o> = (- 1))", "(<s> ^operator <o> = (- 1))"),
        ("(<s> ^(concat a b).c (|/| 1 2))", "(<s> ^(concat a b) <v*1>) (<v*1> ^c (/ 1 2))"),
        ("(write (+ (* 2 3) (@ 1)) state)", "(write (+ (* 2 3) (@ 1)) state)"),
    ],
)
def test_action_shorthand_is_expanded(shorthand: str, expected: str) -> None:
    assert expand_actions(shorthand) == expected


def test_non_operator_attributes_retain_only_acceptable_or_reject_preference() -> None:
    assert expand_actions("(<s> ^a b + = ^c d ! ^e f + -)") == "(<s> ^a b) (<s> ^c d) (<s> ^e f -)"


def test_iter_calls_visits_every_action_field() -> None:
    rule = parse_rule(
        "sp {r (state <s> ^a) --> (<s> ^(a) (b (c)) ^operator <o> = (d)) (e (f) (g))}"
    )
    assert [call.function for call in walk.iter_calls(rule)] == list("abcdefg")
