"""Whole-program inference of the attributes and values that working memory can contain."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from cogarch.check.program import ParsedRule
from cogarch.check.shapes import Shape, find_reachable_shapes
from cogarch.errors import SourceLocation
from cogarch.functions import arithmetic, text
from cogarch.language import walk
from cogarch.language.lexer import classify_lexeme
from cogarch.language.model import (
    Call,
    Comparison,
    Disjunction,
    Expression,
    MakeAction,
    Pattern,
    Test,
    UnaryTest,
    Variable,
)
from cogarch.language.printing import format_constant

RETURN_TYPES: frozendict[str, set[type]] = frozendict(
    {
        **{name: {int, float} for name in arithmetic.FUNCTIONS},
        **{name: {str} for name in (*text.FUNCTIONS, "make-constant-symbol")},
        **{name: {float} for name in ("/", "float", "sqrt", "sin", "cos", "atan2", "rand-float")},
        **{name: {int} for name in ("int", "div", "mod", "strlen", "rand-int", "dc", "size", "@")},
    }
)


class UsageMode(Enum):
    """How a rule uses a constant."""

    CREATED = auto()
    REQUIRED = auto()  # The rule cannot match without the constant.
    OPTIONAL = auto()  # In a negation, an inequality or a disjunction.
    REMOVED = auto()


class ConstantUsage(NamedTuple):
    """One use of `constant`, as an attribute of `owner_shape` or a value of `attribute`."""

    constant: str
    mode: UsageMode
    owner_shape: Shape
    attribute: str | None  # None if the constant is itself the attribute.
    shape: Shape  # `owner_shape` for an attribute, or the value shape for a value.
    parsed_rule: ParsedRule
    start_location: SourceLocation
    # All constants of the test, if the rule requires one of them.
    alternatives: tuple[str, ...] = ()

    def find_location(self) -> SourceLocation:
        """Return the source location of the constant."""
        return self.parsed_rule.locate_term(
            self.constant, self.start_location, self.attribute is None
        )


class IndirectAccess(NamedTuple):
    """A condition or an action whose attribute is not a constant."""

    owner_shape: Shape
    attribute: Shape
    value: Shape
    # The attribute variable is also bound as a value, which constrains it.
    is_constrained: bool
    # For an action: the object on which a condition bound the attribute variable.
    source_shape: Shape | None = None
    is_copy: bool = False  # The action's value is bound by that same condition.


class ShapeInference:
    """Infers the shapes that `rules` can create from the shape `state` and any `extra_roots`."""

    def __init__(self, state: Shape, rules: Iterable[ParsedRule], *extra_roots: Shape) -> None:
        self.state = state
        self.usages: list[ConstantUsage] = []
        self.reads: list[IndirectAccess] = []
        self.writes: list[IndirectAccess] = []
        self.roots = [state, *extra_roots]
        for parsed_rule in rules:
            _ConstraintCollector(self, parsed_rule).collect_constraints()
        self.solve_constraints()
        # Mark the value of a missing attribute as unknown, to prevent cascading findings.
        for usage in self.usages:
            if (
                usage.attribute is None
                and usage.mode is UsageMode.REQUIRED
                and not self.can_exist(usage)
            ):
                usage.owner_shape.get_child(usage.constant).is_unknown = True
        self.solve_constraints()

    def solve_constraints(self) -> None:
        """Propagate constraints to a fixed point, and collect the created constants."""
        previous_progress = None
        while True:
            self.roots = shapes = find_reachable_shapes(self.roots)
            progress = (len(shapes), sum(shape.compute_size() for shape in shapes))
            if progress == previous_progress:
                break
            previous_progress = progress
            self.propagate_flags(shapes)
            _propagate_reads(self.reads)
            _propagate_writes(self.writes)
        self.all_attributes = {
            constant for shape in shapes for constant in shape.created_attributes
        }
        self.all_constants = self.all_attributes.union(*(shape.constants for shape in shapes))
        self.unowned_attributes = {
            constant
            for shape in shapes
            if shape.is_unknown
            for constant in shape.created_attributes
        }

    def propagate_flags(self, shapes: list[Shape]) -> None:
        """Propagate the flags of `shapes`, and unify the values of unknown shapes' attributes."""
        output_link = self.state.get_child("io").get_child("output-link")
        wildcard_commands = [
            read.value for read in self.reads if read.owner_shape.find_root() is output_link
        ]
        for command in (*output_link.children.values(), *wildcard_commands):
            # The world adds response attributes to each command.
            command.find_root().is_open = True
        for shape in find_reachable_shapes([shape for shape in shapes if shape.is_external]):
            shape.is_external = True
        children_by_attribute: dict[str, list[Shape]] = defaultdict(list)
        for shape in shapes:
            for attribute, child in shape.children.items():
                children_by_attribute[attribute].append(child)
        for attribute in {
            constant for shape in shapes if shape.is_unknown for constant in shape.children
        }:
            for child in children_by_attribute[attribute]:
                child.unify_with(children_by_attribute[attribute][0])

    def is_undecidable(self, usage: ConstantUsage) -> bool:
        """Return whether input or a computed value can supply the constant of `usage`."""
        owner_shape, shape = usage.owner_shape.find_root(), usage.shape.find_root()
        if shape.is_external:
            return True
        if usage.attribute is None:
            return owner_shape.is_open
        constant_type = type(classify_lexeme(usage.constant)[1])
        if constant_type in shape.computed_types or (shape.is_unknown and constant_type is not str):
            return True
        return owner_shape.is_open and usage.attribute not in owner_shape.created_attributes

    def is_created(self, constant: str, usage: ConstantUsage) -> bool:
        """Return whether `constant` is created at the position of `usage`."""
        shape = usage.shape.find_root()
        if usage.attribute is not None:
            return constant in (self.all_constants if shape.is_unknown else shape.constants)
        fallback_attributes = self.all_attributes if shape.is_unknown else self.unowned_attributes
        return constant in shape.created_attributes or constant in fallback_attributes

    def can_exist(self, usage: ConstantUsage) -> bool:
        """Return whether the constant of `usage` can occur at its position in working memory."""
        return self.is_created(usage.constant, usage) or self.is_undecidable(usage)


