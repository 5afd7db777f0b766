"""Object types (shapes), inferred by unification: values at the same position share one shape.

A shape over-approximates working memory, so anything absent from it can never occur at run time.
"""

from dataclasses import dataclass, field

MAX_COPIED_CONSTANTS = 300
# For each long-term memory: the attributes that it reads under ^command and creates under ^result.
MEMORY_ATTRIBUTES = frozendict(
    {
        "smem": (
            "query neg-query math-query prohibit retrieve depth store store-new link-to-ltm"
            " link-to-new-ltm link-to-new-LTM",
            "retrieved success failure bad-cmd depth-retrieved",
        ),
        "epmem": (
            "query neg-query before after prohibit retrieve next previous",
            "retrieved success failure status memory-id present-id cue-size match-score"
            " normalized-match-score match-cardinality graph-match mapping",
        ),
    }
)


@dataclass(eq=False, slots=True)
class Shape:
    """A union-find node that describes the possible values and attributes at one position.

    Attributes and constants are stored in printed form, which distinguishes 1, 1.0 and |1|.
    """

    children: dict[str, Shape] = field(default_factory=dict)
    # The keys of `children` that are created, not only tested.
    created_attributes: set[str] = field(default_factory=set)
    constants: set[str] = field(default_factory=set)
    # Function calls may return any value of these types.
    computed_types: set[type] = field(default_factory=set)
    is_unknown: bool = False  # May be any value that any rule creates.
    is_open: bool = False  # May have attributes that no rule names.
    # Originates outside the rules, so it may be or contain any value.
    is_external: bool = False
    parent: Shape | None = None

    def find_root(self) -> Shape:
        """Return the representative of this shape's equivalence class, compressing the path."""
        root = self
        while root.parent:
            root = root.parent
        if root is not self:
            self.parent = root
        return root

    def get_child(self, attribute: str) -> Shape:
        """Return the shape of the values of `attribute`, adding an empty one if there is none."""
        children = self.find_root().children
        if attribute not in children:
            children[attribute] = Shape()
        return children[attribute].find_root()

    def add_attribute(self, attribute: str, *constants: str) -> Shape:
        """Record that `attribute` is created with `constants`, and return its value shape."""
        self.find_root().created_attributes.add(attribute)
        child = self.get_child(attribute)
        child.constants.update(constants)
        return child

    def compute_size(self) -> int:
        """Return a measure that increases whenever information is added to the shape."""
        entry_count = len(self.children) + len(self.created_attributes) + len(self.constants)
        return (
            entry_count
            + len(self.computed_types)
            + self.is_unknown
            + self.is_open
            + self.is_external
        )

    def add_constants(self, constants: set[str]) -> None:
        """Add `constants`, or set `is_unknown` if there are more than MAX_COPIED_CONSTANTS.

        The limit avoids quadratic time and memory when a set is copied to many shapes.
        """
        if len(constants) > MAX_COPIED_CONSTANTS:
            self.is_unknown = True
        else:
            self.constants |= constants

    def merge_values(self, other: Shape) -> None:
        """Add the possible values of `other` to this shape, without unifying the two."""
        self.add_constants(other.constants)
        self.is_unknown |= other.is_unknown
        self.computed_types |= other.computed_types
        self.is_external |= other.is_external

    def unify_with(self, other: Shape) -> None:
        """Merge this shape with `other` (union by size), and recursively their children."""
        pending = [(self, other)]
        while pending:
            target, source = pending.pop()
            target, source = target.find_root(), source.find_root()
            if target is source:
                continue
            if source.compute_size() > target.compute_size():
                target, source = source, target
            source.parent = target
            target.constants |= source.constants
            target.computed_types |= source.computed_types
            target.is_external |= source.is_external
            target.created_attributes |= source.created_attributes
            target.is_unknown |= source.is_unknown
            target.is_open |= source.is_open
            for attribute, child in source.children.items():
                pending.append((target.children.setdefault(attribute, child), child))


def find_reachable_shapes(roots: list[Shape]) -> list[Shape]:
    """Return the representatives of all shapes that are reachable from `roots`."""
    visited = dict.fromkeys(shape.find_root() for shape in roots)
    pending = list(visited)
    while pending:
        for child in pending.pop().children.values():
            if (child := child.find_root()) not in visited:
                visited[child] = None
                pending.append(child)
    return list(visited)


def create_state_shape() -> Shape:
    """Return the shape of a state with the attributes that the architecture creates."""
    state = Shape()
    state.add_attribute("type", "state")
    state.add_attribute("superstate", "nil").unify_with(state)
    state.add_attribute("impasse", "tie", "conflict", "constraint-failure", "no-change")
    state.add_attribute("attribute", "operator", "state")
    state.add_attribute("choices", "none", "multiple", "constraint-failure")
    state.add_attribute("quiescence", "t")
    for attribute_name in ("item", "non-numeric"):
        state.add_attribute(attribute_name).unify_with(state.get_child("operator"))
        state.add_attribute(f"{attribute_name}-count").computed_types.add(int)
    state.add_attribute("reward-link")
    for memory_name, (_, result_attributes) in MEMORY_ATTRIBUTES.items():
        state.add_attribute(memory_name).add_attribute("command")
        result = state.add_attribute(memory_name).add_attribute("result")
        result.is_external = True
        for attribute in result_attributes.split():
            result.add_attribute(attribute)
    state.add_attribute("epmem").add_attribute("present-id").computed_types.add(int)
    state.add_attribute("io").add_attribute("input-link")
    state.add_attribute("io").add_attribute("output-link")
    return state
