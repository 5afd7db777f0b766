"""Compares the operators that two agents selected, with every object that is reachable from them.

The agents have different rules, so identifier names may differ, and either agent may have
elaborated an object with further attributes or values. Neither is a different choice.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Identifier
from cogarch.world.trace_encoding import format_symbol

MAX_PATH_LENGTH = 200  # In characters.


class Contents(NamedTuple):
    """The formatted constants and the child objects of one object, by formatted attribute."""

    constants: dict[str, set[str]]
    children: dict[str, list[Identifier]]

    def get_pairs(self) -> frozenset[tuple[str, str]]:
        """Return the (attribute, constant) pairs."""
        return frozenset(
            (attribute, value) for attribute, values in self.constants.items() for value in values
        )


class ObjectReader(dict[Identifier, Contents]):
    """The contents of the objects in `kernel`, each read on first access. A state has none."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def __missing__(self, identifier: Identifier) -> Contents:
        self[identifier] = contents = Contents({}, {})
        for attribute, value in self.kernel.read_augmentations(identifier, sys.maxsize):
            if isinstance(value, Identifier):
                contents.children.setdefault(format_symbol(attribute), []).append(value)
            else:
                values = contents.constants.setdefault(format_symbol(attribute), set())
                values.add(format_symbol(value))
        for children in contents.children.values():
            children.sort(key=lambda child: (child.letter, child.number))
        return contents

    def collect_features(self, identifier: Identifier) -> set[Any]:
        """Return the constants and links of `identifier`, and its parents except operators."""
        contents = self[identifier]
        features: set[Any] = {*contents.get_pairs()}
        features.update((name, len(children)) for name, children in contents.children.items())
        for link in self.kernel.find_wmes(value=identifier):
            is_from_operator = self.kernel.find_wmes(attribute="operator", value=link.identifier)
            if link.attribute != "operator" and not is_from_operator:
                features.add((format_symbol(link.attribute), self[link.identifier].get_pairs()))
        return features


class ChoiceComparison:
    """Compares objects in `recorded_kernel` with objects in `replayed_kernel`."""

    def __init__(self, recorded_kernel: Kernel, replayed_kernel: Kernel) -> None:
        self.recorded, self.replayed = ObjectReader(recorded_kernel), ObjectReader(replayed_kernel)

    def find_difference(
        self, recorded: Identifier, replayed: Identifier, *, checks_identity: bool = True
    ) -> tuple[str, str] | None:
        """Describe both sides of the shallowest difference of `recorded` and `replayed`, if any.

        Without `checks_identity`, only conflicting values are a difference.
        """
        queue = deque([("", recorded, replayed)])
        # Each compared pair has a new object, which bounds the time on cyclic graphs.
        visited_recorded, visited_replayed = {recorded}, {replayed}
        while queue:
            path, old, new = queue.popleft()
            if attribute := self.find_conflict(old, new):
                old_text, new_text = (
                    f"^{path}{attribute} {format_values(contents, attribute)}"
                    for contents in (self.recorded[old], self.replayed[new])
                )
                return old_text, new_text
            if checks_identity and old != new and self.has_closer_counterpart(old, new):
                prefix = f"^{path[:-1]}" if path else "the identifier"
                return f"{prefix} {old}", f"{prefix} {new}"
            for attribute, old_children in self.recorded[old].children.items():
                new_children = self.replayed[new].children.get(attribute, [])
                child_path = f"{path}{attribute}."
                if len(child_path) > MAX_PATH_LENGTH:
                    child_path = "..." + child_path[-MAX_PATH_LENGTH:]
                for old_child, new_child in self.pair_children(old_children, new_children):
                    if old_child not in visited_recorded or new_child not in visited_replayed:
                        visited_recorded.add(old_child)
                        visited_replayed.add(new_child)
                        queue.append((child_path, old_child, new_child))
        return None

    def find_conflict(self, old: Identifier, new: Identifier) -> str | None:
        """Return an attribute for which `old` and `new` each have a value the other lacks."""
        old_contents, new_contents = self.recorded[old], self.replayed[new]
        for attribute, old_values in old_contents.constants.items():
            new_values = new_contents.constants.get(attribute, set())
            if not (old_values <= new_values or new_values <= old_values):
                return attribute
        # A constant on one side, and only an object on the other.
        for first, second in (old_contents, new_contents), (new_contents, old_contents):
            for attribute in first.constants:
                is_replaced = attribute in second.children and attribute not in second.constants
                if is_replaced and attribute not in first.children:
                    return attribute
        return None

    def has_closer_counterpart(self, old: Identifier, new: Identifier) -> bool:
        """Return whether the replayed object with the name of `old` resembles it more than `new`.

        This separates another object that has more attributes, or other links to it, from the same
        object after elaboration and renumbering.
        """
        namesake = self.replayed.kernel.find_identifier(old.letter, old.number)
        if namesake is None or self.find_conflict(old, namesake):
            return False
        features = self.recorded.collect_features(old)
        # A missing feature outweighs any number of added ones, which may be elaborations.
        namesake_distance, distance = (
            (len(features - candidate_features), len(candidate_features))
            for candidate_features in map(self.replayed.collect_features, (namesake, new))
        )
        is_closer = namesake_distance < distance
        return is_closer and not self.find_difference(old, namesake, checks_identity=False)

    def pair_children(
        self, old_children: list[Identifier], new_children: list[Identifier]
    ) -> Iterator[tuple[Identifier, Identifier]]:
        """Pair `old_children` with `new_children` by creation order, or else by their constants."""
        if len(old_children) != len(new_children) or any(
            map(self.find_conflict, old_children, new_children, strict=True)
        ):
            unpaired = dict.fromkeys(new_children)
            by_constants: defaultdict[object, deque[Identifier]] = defaultdict(deque)
            for child in new_children:
                by_constants[self.replayed[child].get_pairs()].append(child)
            remaining_children = []
            for child in old_children:
                if candidates := by_constants[self.recorded[child].get_pairs()]:
                    del unpaired[candidates[0]]
                    yield child, candidates.popleft()
                else:
                    remaining_children.append(child)
            old_children, new_children = [], list(unpaired)
            for child in remaining_children:
                compatible = (new for new in new_children if not self.find_conflict(child, new))
                if counterpart := next(compatible, None):
                    new_children.remove(counterpart)
                    yield child, counterpart
                else:
                    old_children.append(child)
        yield from zip(old_children, new_children, strict=False)


def format_values(contents: Contents, attribute: str) -> str:
    """Format the constants of `attribute` in `contents`, or else its objects."""
    values = contents.constants.get(attribute) or map(format_symbol, contents.children[attribute])
    return " ".join(sorted(values))
