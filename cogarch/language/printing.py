"""Formats rules and constants as text that both cogarch and Soar can parse."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from cogarch.language import walk
from cogarch.language.model import (
    Action,
    Call,
    Comparison,
    Condition,
    Constant,
    Disjunction,
    Expression,
    MakeAction,
    Negation,
    Pattern,
    Rule,
    Test,
    UnaryTest,
    Variable,
)

INDENT = "   "

# A letter followed only by digits needs bars, or it would parse as an identifier.
_UNQUOTED_CONSTANT = re.compile(r"(?![A-Za-z][0-9]+\Z)[A-Za-z_*][A-Za-z0-9_*/:?%&=+-]*")
# A rule file cannot contain NUL or a surrogate, and reading it converts CR to LF.
_UNSTORABLE_CHARACTER = re.compile("[\0\r\ud800-\udfff]")


def format_constant(value: Constant) -> str:
    """Return `value` as a literal, enclosed in bars if it is a string that requires them."""
    if isinstance(value, str):
        return value if _UNQUOTED_CONSTANT.fullmatch(value) else _quote_string(value, "|")
    text = repr(value)
    # Soar requires a decimal point in a float literal.
    return text.replace("e", ".0e") if "." not in text else text


def format_command_constant(value: str) -> str:
    """Return `value` as a barred string that is one word of a command."""
    return re.sub("\n", escape_character, _quote_string(value, "|"))


def escape_character(match: re.Match[str]) -> str:
    """Return the code point escape for the one character of `match`."""
    return f"\\u{{{ord(match[0]):x}}}"


def format_rule(rule: Rule, internal: bool = False) -> str:
    """Return `rule` as an `sp` command, with one attribute per line if `internal`."""
    lines = [_quote_string(rule.documentation, '"')] if rule.documentation else []
    lines += (f":{flag}" for flag in sorted(rule.flags))
    used_names = walk.collect_variable_names(rule.conditions, rule.actions)
    variable_generator = walk.VariableGenerator(used_names)
    lines += _iter_condition_lines(rule.conditions, variable_generator, internal)
    lines += ["-->", *_iter_action_lines(rule.actions, internal)]
    body = "".join(f"{INDENT}{line}\n" for line in lines)
    return f"sp {{{format_constant(rule.name)}\n{body}}}"


def format_condition(condition: Condition, internal: bool = False) -> str:
    """Return `condition` as text. If `internal`, each pattern is formatted separately."""
    variable_generator = walk.VariableGenerator(walk.collect_variable_names([condition]))
    return "\n".join(_iter_condition_lines([condition], variable_generator, internal))


def format_action(action: Action) -> str:
    if isinstance(action, Call):
        return format_expression(action)
    return f"({format_expression(action.identifier)} {_format_assignment(action)})"


def format_expression(expression: Expression) -> str:
    if isinstance(expression, Variable):
        return f"<{expression.name}>"
    if not isinstance(expression, Call):
        return format_constant(expression)
    name = expression.function
    if name in ("state", "impasse"):  # These are keywords after an opening parenthesis.
        name = f"|{name}|"
    elif name not in ("+", "-", "/", "@"):
        name = format_constant(name)
    return f"({' '.join([name, *map(format_expression, expression.arguments)])})"


def format_test(test: Test) -> str:
    """Return `test` as text, enclosed in braces if it has several conjuncts."""
    words = []
    for conjunct in test:
        if isinstance(conjunct, Comparison):
            words.append(f"{conjunct.relation} {format_expression(conjunct.term)}")
        elif isinstance(conjunct, Disjunction):
            words.append(" ".join(["<<", *map(format_constant, conjunct.choices), ">>"]))
        elif isinstance(conjunct, UnaryTest):
            words.append(conjunct.sign)
        else:
            words.append(format_expression(conjunct))
    return f"{{ {' '.join(words)} }}" if len(words) > 1 else "".join(words)


def _quote_string(text: str, delimiter: str) -> str:
    """Escape `text` and enclose it in `delimiter`."""
    text = text.replace("\\", "\\\\").replace(delimiter, "\\" + delimiter)
    # When Soar scans for the end of a rule, it interprets | and # in documentation strings, and
    # counts braces in all strings.
    if delimiter == '"':
        text = text.replace("|", "\\|").replace("#", "\\#")
    depths = [0, *accumulate(1 if brace == "{" else -1 for brace in re.findall("[{}]", text))]
    if min(depths) < 0 or depths[-1]:
        text = text.replace("{", "\\{").replace("}", "\\}")
    return delimiter + _UNSTORABLE_CHARACTER.sub(escape_character, text) + delimiter


def _iter_condition_lines(
    conditions: Sequence[Condition], variable_generator: walk.VariableGenerator, internal: bool
) -> Iterator[str]:
    """Yield the lines of `conditions`, grouping those on the same identifier unless `internal`."""
    groups = (
        [[condition] for condition in conditions] if internal else _group_conditions(conditions)
    )
    for group in groups:
        first_condition = group[0]
        if isinstance(first_condition, Pattern) or _find_groupable_identifier(first_condition):
            yield _format_condition_group(group, variable_generator, internal)
            continue
        nested_lines = list(
            _iter_condition_lines(first_condition.conditions, variable_generator, internal)
        )
        is_simple = isinstance(first_condition.conditions[0], Pattern) or not internal
        if len(nested_lines) == 1 and nested_lines[0].startswith("(") and is_simple:
            yield "-" + nested_lines[0]
        else:
            nested_lines[-1] += "}"
            yield "-{" + nested_lines[0]
            yield from ("  " + line for line in nested_lines[1:])


def _group_conditions(conditions: Sequence[Condition]) -> list[list[Condition]]:
    """Group consecutive `conditions` that can be written in one pair of parentheses."""
    groups: list[list[Condition]] = []
    group_identifier = None
    for condition in conditions:
        identifier = _find_groupable_identifier(condition)
        if identifier and identifier == group_identifier:
            groups[-1].append(condition)
            continue
        groups.append([condition])
        can_start_group = isinstance(condition, Pattern) and condition.attribute
        group_identifier = (
            walk.get_identifier_variable(_get_first_pattern(condition))
            if can_start_group
            else identifier
        )
    return groups


def _find_groupable_identifier(condition: Condition) -> Variable | None:
    """Return the identifier of `condition` if it can be written as ^attribute or -^attribute."""
    match condition.conditions if isinstance(condition, Negation) else [condition]:
        case [Pattern(identifier=[Variable() as identifier], attribute=[_, *_], is_state=False)]:
            return identifier
    return None


def _get_first_pattern(condition: Condition) -> Pattern:
    """Return `condition` if it is a pattern, or else the first pattern inside it."""
    return next(walk.iter_patterns([condition]))


def _format_condition_group(
    group: list[Condition], variable_generator: walk.VariableGenerator, internal: bool
) -> str:
    """Return the conditions of `group` in one pair of parentheses.

    `variable_generator` supplies a variable for each empty test that cannot be omitted.
    """
    first_pattern = _get_first_pattern(group[0])
    words = ["state"] * first_pattern.is_state + [format_test(first_pattern.identifier)]
    for condition in group:
        pattern = _get_first_pattern(condition)
        attribute, value = pattern.attribute, pattern.value
        if not value and (internal or pattern.acceptable):
            value = (variable_generator.create_variable(attribute),)
        if not attribute and (value or pattern.is_state):
            attribute = (variable_generator.create_variable("a"),)
        if attribute:
            words.append(("^" if condition is pattern else "-^") + format_test(attribute))
        words += [format_test(value)] * bool(value) + ["+"] * pattern.acceptable
    return f"({' '.join(words)})"


def _iter_action_lines(actions: Sequence[Action], internal: bool) -> Iterator[str]:
    """Yield the lines of `actions`, grouping those on the same identifier unless `internal`."""
    for identifier, group in groupby(
        actions, lambda action: action.identifier if isinstance(action, MakeAction) else None
    ):
        if internal or identifier is None:
            yield from map(format_action, group)
        else:
            assignments = (
                _format_assignment(action) for action in group if isinstance(action, MakeAction)
            )
            yield f"({format_expression(identifier)} {' '.join(assignments)})"


def _format_assignment(action: MakeAction) -> str:
    """Return the attribute, value and preference of `action`, without its identifier."""
    words = ["^" + format_expression(action.attribute), format_expression(action.value)]
    if action.sign != "+" or action.attribute == "operator":
        words.append(action.sign)
    if action.referent is not None:
        words.append(format_expression(action.referent))
    return " ".join(words)
