"""Finds the actions whose results the world or a long-term memory reads, instead of a rule."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cogarch.language import walk
from cogarch.language.model import Constant, MakeAction, Rule, Variable

EXTERNAL_LINKS = "output-link", "smem", "epmem"


class Link(NamedTuple):
    """A condition or an action, reduced to its variables and its constant attributes."""

    owner_names: set[str]
    attributes: set[Constant]
    value_names: set[str]


def iter_links(rule: Rule) -> Iterator[Link]:
    """Yield a Link for each pattern and each make action of `rule`."""
    fields: list[tuple[Iterable[object], ...]] = [
        (pattern.identifier, pattern.attribute, pattern.value)
        for pattern in walk.iter_patterns(rule.conditions)
    ]
    fields += [
        ([action.identifier], [action.attribute], walk.iter_expressions(action.value))
        for action in rule.actions
        if isinstance(action, MakeAction)
    ]
    for owners, attributes, values in fields:
        yield Link(
            {part.name for part in owners if isinstance(part, Variable)},
            {part for part in attributes if isinstance(part, Constant)},
            {part.name for part in values if isinstance(part, Variable)},
        )


class ExternalStructure:
    """The variables and attributes of `rules` whose values can reach one of EXTERNAL_LINKS.

    This includes aliases of a link, and structures that one rule builds and another copies there.
    """

    def __init__(self, rules: Iterable[Rule]) -> None:
        links_by_rule = {rule.name: list(iter_links(rule)) for rule in rules}
        # The attributes that lead to an external value from an object that is not external.
        self.attributes: set[Constant] = set(EXTERNAL_LINKS)
        self.variable_names: dict[str, set[str]] = {}
        attribute_count = 0
        while attribute_count < len(self.attributes):
            attribute_count = len(self.attributes)
            for rule_name, links in links_by_rule.items():
                self.variable_names[rule_name] = self.propagate_links(links)

    def propagate_links(self, links: list[Link]) -> set[str]:
        """Return the external variables of one rule's `links`, and add to `self.attributes`."""
        roots = [
            name
            for link in links
            if not link.attributes.isdisjoint(self.attributes)
            for name in link.value_names
        ]
        names: set[str] = set()
        if roots:
            edges: dict[str, list[str]] = {}
            for link in links:
                for owner_name in link.owner_names:
                    edges.setdefault(owner_name, []).extend(link.value_names)
            walk.mark_reachable(names, roots, edges)
            for link in links:
                if link.value_names & names and not link.owner_names & names:
                    self.attributes |= link.attributes
        return names

    def is_external_object(self, rule: Rule, variable: Variable) -> bool:
        """Return whether `variable` of `rule` can denote an external link or an object below it."""
        return variable.name in self.variable_names.get(rule.name, ())

    def is_external_action(self, rule: Rule, action: MakeAction) -> bool:
        """Return whether the value of `action` in `rule` can reach an external link."""
        return self.is_external_object(rule, action.identifier) or (
            isinstance(action.attribute, Constant) and action.attribute in self.attributes
        )