def _resolve_accesses(
    accesses: list[IndirectAccess], get_child: Callable[[Shape, str], Shape]
) -> Iterator[IndirectAccess]:
    """Resolve each of `accesses` whose possible attributes are enumerable, and yield the others.

    `get_child` returns the value shape for an owner shape and an attribute.
    """
    # Many rules repeat the same access.
    resolved: dict[tuple[Shape, Shape], Shape] = {}
    for access in accesses:
        owner_shape, attribute_shape = access.owner_shape.find_root(), access.attribute.find_root()
        is_unbounded = (
            attribute_shape.is_unknown
            or attribute_shape.is_external
            or attribute_shape.computed_types
            or attribute_shape.children
        )
        if is_unbounded or not (access.is_constrained and attribute_shape.constants):
            yield access
        elif (owner_shape, attribute_shape) in resolved:
            resolved[owner_shape, attribute_shape].unify_with(access.value)
        else:
            resolved[owner_shape, attribute_shape] = access.value
            for name in list(attribute_shape.constants):
                get_child(owner_shape, name).unify_with(access.value)


def _propagate_reads(reads: list[IndirectAccess]) -> None:
    """Propagate shapes through the conditions `reads`, whose attributes are variables."""
    for read in _resolve_accesses(reads, Shape.get_child):
        owner_shape = read.owner_shape.find_root()
        attribute, value = read.attribute.find_root(), read.value.find_root()
        value.is_unknown = True
        value.is_external |= owner_shape.is_external
        if not read.is_constrained:
            attribute.add_constants(owner_shape.created_attributes)
            attribute.is_unknown |= owner_shape.is_unknown or owner_shape.is_open
            attribute.is_external |= owner_shape.is_external


