"""Explains an operator selection from the preferences for all candidates."""

from collections.abc import Iterator
from dataclasses import dataclass

from cogarch.explain.explanation import Explanation
from cogarch.explain.matching import TypedKey, make_typed_key
from cogarch.explain.notation import format_element, format_value
from cogarch.explain.supports import Support, list_supports
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Identifier, Value

MAX_PRINTED_ITEMS = 8  # Candidates, or firings per candidate.
UNARY_PREFERENCE_LABELS = frozendict(
    {
        "+": "proposed",
        "!": "required",
        "-": "rejected",
        "~": "prohibited",
        ">": "best",
        "<": "worst",
        "=": "indifferent",
    }
)
BINARY_PREFERENCE_LABELS = frozendict({">": "better than", "<": "worse than", "=": "as good as"})


@dataclass(frozen=True, repr=False)
class Candidate(Explanation):
    """An operator that has preferences in a state."""

    operator: Value
    label: str
    supports: tuple[Support, ...]
    # The preferences neither exclude it nor rank it below another candidate.
    is_undominated: bool
    value: float  # Sum or mean of its numeric preferences if undominated, otherwise 0.
    # Selection probability. None unless the candidates are indifferent.
    chance: float | None

    def iter_lines(self) -> Iterator[str]:
        probability_text = (
            f" (probability {self.chance:.1%})" if self.chance not in (None, 1) else ""
        )
        firings = group_by_firing(self.supports)
        descriptions = [
            f"{description} by {support.preference.rule}"
            for description, support in firings[:MAX_PRINTED_ITEMS]
        ]
        overflow_text = (
            f"; {len(firings) - MAX_PRINTED_ITEMS} more" if len(firings) > MAX_PRINTED_ITEMS else ""
        )
        yield f"{self.label}{probability_text}: {'; '.join(descriptions)}{overflow_text}"


@dataclass(frozen=True, repr=False)
class WhyOperator(Explanation):
    """Explains a selection from the current preferences, as they are just after a decision."""

    state: Identifier
    chosen: Candidate
    rivals: tuple[Candidate, ...]
    reason: str

    def iter_lines(self) -> Iterator[str]:
        yield f"{self.chosen.label} is selected in {self.state}: {self.reason}."
        firings = group_by_firing(self.chosen.supports)
        for description, support in firings[:MAX_PRINTED_ITEMS]:
            yield f"  {description[0].upper()}{description[1:]} by {support.format_heading()}"
            yield from (
                f"    {format_element(element, False)}" for element in support.matched or ()
            )
        if len(firings) > MAX_PRINTED_ITEMS:
            yield f"  and {len(firings) - MAX_PRINTED_ITEMS} more firings"
        if self.rivals:
            yield "Other candidates:"
        for candidate in self.rivals[:MAX_PRINTED_ITEMS]:
            yield from (f"  {line}" for line in candidate.iter_lines())
        if len(self.rivals) > MAX_PRINTED_ITEMS:
            yield f"  and {len(self.rivals) - MAX_PRINTED_ITEMS} more"


def group_by_firing(supports: tuple[Support, ...]) -> list[tuple[str, Support]]:
    """Return one (description, support) pair per firing in `supports`.

    A description joins the firing's preferences, as in "proposed and indifferent".
    """
    groups: dict[object, list[Support]] = {}
    for support in supports:
        groups.setdefault((support.preference.rule, support.matched), []).append(support)
    return [(" and ".join(map(describe_preference, group)), group[0]) for group in groups.values()]


def describe_preference(support: Support) -> str:
    """Describe the preference of `support`, as in "best" or "better than O2"."""
    sign, referent = support.preference.sign, support.preference.referent
    if referent is None:
        return UNARY_PREFERENCE_LABELS[sign]
    if sign == "=" and isinstance(referent, int | float):
        return f"valued {referent:g}"
    return f"{BINARY_PREFERENCE_LABELS[sign]} {format_value(referent)}"


def format_operator(kernel: Kernel, operator: Value) -> str:
    """Format `operator` with its ^name, if it has one, as in "O1 (move)"."""
    names = kernel.find_values(operator, "name") if isinstance(operator, Identifier) else []
    return format_value(operator) + (f" ({names[0]})" if names else "")


def list_candidates(kernel: Kernel, state: Identifier) -> tuple[Candidate, ...]:
    """Return every operator that has a preference in `state`, undominated ones first."""
    undominated = {make_typed_key(row[0]): row[1:] for row in kernel.list_candidates(state)}
    groups: dict[TypedKey, list[Support]] = {}
    for support in list_supports(kernel, state, "operator"):
        groups.setdefault(make_typed_key(support.preference.value), []).append(support)
    candidates = []
    for key, supports in groups.items():
        operator = supports[0].preference.value
        supports.sort(
            key=lambda support: list(UNARY_PREFERENCE_LABELS).index(support.preference.sign)
        )
        value, probability = undominated.get(key, (0.0, None))
        label = format_operator(kernel, operator)
        candidates.append(
            Candidate(operator, label, tuple(supports), key in undominated, value, probability)
        )
    return tuple(sorted(candidates, key=lambda candidate: not candidate.is_undominated))


def explain_operator(kernel: Kernel, state: Identifier, operator: Value) -> WhyOperator:
    """Explain why `operator` is selected in `state`."""
    candidates = list_candidates(kernel, state)
    candidates_by_key = {make_typed_key(candidate.operator): candidate for candidate in candidates}
    selected = candidates_by_key.get(make_typed_key(operator))
    if selected is None:
        selected = Candidate(operator, format_operator(kernel, operator), (), False, 0.0, None)
    competitors = tuple(candidate for candidate in candidates if candidate is not selected)
    indifferent_count = sum(competitor.is_undominated for competitor in competitors)
    if not selected.is_undominated or selected.chance is None:
        reason = "the preferences alone would not select it now"
    elif indifferent_count:
        policy = kernel.get_parameter("decide policy")
        reason = (
            f"of {indifferent_count + 1} indifferent operators, the policy {policy} selects it with"
            f" probability {selected.chance:.1%}"
        )
    elif any(support.preference.sign == "!" for support in selected.supports):
        reason = "it is required"
    else:
        reason = "it dominates the other candidates" if competitors else "no other is proposed"
    return WhyOperator(state, selected, competitors, reason)
