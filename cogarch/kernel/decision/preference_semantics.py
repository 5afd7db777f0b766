"""Preference semantics: filters a state's proposed operators and records selection knowledge."""

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL, Pool, Record, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    BEST,
    BETTER,
    BINARY_INDIFFERENT,
    CONFLICT,
    CONSTRAINT_FAILURE,
    NO_IMPASSE,
    NUMERIC_INDIFFERENT,
    PROHIBIT,
    REJECT,
    REQUIRE,
    TIE,
    UNARY_INDIFFERENT,
    WORSE,
    WORST,
    Goal,
    Instantiation,
    Preference,
    Symbol,
    Wme,
)
from cogarch.kernel.working_memory.symbols import SymbolTable


class Candidate(Record):
    """A proposed operator. Owned by PreferenceSemantics and valid until its next run."""

    wme: Wme
    kind_mask: int  # Bit `kind` is set if the operator has a preference of that kind.
    value: float
    is_eligible: bool
    is_dominated: bool
    has_rl_rule: bool  # At least one numeric preference comes from an RL rule.
    mark: int


class PreferenceSemantics:
    """Applies Soar's preference filters to the operator slot of one goal at a time."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.pool = Pool(Candidate)
        self.proposals = Stack[Candidate]()
        self.candidates = Stack[Candidate]()  # The eligible proposals, oldest first.
        self.selection_knowledge = Stack[Instantiation]()
        self.averages_numeric_preferences = False
        self.keeps_selection_knowledge = True
        self.is_recording = False
        self.level = 0
        self.base_mark = 0
        self.kind_mask = 0

    def run_preference_semantics(self, goal: Goal, record_knowledge: bool) -> int:
        """Filter the proposals of `goal` into `candidates` and return the impasse type.

        NO_IMPASSE means that any remaining candidate may be selected, or that none remains. If
        `record_knowledge` is true, collect the deciding instantiations in `selection_knowledge`.
        """
        self.level = goal.level
        self.collect_proposals(goal)
        # Prohibit preferences are recorded even if `keeps_selection_knowledge` is false.
        if self.kind_mask & 1 << PROHIBIT:
            self.is_recording = record_knowledge
            for index in range(self.proposals.size):
                self.record_for_candidate(self.proposals.items[index], PROHIBIT)
        self.is_recording = record_knowledge and self.keeps_selection_knowledge
        if self.kind_mask & 1 << REQUIRE:
            self.filter_candidates(1 << REQUIRE, True)
            if self.candidates.size > 1 or self.candidates.items[0].kind_mask & 1 << PROHIBIT:
                return CONSTRAINT_FAILURE
            self.record_for_candidate(self.candidates.items[0], REQUIRE)
            return NO_IMPASSE
        if self.kind_mask & (1 << REJECT | 1 << PROHIBIT):
            self.filter_candidates(1 << REJECT | 1 << PROHIBIT, False)
            for index in range(self.proposals.size):
                self.record_for_candidate(self.proposals.items[index], REJECT)
        if self.candidates.size > 1 and self.kind_mask & (1 << BETTER | 1 << WORSE):
            if not self.remove_dominated():
                return CONFLICT
        if self.candidates.size > 1 and self.count_candidates(BEST):
            self.filter_candidates(1 << BEST, True)
            self.record_for_all_candidates(BEST)
        if self.candidates.size > 1 and 0 < self.count_candidates(WORST) < self.candidates.size:
            self.record_for_all_candidates(WORST)
            self.filter_candidates(1 << WORST, False)
        if self.candidates.size > 1 and not self.are_all_indifferent():
            return TIE
        return NO_IMPASSE

    def force_candidate(self, operator: object) -> bool:
        """Make `operator` the only candidate, ignoring preferences.

        Return False if it is not proposed.
        """
        for index in range(self.proposals.size):
            proposal = self.proposals.items[index]
            if (
                proposal.wme.support_count
                and self.symbols.get_value(proposal.wme.value) == operator
            ):
                self.candidates.fill_items(1, proposal)
                return True
        return False

    def clear_candidates(self) -> None:
        while self.proposals.size:
            self.pool.free_record(self.proposals.pop())
        self.candidates.size = self.selection_knowledge.size = self.kind_mask = 0

    def collect_proposals(self, goal: Goal) -> None:
        """Build a Candidate for each WME in the operator slot of `goal`, and index it by mark."""
        self.clear_candidates()
        self.base_mark = self.symbols.reserve_marks(goal.proposal_slot.wme_count)
        wme = goal.proposal_slot.wmes
        while wme:
            proposal = self.pool.allocate_record()
            proposal.wme = wme
            proposal.is_eligible = wme.support_count > 0
            wme.value.mark = self.base_mark + self.proposals.size
            self.proposals.push(proposal)
            preference = wme.preferences
            while preference:
                proposal.kind_mask |= 1 << preference.kind
                preference = preference.next
            self.kind_mask |= proposal.kind_mask
            wme = wme.next
        for index in range(self.proposals.size - 1, -1, -1):
            if self.proposals.items[index].is_eligible:
                self.candidates.push(self.proposals.items[index])

    @never_raises
    def find_candidate(self, operator: Symbol) -> Candidate:
        """Return the candidate for `operator`, or NULL if it is not eligible."""
        if operator.mark < self.base_mark:
            return NULL
        proposal = self.proposals.items[operator.mark - self.base_mark]
        return proposal if proposal.is_eligible else NULL

    @never_raises
    def count_candidates(self, kind: int) -> int:
        """Return the number of candidates that have a preference of type `kind`."""
        total: int = 0
        for index in range(self.candidates.size):
            total += self.candidates.items[index].kind_mask >> kind & 1
        return total

    @never_raises
    def filter_candidates(self, kind_mask: int, should_match: bool) -> None:
        """Keep the undominated candidates whose match with `kind_mask` equals `should_match`."""
        size: int = 0
        for index in range(self.candidates.size):
            candidate = self.candidates.items[index]
            candidate.is_eligible = (
                not candidate.is_dominated
                and (candidate.kind_mask & kind_mask != 0) == should_match
            )
            if candidate.is_eligible:
                self.candidates.items[size] = candidate
                size += 1
        self.candidates.size = size

    def remove_dominated(self) -> bool:
        """Remove candidates that are worse than another.

        If all are, remove none and return False.
        """
        for index in range(self.candidates.size):
            candidate = self.candidates.items[index]
            preference = candidate.wme.preferences
            while preference:
                if preference.kind == BETTER or preference.kind == WORSE:
                    other = self.find_candidate(preference.referent)
                    if other and other is not candidate:
                        inferior = other if preference.kind == BETTER else candidate
                        inferior.is_dominated = True
                preference = preference.next
        for index in range(self.candidates.size):
            if not self.candidates.items[index].is_dominated:
                self.filter_candidates(0, False)
                self.record_for_all_candidates(BETTER)
                self.record_binary_preferences(WORSE, NULL)
                return True
        return False

    def are_all_indifferent(self) -> bool:
        for index in range(self.candidates.size):
            candidate = self.candidates.items[index]
            if not candidate.kind_mask & (1 << UNARY_INDIFFERENT | 1 << NUMERIC_INDIFFERENT):
                if not self.kind_mask & 1 << BINARY_INDIFFERENT:
                    return False
                if not self.is_indifferent_to_all(candidate):
                    return False
        return True

    def is_indifferent_to_all(self, candidate: Candidate) -> bool:
        """Return whether a binary indifferent preference relates `candidate` to every other one."""
        for index in range(self.candidates.size):
            other = self.candidates.items[index]
            if other is not candidate:
                if not (
                    has_binary_indifference(candidate, other)
                    or has_binary_indifference(other, candidate)
                ):
                    return False
        return True

    def compute_values(self) -> None:
        """Set each candidate's value to the sum or the mean of its numeric preferences."""
        for index in range(self.candidates.size):
            candidate = self.candidates.items[index]
            count: int = 0
            preference = candidate.wme.preferences
            while preference:
                if preference.kind == NUMERIC_INDIFFERENT and not preference.is_returned:
                    count += 1
                    rule = preference.instantiation.rule
                    if rule.is_rl_rule:
                        candidate.has_rl_rule = True
                        candidate.value += (
                            rule.expected_current_reward + rule.expected_future_reward
                        )
                    else:
                        candidate.value += self.symbols.convert_to_float(preference.referent)
                preference = preference.next
            if self.averages_numeric_preferences and count:
                candidate.value /= count

    def record_indifference(self, selected: Candidate) -> None:
        """Record the numeric and binary indifferent preferences that involve `selected`."""
        self.record_for_candidate(selected, NUMERIC_INDIFFERENT)
        self.record_for_candidate(selected, BINARY_INDIFFERENT)
        self.record_binary_preferences(BINARY_INDIFFERENT, selected)

    def record_for_all_candidates(self, kind: int) -> None:
        """Record every candidate's preferences of type `kind` as selection knowledge."""
        for index in range(self.candidates.size):
            self.record_for_candidate(self.candidates.items[index], kind)

    def record_for_candidate(self, candidate: Candidate, kind: int) -> None:
        """Record the preferences of type `kind` for `candidate` as selection knowledge."""
        if self.is_recording and candidate.kind_mask & 1 << kind:
            preference = candidate.wme.preferences
            while preference:
                if preference.kind == kind:
                    self.record_preference(preference)
                preference = preference.next

    def record_binary_preferences(self, kind: int, required_referent: Candidate) -> None:
        """Record the `kind` preferences that refer to `required_referent` (NULL: any)."""
        if self.is_recording and self.kind_mask & 1 << kind:
            for index in range(self.proposals.size):
                preference = self.proposals.items[index].wme.preferences
                while preference:
                    if preference.kind == kind:
                        referent = self.find_candidate(preference.referent)
                        if referent and (not required_referent or referent is required_referent):
                            self.record_preference(preference)
                    preference = preference.next

    def record_preference(self, preference: Preference) -> None:
        """Record the instantiation of a local `preference`, except a non-numeric duplicate."""
        if preference.instantiation.level == self.level:
            if preference.kind == NUMERIC_INDIFFERENT or is_first_equivalent_preference(preference):
                self.selection_knowledge.push(preference.instantiation)


@never_raises
def has_binary_indifference(candidate: Candidate, other: Candidate) -> bool:
    """Return whether `candidate` has a binary indifferent preference with `other` as referent."""
    preference = candidate.wme.preferences
    while preference:
        if preference.kind == BINARY_INDIFFERENT and preference.referent is other.wme.value:
            return True
        preference = preference.next
    return False


@never_raises
def is_first_equivalent_preference(preference: Preference) -> bool:
    """Return whether no equal preference from the same level precedes `preference` in its list."""
    previous = preference.previous
    while previous and previous.instantiation.level == preference.instantiation.level:
        if previous.kind == preference.kind and previous.referent is preference.referent:
            return False
        previous = previous.previous
    return True


PREFERENCE_SEMANTICS_PARAMETERS: FieldGetters[PreferenceSemantics] = {
    "decide numeric-indifferent-mode": lambda semantics: semantics.averages_numeric_preferences,
    "chunk add-osk": lambda semantics: semantics.keeps_selection_knowledge,
}
