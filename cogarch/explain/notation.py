"""Formats values, elements, preferences and decisions in Soar's notation."""

from cogarch.kernel.base.events import Impasse, Selected
from cogarch.kernel.base.values import Element, Identifier, PreferenceInfo, Value
from cogarch.language.printing import format_constant


def format_value(value: Value) -> str:
    return repr(value) if isinstance(value, Identifier) else format_constant(value)


def format_augmentation(element: Element) -> str:
    """Format `element` as ^attribute value, with + if it is an acceptable preference."""
    acceptable_suffix = " +" if element.acceptable else ""
    return f"^{format_value(element.attribute)} {format_value(element.value)}{acceptable_suffix}"


def format_element(element: Element, include_timetag: bool = True) -> str:
    """Format `element` as (ID ^attribute value), with its timetag if `include_timetag`."""
    timetag_prefix = f"{element.timetag}: " if include_timetag else ""
    return f"({timetag_prefix}{element.identifier} {format_augmentation(element)})"


def format_preference_type(preference: PreferenceInfo) -> str:
    """Format the sign, referent and support (:O or :I) of `preference`."""
    referent = "" if preference.referent is None else f" {format_value(preference.referent)}"
    return f"{preference.sign}{referent} {':O' if preference.persistent else ':I'}"


def format_preference(preference: PreferenceInfo) -> str:
    triple = f"{preference.identifier} ^{format_value(preference.attribute)}"
    return f"({triple} {format_value(preference.value)} {format_preference_type(preference)})"


def format_decision(decision: Impasse | Selected) -> str:
    """Format `decision` as a line of Soar's trace, indented by goal level."""
    prefix = f"{decision.decision or '':>6}: {'   ' * (decision.level - 1)}"
    if isinstance(decision, Impasse):
        kind = f"({decision.attribute} {decision.impasse})" if decision.impasse else ""
        return f"{prefix}==>S: {decision.state} {kind}"
    name = "" if decision.name is None else f"({decision.name})"
    return f"{prefix}   O: {decision.operator} {name}"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, with a plural s unless `count` is 1."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_name_list(names: list[str], max_count: int) -> str:
    """Join the first `max_count` of `names`, followed by the number omitted."""
    return ", ".join(names[:max_count]) + format_omitted_count(len(names), max_count)


def format_omitted_count(count: int, max_count: int) -> str:
    """Return " and N more" for the excess of `count` over `max_count`, or "" if there is none."""
    return f" and {count - max_count} more" if count > max_count else ""
