"""Support calculation: determines whether an instantiation has o-support or i-support."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.records import ACCEPTABLE, VARIABLE, Instantiation, Symbol, get_wme_field

# Bit flags for the effects of an instantiation. It has o-support if it tests the selected operator
# and its only effect is MODIFIES_STATE.
MODIFIES_STATE: Final = 1
ELABORATES_OPERATOR: Final = 2
PROPOSES_OPERATOR: Final = 4


@never_raises
def get_bound_value(instantiation: Instantiation, term: Symbol) -> Symbol:
    """Return the value of `term` in `instantiation`, or NULL if no condition binds it."""
    return (
        get_value_at(instantiation, instantiation.rule.variable_locations[term.integer])
        if term.kind == VARIABLE
        else term
    )


@never_raises
def get_value_at(instantiation: Instantiation, location: int) -> Symbol:
    """Return the symbol at `location` (4 * condition index + field), or NULL if it is negative."""
    return NULL if location < 0 else get_wme_field(instantiation.wmes[location >> 2], location & 3)


@never_raises
def find_tested_operator(instantiation: Instantiation) -> Symbol:
    """Return the selected operator of its goal if `instantiation` tests it, and otherwise NULL."""
    operator_wme = instantiation.goal.operator_wme
    if operator_wme:
        for index in range(instantiation.wme_count):
            if instantiation.wmes[index] is operator_wme:
                return operator_wme.value
    return NULL


@never_raises
def classify_effect(target: Symbol, proposes_operator: bool, operator: Symbol) -> int:
    """Return the effect flag of a preference on `target`, given the selected `operator`."""
    if target and proposes_operator and target.goal:
        return PROPOSES_OPERATOR
    return ELABORATES_OPERATOR if target is operator else MODIFIES_STATE


@never_raises
def compute_action_effects(
    instantiation: Instantiation, operator: Symbol, operator_attribute: Symbol
) -> int:
    """Return the union of the effect flags of the actions of `instantiation`, before it fires."""
    effects: int = 0
    action = instantiation.rule.actions
    while action:
        if action.id:
            proposes_operator = (
                action.kind == ACCEPTABLE and action.attribute.symbol is operator_attribute
            )
            effects |= classify_effect(
                get_bound_value(instantiation, action.id), proposes_operator, operator
            )
        action = action.next
    return effects


@never_raises
def compute_preference_effects(instantiation: Instantiation, operator: Symbol) -> int:
    """Return the union of the effect flags of the preferences of `instantiation`."""
    effects: int = 0
    preference = instantiation.preferences
    while preference:
        proposes_operator = preference.kind == ACCEPTABLE and preference.wme.slot.is_acceptable
        effects |= classify_effect(preference.wme.id, proposes_operator, operator)
        preference = preference.next_of_instantiation
    return effects
