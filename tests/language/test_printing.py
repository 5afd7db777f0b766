"""Formatted rules round-trip through the parser, and corrupted text yields only Problems."""

from dataclasses import astuple
from random import Random
from typing import Any

import pytest

from cogarch.language import limits, model
from cogarch.language.model import (
    Call,
    Comparison,
    Disjunction,
    MakeAction,
    Negation,
    Pattern,
    Rule,
    UnaryTest,
    Variable,
)
from cogarch.language.parser import parse_constant, parse_rule
from cogarch.language.printing import format_constant, format_rule
from cogarch.language.script import read_script

EDGE_CASE_STRINGS = [
    *"a state operator e1 K48 17 1e5 .5 <v> << --> + - @5 $ & :chunk a.b é } {} sp".split(),
    *["", " ", "\n", "\r\n", "\nsp {", "\\", "|", '"', "#", ";", "(", "^", "\u00a0"],
]


class RuleGenerator:
    """Generates random valid rules. With `omit_empty_tests`, every value test is non-empty."""

    def __init__(self, seed: int, omit_empty_tests: bool = False) -> None:
        self.random = Random(seed)
        self.omit_empty_tests = omit_empty_tests

    def generate_range(self, min_length: int, max_length: int) -> range:
        """Return a range whose length is random, from `min_length` to `max_length`."""
        return range(self.random.randint(min_length, max_length))

    def sample_boolean(self, probability: float) -> bool:
        return self.random.random() < probability

    def generate_string(self) -> str:
        return "".join(self.random.choice(EDGE_CASE_STRINGS) for _ in self.generate_range(1, 2))

    def generate_constant(self) -> model.Constant:
        if self.sample_boolean(0.6):
            return self.generate_string()
        mantissa = self.random.choice([0, 1, -1, 7, self.random.random()])
        return mantissa * 10 ** self.random.randint(-30, 30)

    def generate_term(self, bound_variables: list[Variable]) -> model.Term:
        return (
            self.random.choice(bound_variables)
            if self.sample_boolean(0.4)
            else self.generate_constant()
        )

    def generate_test(self, bound_variables: list[Variable]) -> model.Test:
        conjuncts: list[Any] = []
        for _ in self.generate_range(1, 3 if self.sample_boolean(0.3) else 1):
            relation = self.random.choice("<> < > <= >= <=> @ !@".split())
            options: list[list[Any]] = [
                [self.generate_term(bound_variables)],
                [Comparison(relation, self.generate_term(bound_variables))],
                [Disjunction(tuple(self.generate_constant() for _ in self.generate_range(1, 3)))],
                [UnaryTest(self.random.choice(["@+", "@-"]))],
                [UnaryTest("$"), self.generate_term(bound_variables)],
            ]
            conjuncts += self.random.choices(options, [8, 3, 2, 1, 1])[0]
        return tuple(conjuncts)

    def generate_pattern(self, bound_variables: list[Variable]) -> Pattern:
        identifier: model.Test = (self.random.choice(bound_variables),)
        if self.sample_boolean(0.1):
            identifier += (Comparison("<>", self.random.choice(bound_variables)),)
        pattern = Pattern(
            identifier, self.generate_test(bound_variables), (), is_state=self.sample_boolean(0.1)
        )
        if self.omit_empty_tests or self.sample_boolean(0.8):
            pattern.value = self.generate_test(bound_variables)
            pattern.acceptable = self.sample_boolean(0.2)
        if self.sample_boolean(0.3):
            bound_variables.append(Variable(f"a*{len(bound_variables)}"))
            pattern.value += (bound_variables[-1],)
        return pattern

    def generate_conditions(
        self, bound_variables: list[Variable], max_depth: int
    ) -> tuple[model.Condition, ...]:
        return tuple(
            Negation(self.generate_conditions(list(bound_variables), max_depth - 1))
            if max_depth and self.sample_boolean(0.3)
            else self.generate_pattern(bound_variables)
            for _ in self.generate_range(1, 3)
        )

    def generate_call(self, bound_variables: list[Variable]) -> Call:
        name = self.random.choice(["write", "+", "-", "/", "@", self.generate_string()])
        return Call(
            name,
            tuple(self.generate_expression(bound_variables) for _ in self.generate_range(0, 2)),
        )

    def generate_expression(self, bound_variables: list[Variable]) -> model.Expression:
        return (
            self.generate_call(bound_variables)
            if self.sample_boolean(0.15)
            else self.generate_term(bound_variables)
        )

    def generate_action(self, bound_variables: list[Variable]) -> model.Action:
        if self.sample_boolean(0.2):
            return self.generate_call(bound_variables)
        identifier = self.random.choice(bound_variables)
        value = self.generate_expression(bound_variables)
        if self.sample_boolean(0.5):
            attribute = self.generate_expression(bound_variables)
            return MakeAction(identifier, attribute, value, self.random.choice("+-"))
        sign = self.random.choice("+-!~><=")
        referent = (
            self.generate_expression(bound_variables)
            if sign in "><=" and self.sample_boolean(0.5)
            else None
        )
        return MakeAction(identifier, "operator", value, sign, referent)

    def generate_rule(self) -> Rule:
        bound_variables = [Variable("s")]
        conditions = (
            self.generate_pattern(bound_variables),
            *self.generate_conditions(bound_variables, 3),
        )
        for condition in conditions:
            if isinstance(condition, Pattern):
                condition.is_state = condition is conditions[0]
        actions = tuple(self.generate_action(bound_variables) for _ in self.generate_range(0, 4))
        flags = self.random.sample(
            ["o-support", "default", "interrupt"], len(self.generate_range(0, 2))
        )
        return Rule(
            self.generate_string(), conditions, actions, self.generate_string(), frozenset(flags)
        )


