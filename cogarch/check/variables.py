"""Checks for variables that are probably typos for another variable in the same rule."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from cogarch.check.findings import Finding
from cogarch.check.program import ParsedRule
from cogarch.common.suggestions import (
    SpellingIndex,
    is_numbered_variant,
    is_probable_typo,
    normalize_word,
)
from cogarch.errors import SourceLocation
from cogarch.language import walk
from cogarch.language.model import MakeAction, Variable

FINDING_CODE = "misspelt-variable"
CUE_ATTRIBUTES = ("query", "neg-query", "math-query")
MIN_TYPO_LENGTH = 4  # Shorter names are often one edit apart by coincidence.


def collect_attribute_variables(parsed_rule: ParsedRule) -> set[tuple[str, str]]:
    """Return (attribute, variable name) for each variable used as a value in `parsed_rule`."""
    pairs = set()
    for pattern in parsed_rule.patterns:
        attribute = next(
            (conjunct for conjunct in pattern.attribute if isinstance(conjunct, str)), ""
        )
        pairs |= {
            (attribute, variable.name) for variable in walk.get_bound_variables(pattern.value)
        }
        if pattern.is_state:
            pairs.add(("state", walk.get_identifier_variable(pattern).name))
    for action in parsed_rule.make_actions:
        if isinstance(action.value, Variable):
            pairs.add(
                (action.attribute if isinstance(action.attribute, str) else "", action.value.name)
            )
    return pairs


class Binding(NamedTuple):
    """The variable `value` as the value of `attribute` on `owner`, in a condition or an action."""

    owner: str
    attribute: str
    value: str
    role: str  # The preference sign for an action; "test" or "test+" for a condition.


def iter_bindings(parsed_rule: ParsedRule) -> Iterator[tuple[Binding, SourceLocation]]:
    """Yield each non-negated binding of `parsed_rule`, with its source location."""
    for pattern in parsed_rule.positive_patterns:
        if pattern.attribute and isinstance(pattern.attribute[0], str):
            for value in walk.get_bound_variables(pattern.value):
                role = "test" + "+" * pattern.acceptable
                binding = Binding(
                    walk.get_identifier_variable(pattern).name,
                    pattern.attribute[0],
                    value.name,
                    role,
                )
                yield binding, pattern.place or parsed_rule.location
    for action in parsed_rule.make_actions:
        if (
            isinstance(action.attribute, str)
            and isinstance(action.value, Variable)
            and action.referent is None
        ):
            yield (
                Binding(action.identifier.name, action.attribute, action.value.name, action.sign),
                action.place or parsed_rule.location,
            )


class NamingStatistics:
    """Variable usage counts over all `rules`, which distinguish intended names from typos."""

    def __init__(self, rules: Iterable[ParsedRule]) -> None:
        self.name_counts: Counter[str] = Counter()
        self.pair_counts: Counter[tuple[str, str]] = Counter()
        # Attributes by which an action links an identifier to itself.
        self.self_link_attributes: set[str] = set()
        # Count the rules of one gp command once.
        for parsed_rule in {parsed_rule.location: parsed_rule for parsed_rule in rules}.values():
            self.name_counts.update(parsed_rule.condition_variables | parsed_rule.action_variables)
            self.pair_counts.update(collect_attribute_variables(parsed_rule))
            self_links = (
                action
                for action in parsed_rule.make_actions
                if action.sign == "+" and action.identifier == action.value
            )
            self.self_link_attributes.update(
                action.attribute for action in self_links if isinstance(action.attribute, str)
            )


class VariableChecker:
    """Finds misspelled variables and misused new identifiers in `parsed_rule`."""

    def __init__(self, parsed_rule: ParsedRule, statistics: NamingStatistics) -> None:
        self.parsed_rule = parsed_rule
        self.statistics = statistics
        self.occurrence_counts = parsed_rule.count_variables()
        self.unbound_names = parsed_rule.unbound_variables
        has_negations = len(parsed_rule.positive_patterns) < len(parsed_rule.patterns)
        self.bound_names = (
            walk.collect_variable_names(parsed_rule.positive_patterns)
            if has_negations
            else parsed_rule.condition_variables
        )
        self.new_identifiers = parsed_rule.action_variables - self.bound_names - self.unbound_names
        self.misused_identifiers = dict(self.iter_misused_identifiers())

    def iter_misused_identifiers(self) -> Iterator[tuple[str, MakeAction]]:
        """Yield (name, action) for new identifiers that are rejected or ranked, not added."""
        actions = self.parsed_rule.make_actions if self.new_identifiers else []
        added_values = {
            action.value
            for action in actions
            if action.sign in "+!" and isinstance(action.value, Variable)
        }
        for action in actions:
            for operand in (action.value, action.referent):
                if (
                    isinstance(operand, Variable)
                    and operand.name in self.new_identifiers
                    and operand not in added_values
                ):
                    yield operand.name, action

    def iter_findings(self) -> Iterator[Finding]:
        """Yield the misspelt-variable and new-object findings of the rule."""
        singletons = [name for name, count in self.occurrence_counts.items() if count == 1]
        spelling_index = SpellingIndex(
            self.occurrence_counts if singletons or self.unbound_names else ()
        )
        similar_names = {
            isolated_name: spelling_index.find_similar_words(isolated_name)
            for isolated_name in (*sorted(self.unbound_names), *singletons)
        }
        for isolated_name, candidates in similar_names.items():
            yield from self.find_substitutions(isolated_name, candidates)
        scores = {
            (name, candidate): self.compute_typo_score(name, candidate)
            for name in singletons
            for candidate in similar_names[name]
        }
        reported_names: set[str] = set()
        for (name, intended_name), score in sorted(scores.items(), key=lambda item: -item[1]):
            if score < 0:
                break
            is_tie = scores.get((intended_name, name)) == score
            if name in reported_names or (intended_name in reported_names and not is_tie):
                continue
            reported_names |= {name} if is_tie else {name, intended_name}
            # Validation has already reported unbound variables.
            if name not in self.unbound_names:
                yield self.create_typo_finding(name, intended_name)
        for name, action in self.misused_identifiers.items():
            if name not in reported_names:
                message = f"No condition binds <{name}>, so this action refers to a new object"
                location = self.parsed_rule.locate_term(
                    f"<{name}>", action.place or self.parsed_rule.location, False
                )
                advice = "that is not in working memory. Test it in a condition."
                yield self.parsed_rule.create_finding(location, "new-object", f"{message} {advice}")

    @cached_property
    def attributes_by_variable(self) -> dict[str, set[str]]:
        """Maps each variable name to the attributes that have it as a value."""
        attributes = defaultdict(set)
        for attribute, name in collect_attribute_variables(self.parsed_rule):
            attributes[name].add(attribute)
        return attributes

    @cached_property
    def cue_wildcards(self) -> set[str]:
        """The variables nested in a memory cue, where an empty object matches any value."""
        actions = [
            (action, action.value.name)
            for action in self.parsed_rule.make_actions
            if isinstance(action.value, Variable)
        ]
        cues = {value for action, value in actions if action.attribute in CUE_ATTRIBUTES}
        edges = defaultdict(list)
        for action, value in actions if cues else ():
            edges[action.identifier.name].append(value)
        reachable: set[str] = set()
        walk.mark_reachable(reachable, cues, edges)
        return reachable - cues

    def find_locations(self, name: str, *, after: SourceLocation) -> list[SourceLocation]:
        """Return the locations of variable `name` that follow `after`, except as an attribute."""
        terms = (
            term
            for term in self.parsed_rule.terms
            if term.text == f"<{name}>" and not term.is_attribute
        )
        return [term.location for term in terms if term.location > after]

    @cached_property
    def bindings_by_variable(self) -> dict[str, dict[Binding, list[SourceLocation]]]:
        """Maps each variable name to its bindings as a value, and each binding to its locations."""
        bindings: dict[str, dict[Binding, list[SourceLocation]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for binding, location in iter_bindings(self.parsed_rule):
            bindings[binding.value][binding].append(location)
        return bindings

    def find_substitutions(self, isolated_name: str, similar_names: list[str]) -> Iterator[Finding]:
        """Yield a finding where one of `similar_names` is probably a typo for `isolated_name`.

        The evidence is a binding that is repeated, self-referential, or unlike in other rules.
        """
        needs_binding = isolated_name in self.unbound_names or isolated_name in self.new_identifiers
        for name in similar_names:
            for binding, locations in (
                self.bindings_by_variable[name].items() if self.occurrence_counts[name] > 1 else ()
            ):
                if len(locations) > 1:
                    cause = f"<{name}> occurs twice as a value of ^{binding.attribute}"
                elif (
                    binding.owner == name
                    and binding.attribute not in self.statistics.self_link_attributes
                ):
                    cause = f"<{name}> is its own ^{binding.attribute} here"
                elif (
                    needs_binding
                    and self.is_expected_in_binding(isolated_name, binding)
                    and not self.is_plausible_name(name, binding.attribute)
                ):
                    cause = (
                        f"Other rules use <{isolated_name}> for ^{binding.attribute}, not <{name}>"
                    )
                else:
                    continue
                for location in self.find_locations(name, after=locations[0])[: len(locations)]:
                    message = f"{cause}. Did you mean <{isolated_name}>?"
                    yield self.parsed_rule.create_finding(
                        location, FINDING_CODE, message, f"<{isolated_name}>"
                    )

    def is_expected_in_binding(self, name: str, binding: Binding) -> bool:
        """Return whether `binding` tests an attribute for which other rules use `name`."""
        return binding.role == "test" and self.is_conventional_name(name, binding.attribute)

    def is_conventional_name(self, name: str, attribute: str) -> bool:
        """Return whether another rule uses the variable `name` as the value of `attribute`."""
        return self.statistics.pair_counts[attribute, name] > (
            attribute in self.attributes_by_variable[name]
        )

    def compute_typo_score(self, name: str, intended_name: str) -> int:
        """Score the evidence that the singleton variable `name` is a typo for `intended_name`.

        A score of 0 or more is sufficient for a finding.
        """
        pair = {name, intended_name}
        score = -4
        if pair & self.unbound_names:
            # Validation reported one of the two, and this correction would fix it.
            score += 10
        elif pair & self.misused_identifiers.keys():
            score += 5
        elif name in self.new_identifiers and (
            intended_name not in self.new_identifiers or self.occurrence_counts[intended_name] > 1
        ):
            # A new object without attributes.
            score += 3 * (name not in self.cue_wildcards)
        elif intended_name in self.new_identifiers and name in self.bound_names:
            score += 3 if self.occurrence_counts[intended_name] == 1 else 1
        if is_probable_typo(name, intended_name, MIN_TYPO_LENGTH):
            score += 3
        elif is_numbered_variant(name, intended_name) and len(name) == len(intended_name):
            score -= 1
        elif len(name) > len(intended_name):
            score += 1  # Probably an extra keystroke.
        # The intended variable is otherwise unused.
        score += (
            self.occurrence_counts[intended_name] == 1 and intended_name not in self.new_identifiers
        )
        score += 1 if self.statistics.name_counts[name] == 1 else -1
        score += self.statistics.name_counts[intended_name] > 1
        attributes = self.attributes_by_variable[name]
        score -= 2 * any(self.is_plausible_name(name, attribute) for attribute in attributes)
        score -= (
            bool(attributes)
            and "state" in self.attributes_by_variable[intended_name]
            and len(name) == 1
        )
        return score + any(
            self.is_plausible_name(intended_name, attribute) for attribute in attributes
        )

    def is_plausible_name(self, name: str, attribute: str) -> bool:
        """Return whether `name` abbreviates `attribute`, or other rules use it for `attribute`."""
        is_derived = name.rstrip("0123456789-*") in generate_abbreviations(attribute)
        return bool(attribute) and (is_derived or self.is_conventional_name(name, attribute))

    def create_typo_finding(self, name: str, intended_name: str) -> Finding:
        """Return the finding that the singleton variable `name` is a typo for `intended_name`."""
        effect = "creates an empty object" if name in self.new_identifiers else "matches anything"
        message = f"<{name}> occurs only here, so it {effect}. Did you mean <{intended_name}>?"
        location = next(
            term.location for term in self.parsed_rule.terms if term.text == f"<{name}>"
        )
        return self.parsed_rule.create_finding(
            location, FINDING_CODE, message, f"<{intended_name}>"
        )


@lru_cache(maxsize=4096)
def generate_abbreviations(attribute: str) -> set[str]:
    """Return the variable names that are commonly derived from `attribute`."""
    parts = normalize_word(attribute).split("-")
    initials = "".join(part[:1] for part in parts)
    short_forms = (attribute[:1], attribute[:3], parts[-1][:1], attribute[:1] + parts[-1])
    return {attribute, initials, *parts, *short_forms}


def check_variables(rules: list[ParsedRule]) -> Iterator[Finding]:
    """Yield the variable findings for each of `rules`."""
    statistics = NamingStatistics(rules)
    for parsed_rule in rules:
        yield from VariableChecker(parsed_rule, statistics).iter_findings()
