"""Explains an impasse: its cause, its candidates and the remedy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cogarch.explain.explanation import Explanation, Suspect
from cogarch.explain.impasse_analysis import ImpasseAnalyzer
from cogarch.explain.match_failures import WhyNot
from cogarch.explain.matching import (
    make_typed_key,
)
from cogarch.explain.notation import format_count, format_name_list
from cogarch.explain.operator_selection import (
    MAX_PRINTED_ITEMS,
    Candidate,
    format_operator,
    list_candidates,
)
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.events import Impasse, Selected
from cogarch.kernel.base.values import Identifier, Value

MAX_NEAREST_RULES = 3
REMEDIES = frozendict(
    {
        "state no-change": "A rule must propose an operator.",
        "operator no-change": (
            "A rule must apply it, by changing something that its proposal tests."
        ),
        "operator tie": "A rule must prefer one, or make them indifferent with =.",
        "operator conflict": "A rule must reject one, or a preference must be removed.",
        "operator constraint-failure": (
            "Only one operator can be required, and never a prohibited one."
        ),
    }
)


@dataclass(frozen=True, repr=False)
class WhyImpasse(Explanation):
    """The cause of an impasse, the rules closest to resolving it, and the likely errors."""

    kind: str  # For example "operator tie" or "state no-change".
    state: Identifier  # The state in which the decision failed.
    # None if the agent waits instead of creating a state no-change substate.
    substate: Identifier | None
    operator: Value | None  # The operator selected in `state`.
    summary: str
    candidates: tuple[Candidate, ...]
    nearest: tuple[WhyNot, ...]
    suspects: tuple[Suspect, ...]  # Most likely first.
    depth: int  # Total number of substates.
    # Rules not analyzed because of the rule limit or the match attempt limit.
    skipped: int

    def iter_lines(self) -> Iterator[str]:
        yield self.summary
        for candidate in self.candidates[:MAX_PRINTED_ITEMS]:
            yield from (f"  {line}" for line in candidate.iter_lines())
        if len(self.candidates) > MAX_PRINTED_ITEMS:
            omitted_count = len(self.candidates) - MAX_PRINTED_ITEMS
            yield f"  and {omitted_count} more. `preferences` lists them."
        if self.nearest:
            yield "The rules that came nearest:"
        for report in self.nearest:
            yield from (f"  {line}" for line in report.iter_lines())
        if self.skipped:
            count_text = format_count(self.skipped, "rule")
            yield f"Skipped at the analysis limit: {count_text}. `why-not` analyzes any rule."
        if self.suspects:
            yield f"Look first at {self.suspects[0]}"


def explain_root_impasse(kernel: Kernel) -> WhyImpasse | None:
    """Explain the last impasse above any trailing state no-change substates. None if no impasse."""
    # The first entry of the goal stack is the top state, which has no impasse.
    _, *impasses = (entry for entry in kernel.get_goal_stack() if isinstance(entry, Impasse))
    kinds = [(impasse.attribute, impasse.impasse) for impasse in impasses]
    if not impasses:
        return None
    end_index = len(impasses)
    while end_index and kinds[end_index - 1] == ("state", "no-change"):
        end_index -= 1
    if end_index == len(impasses) > kernel.get_parameter("soar max-goal-depth") // 2:
        # Unbounded recursion: use the first repetition.
        end_index = kinds.index(kinds[-1]) + 1
    return explain_impasse(kernel, impasses[max(end_index - 1, 0)].state)


def explain_impasse(kernel: Kernel, substate: Identifier | None) -> WhyImpasse:
    """Explain the impasse of `substate` or, if None, why the bottom state has no proposal."""
    stack = kernel.get_goal_stack()
    states = kernel.list_states()
    state = states[states.index(substate) - 1] if substate else states[-1]
    kinds = {
        decision.state: f"{decision.attribute} {decision.impasse}"
        for decision in stack
        if isinstance(decision, Impasse)
    }
    kind = kinds[substate] if substate else "state no-change"
    operators = {entry.state: entry.operator for entry in stack if isinstance(entry, Selected)}
    operator = operators.get(state)
    analyzer = ImpasseAnalyzer(kernel, kind, state, substate)
    candidates = list_candidates(kernel, state)
    candidate_names = format_name_list(
        [candidate.label for candidate in candidates if candidate.is_undominated], MAX_PRINTED_ITEMS
    )
    application_rules = analyzer.list_matching_rules("applies") if operator is not None else []
    if operator is not None:
        candidates = tuple(
            replace(candidate, chance=None)
            for candidate in candidates
            if make_typed_key(candidate.operator) == make_typed_key(operator)
        )
        if application_rules:
            rule_names = ", ".join(rule.name for rule in application_rules[:3])
            outcome = f"is still proposed after {rule_names} fired"
        elif analyzer.skipped_rules:
            outcome = "none of the rules that were tried applies it"
        else:
            outcome = "no rule applies it"
        cause = f"{format_operator(kernel, operator)} is selected in {state}, and {outcome}."
    elif kind == "state no-change":
        outcome = (
            "every operator is rejected or prohibited" if candidates else "no operator is proposed"
        )
        cause = f"{outcome} in {state}."
    else:
        cause = f"the preferences in {state} do not choose among {candidate_names}."
    nearest = [
        analysis
        for analysis in analyzer.list_nearest_analyses()
        if analysis.typo_count or not application_rules
    ]
    remedy = REMEDIES[kind]
    if substate in operators:
        remedy = f"{substate} is resolving it, with {format_operator(kernel, operators[substate])}."
        nearest = [analysis for analysis in nearest if analysis.typo_count]
    heading = f"{kind.capitalize()} ({substate})" if substate else "Nothing to do"
    return WhyImpasse(
        kind,
        state,
        substate,
        operator,
        f"{heading}: {cause} {remedy}",
        candidates,
        tuple(analysis.report for analysis in nearest[:MAX_NEAREST_RULES]),
        tuple(analyzer.list_suspects(nearest, application_rules, candidates)),
        len(states) - 1,
        len(analyzer.skipped_rules),
    )


def describe_stuck_agent(kernel: Kernel) -> str:
    """Return the report for a run that reached the goal depth limit, or "" without an impasse."""
    explanation = explain_root_impasse(kernel)
    if explanation is None:
        return ""
    return f"The agent is stuck under {format_count(explanation.depth, 'substate')}.\n{explanation}"