def collect_number_types(value: object) -> list[type]:
    """Return the types of the numbers nested in `value`, because rule equality treats 1 as 1.0."""
    if type(value) is tuple:
        return [number_type for item in value for number_type in collect_number_types(item)]
    return [type(value)] if isinstance(value, int | float) else []


@pytest.mark.parametrize("internal", [False, True])
def test_formatted_rule_round_trips(internal: bool) -> None:
    for seed in range(300):
        rule = RuleGenerator(seed, omit_empty_tests=internal).generate_rule()
        text = format_rule(rule, internal)
        [parsed_rule] = read_script(text, "a.soar").statements
        assert parsed_rule == rule, text
        expected_types = collect_number_types(astuple(rule))
        assert collect_number_types(astuple(parsed_rule)) == expected_types, text


def test_formatted_constant_round_trips() -> None:
    generator = RuleGenerator(0)
    for _ in range(2000):
        value = generator.generate_constant()
        assert repr(parse_constant(format_constant(value))) == repr(value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("move-block", "move-block"),
        ("K4821", "|K4821|"),
        ("v0", "|v0|"),
        ("17", "|17|"),
        ("<v>", "|<v>|"),
        ("", "||"),
        ("a|b", r"|a\|b|"),
        ("}", r"|\}|"),
        (2.5e-7, "2.5e-07"),
        (1e-9, "1.0e-09"),
        (3.0, "3.0"),
    ],
)
def test_format_constant_uses_soar_syntax(value: model.Constant, expected: str) -> None:
    assert format_constant(value) == expected


def test_adjacent_attributes_are_grouped_except_in_internal_form() -> None:
    rule = parse_rule("sp {r (state <s> ^a 1 -^b) --> (<s> ^c 2 3)}")
    assert format_rule(rule) == "sp {r\n   (state <s> ^a 1 -^b)\n   -->\n   (<s> ^c 2 ^c 3)\n}"
    assert " ".join(format_rule(rule, internal=True).split()) == (
        "sp {r (state <s> ^a 1) (<s> -^b <b*1>) --> (<s> ^c 2) (<s> ^c 3) }"
    )


def test_rule_at_maximum_nesting_round_trips() -> None:
    depth = limits.MAX_NESTING - 1
    negations = "-{(<s> ^a)" * depth + "}" * depth
    rule = parse_rule(f"sp {{r (state <s> ^a) {negations} --> {'(f ' * depth}{')' * depth}}}")
    assert parse_rule(format_rule(rule)) == rule


def test_corrupted_text_reports_problems_without_raising() -> None:
    random = Random(0)
    fragments = [
        *EDGE_CASE_STRINGS,
        *")[]{.,!=<>'",
        "\0",
        "\udce9",
        "\\\n",
        "-{",
        "gp {",
        'sp "',
        "[a b]",
    ]
    rejected_count = 0
    for seed in range(300):
        valid_text = (
            f'echo {{a}} "b"\n{format_rule(RuleGenerator(seed).generate_rule())}\nsource a.soar'
        )
        for _ in range(5):
            text = valid_text.replace("sp", random.choice(["sp", "gp"]), 1)
            for _ in range(random.randint(1, 3)):
                offset = random.randrange(len(text) + 1)
                fragment = random.choice(["", random.choice(fragments)])
                text = text[:offset] + fragment + text[offset + random.choice([0, 1, 3, 20]) :]
            script = read_script(text, "a.soar")
            rejected_count += bool(script.problems)
            for problem in script.problems + script.warnings:
                assert problem.source_line == text.split("\n")[problem.place.line - 1].rstrip("\r")
                assert str(problem).encode().startswith(b"a.soar:")
    assert rejected_count > 750
