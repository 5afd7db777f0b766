"""Formats working-memory objects as lines of text. Iterative, so depth is not limited."""

from collections.abc import Collection, Iterator
from functools import cache

from cogarch.explain.notation import format_value
from cogarch.kernel.base.values import Element, Identifier, Value
from cogarch.runtime.runtime import Runtime

LINE_WIDTH = 80
MAX_INDENT = 20  # In levels.


class WorkingMemoryFormatter:
    """Formats objects according to the `print` flags "tree", "internal" and "varprint"."""

    def __init__(self, runtime: Runtime, flags: Collection[str] = ()) -> None:
        self.kernel = runtime.kernel
        self.activation = runtime.memories.activation
        self.is_tree = "tree" in flags
        self.is_internal = "internal" in flags
        self.has_variables = "varprint" in flags

    def format_symbol(self, value: Value) -> str:
        """Format `value`. With "varprint", an identifier is written as a variable."""
        is_variable = self.has_variables and isinstance(value, Identifier)
        return f"<{value}>" if is_variable else format_value(value)

    def format_linked_value(self, value: Value) -> str:
        """Format `value` with its linked concept, which the internal form omits, as in Soar."""
        if isinstance(value, Identifier) and not self.is_internal:
            if concept_number := self.kernel.get_linked_lti(value):
                return f"{self.format_symbol(value)} (@{concept_number})"
        return self.format_symbol(value)

    def format_augmentation(self, element: Element) -> str:
        """Format `element` as ^attribute value, with its activation in the internal form."""
        text = f"^{self.format_symbol(element.attribute)} {self.format_linked_value(element.value)}"
        if self.is_internal and self.activation.active:
            text += f" [{self.activation.compute_activation(element):.2g}]"
        return f"{text} +" if element.acceptable else text

    def format_element(self, element: Element) -> str:
        """Format `element` in parentheses, with its timetag in the internal form."""
        timetag_prefix = f"{element.timetag}: " if self.is_internal else ""
        identifier = self.format_symbol(element.identifier)
        return f"({timetag_prefix}{identifier} {self.format_augmentation(element)})"

    def collect_objects(self, root: Identifier, depth: int) -> dict[Identifier, list[Element]]:
        """Map each identifier within `depth` levels of `root` to its elements, breadth first."""
        objects: dict[Identifier, list[Element]] = {}
        frontier = [root]
        for _ in range(max(depth, 1)):
            next_frontier: list[Identifier] = []
            for identifier in frontier:
                if identifier not in objects:
                    objects[identifier] = elements = self.kernel.find_wmes(identifier)
                    elements.sort(key=lambda element: str(element.attribute))
                    next_frontier += [
                        value
                        for element in elements
                        for value in element[1:3]
                        if isinstance(value, Identifier)
                    ]
            if not (frontier := next_frontier):
                break
        return objects

    def iter_object_lines(self, root: Identifier, depth: int) -> Iterator[str]:
        """Yield the objects within `depth` levels of `root`, each under its first referrer only."""
        objects = self.collect_objects(root, depth)
        pending: list[tuple[int, Identifier | Element]] = [(0, root)]
        while pending:
            level, item = pending.pop()
            indent = "  " * min(level, MAX_INDENT)
            if isinstance(item, Element):
                if self.is_tree:
                    yield indent + self.format_element(item)
                pending += [
                    (level + 1, value) for value in item[2:0:-1] if isinstance(value, Identifier)
                ]
            elif elements := objects.pop(item, None):
                if self.is_internal and not self.is_tree:
                    yield from (indent + self.format_element(element) for element in elements)
                elif not self.is_tree:
                    yield from self.iter_wrapped_lines(indent, item, elements)
                pending += [(level, element) for element in reversed(elements)]

    def iter_wrapped_lines(
        self, indent: str, identifier: Identifier, elements: list[Element]
    ) -> Iterator[str]:
        """Yield the `elements` of `identifier` as one object, wrapped at LINE_WIDTH."""
        line = f"{indent}({self.format_symbol(identifier)}"
        for text in map(self.format_augmentation, elements):
            if len(line) + len(text) >= LINE_WIDTH and "^" in line:
                yield line
                line = indent + " " * 6
            line += f" {text}"
        yield line + ")"

    def iter_tree_lines(self, root: Identifier, depth: int) -> Iterator[str]:
        """Yield a tree of `depth` levels from `root`, expanding each object at minimum depth."""
        objects = self.collect_objects(root, depth)
        parent_timetags = {root: 0}
        for elements in objects.values():
            for element in elements:
                if isinstance(element.value, Identifier):
                    parent_timetags.setdefault(element.value, element.timetag)
        has_elements = cache(lambda identifier: bool(self.kernel.find_wmes(identifier)))

        def list_children(identifier: Identifier, indent: str) -> list[tuple[str, Element, bool]]:
            visible_elements = [
                element for element in objects[identifier] if not self.is_empty_link(element)
            ]
            return [
                (indent[: 4 * MAX_INDENT], child, child is visible_elements[-1])
                for child in reversed(visible_elements)
            ]

        yield self.format_linked_value(root)
        pending = list_children(root, "")
        while pending:
            indent, element, is_last = pending.pop()
            line = f"{indent}{'└── ' if is_last else '├── '}{self.format_augmentation(element)}"
            if isinstance(value := element.value, Identifier):
                if value in objects and parent_timetags[value] == element.timetag:
                    pending += list_children(value, indent + ("    " if is_last else "│   "))
                elif has_elements(value):
                    line += " ..."
            yield line

    def is_empty_link(self, element: Element) -> bool:
        """Return whether `element` is an architectural link with no reward, command or result."""
        link, kernel = element.value, self.kernel
        if element.attribute not in ("epmem", "smem", "reward-link"):
            return False
        if not (isinstance(link, Identifier) and kernel.is_architectural_wme(*element[:3])):
            return False
        if element.attribute == "reward-link":
            return not kernel.find_wmes(link)
        child_values = (child.value for child in kernel.find_wmes(link))
        return not any(
            isinstance(value, Identifier) and kernel.find_wmes(value) for value in child_values
        )