def _propagate_writes(writes: list[IndirectAccess]) -> None:
    """Propagate shapes through the actions `writes`, whose attributes are variables or calls."""
    # Per owner: the values that any of its attributes may receive.
    wildcard_values: dict[Shape, Shape] = defaultdict(Shape)
    for write in _resolve_accesses(writes, Shape.add_attribute):
        if write.source_shape:
            write.owner_shape.unify_with(write.source_shape)
        else:
            write.owner_shape.find_root().is_open = True
        if not write.is_copy:
            value = write.value.find_root()
            wildcard_values[write.owner_shape.find_root()].merge_values(value)
            value.is_unknown |= bool(value.children)
    for owner_shape, values in wildcard_values.items():
        for child in owner_shape.find_root().children.values():
            child.find_root().merge_values(values)


class _ConstraintCollector:
    """Adds the shape constraints and constant usages of `parsed_rule` to `inference`."""

    def __init__(self, inference: ShapeInference, parsed_rule: ParsedRule) -> None:
        self.inference = inference
        self.parsed_rule = parsed_rule
        self.variable_shapes: dict[str, Shape] = defaultdict(Shape)
        self.constrained_variables = {
            variable.name
            for pattern in parsed_rule.positive_patterns
            for variable in walk.get_bound_variables(pattern.value)
        }

    def collect_constraints(self) -> None:
        """Add the constraints of every condition and action of the rule."""
        for condition in self.parsed_rule.rule.conditions:
            mode = UsageMode.REQUIRED if isinstance(condition, Pattern) else UsageMode.OPTIONAL
            for pattern in walk.iter_patterns([condition]):
                self.add_pattern(pattern, mode)
        for action in self.parsed_rule.make_actions:
            self.add_action(action)
        for name in self.parsed_rule.unbound_variables:
            self.variable_shapes[name].find_root().is_unknown = True
        self.inference.roots += self.variable_shapes.values()

    def unify_variables(self, test: Test, known_shape: Shape | None = None) -> Shape:
        """Unify the variables that `test` binds and `known_shape`, and return their shape."""
        for conjunct in test:
            if isinstance(conjunct, Variable):
                shape = (
                    self.variable_shapes.setdefault(conjunct.name, known_shape)
                    if known_shape
                    else self.variable_shapes[conjunct.name]
                )
                known_shape = known_shape or shape
                if shape is not known_shape:
                    known_shape.unify_with(shape)
        return known_shape or Shape()

    def add_pattern(self, pattern: Pattern, mode: UsageMode) -> None:
        """Add the constraints of `pattern`, and record its constants with `mode`."""
        owner_shape = self.unify_variables(
            pattern.identifier, self.inference.state if pattern.is_state else None
        )
        location = pattern.place or self.parsed_rule.location
        attributes = self.record_constants(
            pattern.attribute, mode, owner_shape, None, owner_shape, location
        )
        value = self.unify_variables(
            pattern.value, owner_shape.get_child(attributes[0]) if attributes else None
        )
        for attribute in attributes[1:]:
            owner_shape.get_child(attribute).unify_with(value)
        if attributes:
            if variables := walk.get_bound_variables(pattern.attribute):
                self.constrained_variables.update(variable.name for variable in variables)
                self.unify_variables(pattern.attribute).find_root().constants.update(attributes)
        else:
            is_constrained = any(
                variable.name in self.constrained_variables
                for variable in walk.get_bound_variables(pattern.attribute)
            )
            read = IndirectAccess(
                owner_shape, self.unify_variables(pattern.attribute), value, is_constrained
            )
            self.inference.reads.append(read)
            self.inference.roots += (read.attribute, value)
        self.record_constants(
            pattern.value, mode, owner_shape, "".join(attributes[:1]), value, location
        )

    def record_constants(
        self,
        test: Test,
        mode: UsageMode,
        owner_shape: Shape,
        attribute: str | None,
        shape: Shape,
        location: SourceLocation,
    ) -> list[str]:
        """Record a usage for each constant in `test`, and return the constants that `test` accepts.

        `attribute` is None if `test` is an attribute test.
        """
        usages, parsed_rule = self.inference.usages, self.parsed_rule
        accepted_constants: list[str] = []
        for conjunct in test:
            if isinstance(conjunct, Variable | UnaryTest):
                continue
            if isinstance(conjunct, Comparison):
                if conjunct.relation == "<>" and not isinstance(conjunct.term, Variable):
                    constant = format_constant(conjunct.term)
                    usages.append(
                        ConstantUsage(
                            constant,
                            UsageMode.OPTIONAL,
                            owner_shape,
                            attribute,
                            shape,
                            parsed_rule,
                            location,
                        )
                    )
                continue
            choices = conjunct.choices if isinstance(conjunct, Disjunction) else (conjunct,)
            constants = tuple(map(format_constant, choices))
            accepted_constants += constants
            usage_mode = mode if len(constants) == 1 else UsageMode.OPTIONAL
            alternatives = constants if mode is UsageMode.REQUIRED else ()
            usages += [
                ConstantUsage(
                    constant,
                    usage_mode,
                    owner_shape,
                    attribute,
                    shape,
                    parsed_rule,
                    location,
                    alternatives,
                )
                for constant in constants
            ]
        return accepted_constants

    def add_action(self, action: MakeAction) -> None:
        """Add the constraints of `action`, and record its constants."""
        owner_shape = self.variable_shapes[action.identifier.name]
        location = action.place or self.parsed_rule.location
        usages, parsed_rule = self.inference.usages, self.parsed_rule
        is_addition = action.sign in "+!"
        mode = UsageMode.CREATED if is_addition else UsageMode.REMOVED
        value = (
            self.infer_expression_shape(action.value)
            if is_addition or isinstance(action.value, Variable)
            else Shape()
        )
        self.inference.roots.append(value)
        attribute = ""
        if not isinstance(action.attribute, Variable | Call):
            attribute = format_constant(action.attribute)
            get_value_shape = owner_shape.add_attribute if is_addition else owner_shape.get_child
            get_value_shape(attribute).unify_with(value)
            usages.append(
                ConstantUsage(
                    attribute, mode, owner_shape, None, owner_shape, parsed_rule, location
                )
            )
        elif is_addition:
            binding_patterns = [
                pattern
                for pattern in self.parsed_rule.positive_patterns
                if action.attribute in walk.get_bound_variables(pattern.attribute)
            ]
            source_shape = (
                self.variable_shapes[walk.get_identifier_variable(binding_patterns[0]).name]
                if binding_patterns
                else None
            )
            is_copy = any(
                action.value in walk.get_bound_variables(pattern.value)
                for pattern in binding_patterns
            )
            attribute_shape = self.infer_expression_shape(action.attribute)
            is_constrained = (
                isinstance(action.attribute, Call)
                or action.attribute.name in self.constrained_variables
            )
            self.inference.writes.append(
                IndirectAccess(
                    owner_shape, attribute_shape, value, is_constrained, source_shape, is_copy
                )
            )
        if not isinstance(action.value, Variable | Call) and (attribute or is_addition):
            constant = format_constant(action.value)
            usages.append(
                ConstantUsage(constant, mode, owner_shape, attribute, value, parsed_rule, location)
            )

    def infer_expression_shape(self, expression: Expression) -> Shape:
        """Return the shape of the value of `expression`."""
        if isinstance(expression, Variable):
            return self.variable_shapes[expression.name]
        if not isinstance(expression, Call):
            return Shape(constants={format_constant(expression)})
        function, arguments = expression.function, expression.arguments
        if function in ("deep-copy", "ifeq"):
            shape = Shape()
            for argument in arguments[2:] if function == "ifeq" else arguments:
                shape.unify_with(self.infer_expression_shape(argument))
            return shape
        return (
            Shape(computed_types=set(RETURN_TYPES[function]))
            if function in RETURN_TYPES
            else Shape(is_external=True)
        )
