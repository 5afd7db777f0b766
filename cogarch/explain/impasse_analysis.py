"""Finds the rules that are closest to resolving an impasse, and their likely errors."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cogarch.common.suggestions import compute_similarity
from cogarch.explain.constant_usage import iter_constants
from cogarch.explain.explanation import Suspect
from cogarch.explain.match_failures import MatchAnalyzer, WhyNot, get_state_variable
from cogarch.explain.matching import (
    MAX_MATCH_ATTEMPTS,
    TooManyMatches,
    find_known_value,
    make_typed_key,
)
from cogarch.explain.notation import format_value
from cogarch.explain.operator_selection import (
    Candidate,
)
from cogarch.explain.unbound_variables import iter_misspelled_variables
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Identifier
from cogarch.language import walk
from cogarch.language.model import Constant, MakeAction, Pattern, Rule
from cogarch.language.printing import format_action

# Above this count, the rules with the most constants absent from working memory are skipped.
MAX_EXAMINED_RULES = 1000
MATCH_ATTEMPTS_PER_RULE = 10_000  # Plus 3 per WME.
MAX_SUSPECTS = 5
MAX_CAUSE_DEPTH = 3  # Length of the chain of producer rules searched for a missing element.


class RuleAnalysis(NamedTuple):
    """The result of matching one rule in one state."""

    report: WhyNot
    can_resolve: bool  # The rule has a role that could resolve the impasse.

    @property
    def typo_count(self) -> int:
        return sum(failure.is_typo for failure in self.report.failures)

    def compute_sort_key(self) -> tuple[object, ...]:
        """Return a key that sorts the likeliest cause of the impasse first."""
        report = self.report
        other_failure_count = len(report.failures) - self.typo_count
        has_only_typos = self.typo_count > 0 and not other_failure_count
        return (
            not has_only_typos,
            not self.typo_count,
            not self.can_resolve,
            other_failure_count,
            report.firing_count > 0,
            -report.passed_count,
        )


def classify_rule(rule: Rule) -> set[str]:
    """Return the operator roles of `rule`: a subset of "proposes", "compares" and "applies"."""
    make_actions = [action for action in rule.actions if isinstance(action, MakeAction)]
    signs = {
        make_action.sign for make_action in make_actions if make_action.attribute == "operator"
    }
    roles = {"proposes" if sign in "+!" else "compares" for sign in signs}
    selected_operator_tests = [
        condition.value
        for condition in rule.conditions
        if isinstance(condition, Pattern) and not condition.acceptable
        if condition.attribute == ("operator",)
        and walk.get_identifier_variable(condition).name == get_state_variable(rule)
    ]
    if not roles and any(
        make_action.identifier not in test
        for test in selected_operator_tests
        for make_action in make_actions
    ):
        roles.add("applies")
    return roles


class ImpasseAnalyzer:
    """Matches each rule in the state of an impasse, and in its substate."""

    def __init__(
        self, kernel: Kernel, kind: str, state: Identifier, substate: Identifier | None
    ) -> None:
        self.match_analyzer = MatchAnalyzer(kernel)
        self.state = state
        self.get_firing_count: Callable[[str], int] = lambda name: (
            kernel.get_rule_info(name).firing_count
        )
        rules = sorted(self.match_analyzer.rules, key=lambda rule: self.get_firing_count(rule.name))
        if len(rules) > MAX_EXAMINED_RULES:
            rules.sort(key=self.compute_memory_distance)
        self.skipped_rules = {rule.name for rule in rules[MAX_EXAMINED_RULES:]}
        self.rules = {rule.name: rule for rule in rules[:MAX_EXAMINED_RULES]}
        self.analyses: dict[tuple[str, Identifier], RuleAnalysis] = {}
        role = {"state no-change": "proposes", "operator no-change": "applies"}.get(kind)
        tasks = []
        for rule in self.rules.values():
            roles = classify_rule(rule)
            tasks.append((rule, state, (role or "compares") in roles))
            if substate and can_match_in_substate(rule):
                tasks.append((rule, substate, "proposes" in roles or not roles))
        # The first pass gives all rules an equal limit, so expensive rules cannot starve the rest.
        full_limit = MATCH_ATTEMPTS_PER_RULE + 3 * kernel.get_wme_count()
        first_pass_limit = min(MAX_MATCH_ATTEMPTS // (2 * len(tasks) + 1), full_limit)
        for attempt_limit in first_pass_limit, full_limit:
            tasks = [task for task in tasks if not self.analyze_rule(*task, attempt_limit)]
        self.skipped_rules.update(rule.name for rule, _, _ in tasks)

    def compute_memory_distance(self, rule: Rule) -> tuple[int, int]:
        """Return a sort key: how many constants of `rule` are absent from memory, then -present."""
        patterns = (condition for condition in rule.conditions if isinstance(condition, Pattern))
        tested_constants = {
            make_typed_key(constant)
            for pattern in patterns
            for constant in iter_constants(pattern.attribute + pattern.value)
        }
        present_count = len(tested_constants & self.match_analyzer.constant_usage.present_constants)
        return len(tested_constants) - present_count, -present_count

    def analyze_rule(
        self, rule: Rule, state: Identifier, can_resolve: bool, attempt_limit: int
    ) -> bool:
        """Analyze `rule` in `state`. Return False if it needs over `attempt_limit` attempts."""
        self.match_analyzer.view.set_attempt_limit(attempt_limit)
        try:
            report = self.match_analyzer.analyze_rule(rule, state)
        except TooManyMatches:
            return False
        # The rule does not apply to substates.
        is_wrong_state = state != self.state and not report.passed_count
        self.analyses[rule.name, state] = RuleAnalysis(report, can_resolve and not is_wrong_state)
        return True

    def list_matching_rules(self, role: str) -> list[Rule]:
        """Return the rules with `role` that match in the state of the impasse."""
        return [
            self.rules[name]
            for (name, state), analysis in self.analyses.items()
            if state == self.state
            and analysis.report.matches
            and role in classify_rule(self.rules[name])
        ]

    def list_failed_analyses(self) -> list[RuleAnalysis]:
        """Return the best analysis of each rule that matches in neither state, nearest first."""
        matching_names = {
            name for (name, _), analysis in self.analyses.items() if analysis.report.matches
        }
        best_by_rule: dict[str, RuleAnalysis] = {}
        for analysis in sorted(self.analyses.values(), key=RuleAnalysis.compute_sort_key):
            if analysis.report.failures and analysis.report.rule not in matching_names:
                best_by_rule.setdefault(analysis.report.rule, analysis)
        return list(best_by_rule.values())

    def list_nearest_analyses(self) -> list[RuleAnalysis]:
        """Return one analysis per distinct typo or, if none, those of the resolving rules."""
        analyses_by_typo: dict[str, RuleAnalysis] = {}
        for analysis in self.list_failed_analyses():
            if analysis.typo_count:
                first_failure = analysis.report.failures[0]
                analyses_by_typo.setdefault(
                    str(first_failure.near_miss or first_failure.stray_variable), analysis
                )
        return list(analyses_by_typo.values()) or [
            analysis for analysis in self.list_failed_analyses() if analysis.can_resolve
        ]

    def list_suspects(
        self,
        nearest: list[RuleAnalysis],
        application_rules: list[Rule],
        candidates: tuple[Candidate, ...],
    ) -> list[Suspect]:
        """Return at most MAX_SUSPECTS suspects, one per source location, most likely first."""
        suspects = [
            suspect
            for analysis in nearest
            if analysis.typo_count
            for suspect in self.iter_typo_suspects(analysis.report)
        ]
        supporting_names = {
            support.preference.rule for candidate in candidates for support in candidate.supports
        }
        proposal_rules = [rule for name, rule in self.rules.items() if name in supporting_names]
        fired_rules = (
            rule for rule in self.match_analyzer.rules if self.get_firing_count(rule.name)
        )
        suspects += (
            suspect for rule in fired_rules for _, suspect in iter_misspelled_variables(rule)
        )
        iter_rare_suspects = self.match_analyzer.constant_usage.iter_rare_constant_suspects
        if not application_rules and not any(
            analysis.report.passed_count + 1 == analysis.report.condition_count
            for analysis in nearest
        ):
            # No comparison rule nearly matches, so only a typo that keeps a proposal matching can
            # explain a tie or a conflict.
            suspects += iter_rare_suspects(proposal_rules, include_actions=False)
            suspects += self.iter_unranked_suspects(candidates)
        suspects += iter_rare_suspects(proposal_rules + list(self.rules.values()))
        if application_rules:
            suspects += self.iter_ineffective_actions(application_rules, proposal_rules)
        failed_reports = {
            analysis.report.rule: analysis.report for analysis in self.list_failed_analyses()
        }
        for analysis in nearest[:MAX_SUSPECTS]:
            suspects += self.iter_root_causes(analysis.report, failed_reports, MAX_CAUSE_DEPTH)
        first_by_location: dict[object, Suspect] = {}
        for suspect in suspects:
            first_by_location.setdefault(suspect.place, suspect)
        return list(first_by_location.values())[:MAX_SUSPECTS]

    def iter_unranked_suspects(self, candidates: tuple[Candidate, ...]) -> Iterator[Suspect]:
        """Yield the rules that support undominated `candidates` without an = preference."""
        if len(candidates) < 2:
            return
        for candidate in candidates:
            signs = {support.preference.sign for support in candidate.supports}
            if not candidate.is_undominated or "=" in signs:
                continue
            reason = f"leaves {candidate.label} level with its rivals, or at odds."
            for support in candidate.supports:
                if support.location:
                    yield Suspect(support.location, support.preference.rule, reason)

    def iter_typo_suspects(self, report: WhyNot) -> Iterator[Suspect]:
        """Yield the suspects of each failure in `report` that is a likely typo."""
        for failure in report.failures:
            if failure.is_typo:
                yield from self.match_analyzer.list_suspects(report.rule, failure)

    def iter_root_causes(
        self, report: WhyNot, failed_reports: dict[str, WhyNot], depth: int
    ) -> Iterator[Suspect]:
        """Yield the suspects of `report`, preceded by those of the rules that it depends on.

        If no rule that creates the missing element has fired, recurses into those rules' entries in
        `failed_reports`, up to `depth` levels.
        """
        failure = report.failures[0]
        if depth and isinstance(pattern := failure.condition, Pattern):
            attribute = find_known_value(pattern.attribute, failure.bindings)
            if attribute is not None and attribute not in ("operator", "name"):
                value = find_known_value(pattern.value, {})
                producers = self.match_analyzer.constant_usage.find_producers(attribute, value)
                producer_names = [rule.name for rule, _ in producers]
                if not any(map(self.get_firing_count, producer_names)):
                    for name in producer_names[:2]:
                        if name in failed_reports and name != report.rule:
                            yield from self.iter_root_causes(
                                failed_reports[name], failed_reports, depth - 1
                            )
        yield from report.suspects

    def iter_ineffective_actions(
        self, application_rules: list[Rule], proposal_rules: list[Rule]
    ) -> Iterator[Suspect]:
        """Yield the actions of `application_rules` that left `proposal_rules` matching.

        Actions with a constant that resembles one tested by a proposal come first, with that test.
        """
        actions = [
            (rule, action)
            for rule in application_rules
            for action in rule.actions
            if isinstance(action, MakeAction) and action.place
        ]
        for rule, action in actions:
            for proposal_rule in proposal_rules:
                for pattern in walk.iter_patterns(proposal_rule.conditions):
                    yield from self.iter_mismatch_suspects(rule, action, proposal_rule, pattern)
        for rule, action in actions:
            if action.place:
                reason = f"{format_action(action)} leaves the proposal matching."
                yield Suspect(action.place, rule.name, reason)

    def iter_mismatch_suspects(
        self, rule: Rule, action: MakeAction, proposal_rule: Rule, pattern: Pattern
    ) -> Iterator[Suspect]:
        """Yield `action` of `rule` and `pattern` of `proposal_rule` if their constants are similar.

        The one with the less frequent constant comes first.
        """
        if not (action.place and pattern.place):
            return
        constant_usage = self.match_analyzer.constant_usage
        is_external = constant_usage.external_structure.is_external_object
        if is_external(rule, action.identifier) and not is_external(
            proposal_rule, walk.get_identifier_variable(pattern)
        ):
            return
        count_uses = constant_usage.count_uses
        for test, created in (pattern.attribute, action.attribute), (pattern.value, action.value):
            for tested in iter_constants(test):
                if not (isinstance(created, Constant) and compute_similarity(tested, created)):
                    continue
                if min(count_uses(created), count_uses(tested)) > 1:
                    continue
                change_text = f"changes {format_value(created)}"
                test_text = f"tests {format_value(tested)}"
                action_reason = f"{change_text}, where {proposal_rule.name} {test_text}."
                pattern_reason = f"{test_text}, where {rule.name} {change_text}."
                suspects = [
                    Suspect(action.place, rule.name, action_reason),
                    Suspect(pattern.place, proposal_rule.name, pattern_reason),
                ]
                yield from suspects if count_uses(created) <= count_uses(tested) else suspects[::-1]


def can_match_in_substate(rule: Rule) -> bool:
    """Return False if `rule` tests ^superstate nil on its own state."""
    state_variable = get_state_variable(rule)
    return not any(
        isinstance(condition, Pattern)
        and walk.get_identifier_variable(condition).name == state_variable
        and (condition.attribute, condition.value) == (("superstate",), ("nil",))
        for condition in rule.conditions
    )
