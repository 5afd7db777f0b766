"""A generator of random conditions, and a brute-force reference matcher for them."""

import operator
from collections import defaultdict
from typing import NamedTuple

ORDER_RELATIONS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
CONSTANTS = (0, 1, 2, 1.0, 1.5, "a", "b", 2**70)


class Variable(NamedTuple):
    """A rule variable, printed as <vN>."""

    number: int

    def __str__(self):
        return f"<v{self.number}>"


class Field(NamedTuple):
    """One field of a pattern: a variable or constant, with its constraints."""

    term: object
    constraints: tuple = ()  # (relation, operand) pairs.

    def __str__(self):
        parts = [
            f"<< {' '.join(map(str, operand))} >>" if relation == "in" else f"{relation} {operand}"
            for relation, operand in self.constraints
        ]
        return f"{{ {self.term} {' '.join(parts)} }}" if parts else str(self.term)


class Pattern(NamedTuple):
    """A positive condition on one WME."""

    fields: tuple
    acceptable: bool = False
    is_state: bool = False

    def __str__(self):
        identifier, attribute, value = self.fields
        return (
            f"({'state ' * self.is_state}{identifier} ^{attribute} {value}{' +' * self.acceptable})"
        )


class Scope(NamedTuple):
    """A conjunction of patterns and negated scopes."""

    patterns: list
    negations: list
    order: list  # The source order, as indexes into `patterns + negations`.

    def __str__(self):
        parts = [*map(str, self.patterns), *(f"-{{{inner}}}" for inner in self.negations)]
        return " ".join(parts[index] for index in self.order)

    def sort_by_source_order(self, timetags):
        """Reorder `timetags` from the generation order of the patterns to their source order."""
        return tuple(timetags[index] for index in self.order if index < len(timetags))


class ConditionGenerator:
    """Generates conditions over `links` (identifier values) and `properties` (constant values)."""

    def __init__(self, random, links, properties, unconnected_probability):
        self.random, self.links, self.properties = random, links, properties
        self.unconnected_probability = unconnected_probability
        self.variable_count = 0

    def create_variable(self):
        self.variable_count += 1
        return Variable(self.variable_count)

    def generate_rule(self, max_pattern_count):
        """Return a rule's scope: a fixed prefix and up to `max_pattern_count` random patterns."""
        self.variable_count = 2
        state, node = Variable(1), Variable(2)
        initial_patterns = [
            Pattern((Field(state), Field("superstate"), Field("nil")), is_state=True),
            Pattern((Field(state), Field("node"), Field(node))),
        ]
        if max_pattern_count > 1 and self.random.random() < 0.15:
            initial_patterns[1] = Pattern(
                (Field(state), Field("operator"), Field(node)), acceptable=True
            )
        elif max_pattern_count > 1 and self.random.random() < 0.15:
            substate = self.create_variable()
            initial_patterns.append(
                Pattern((Field(substate), Field("superstate"), Field(state)), is_state=True)
            )
        objects, values = [node], []
        if max_pattern_count > 1 and self.random.random() < 0.4:
            initial_patterns += self.generate_value_join(node, objects, values)
        scope = self.generate_scope(objects, values, max_pattern_count, depth=0)
        return self.build_shuffled_scope(initial_patterns + scope.patterns, scope.negations)

    def generate_value_join(self, node, objects, values):
        """Return patterns for a node that shares a value with `node`, for a lookup by value."""
        other_node, shared_value, attribute = (
            self.create_variable(),
            self.create_variable(),
            self.create_variable(),
        )
        objects.append(other_node)
        values.append(shared_value)
        triples = [
            (Variable(1), "node", other_node),
            (node, self.random.choice(self.properties), shared_value),
        ]
        if self.random.random() < 0.5:
            triples.append((other_node, self.random.choice(self.properties), shared_value))
        else:
            triples += [(node, "key", attribute), (other_node, attribute, shared_value)]
        return [Pattern(tuple(map(Field, triple))) for triple in triples]

    def generate_scope(self, objects, values, max_pattern_count, depth):
        """Return a scope at nesting `depth` over the bound variables `objects` and `values`."""
        objects, values = list(objects), list(values)
        patterns = [
            self.generate_pattern(objects, values)
            for _ in range(self.random.randint(1, max_pattern_count))
        ]
        # Add constraints last, so that they can refer to variables that are bound later.
        patterns = [self.add_constraints(pattern, objects, values) for pattern in patterns]
        negations = []
        while depth < 3 and len(negations) < 2 and self.random.random() < 0.35:
            negations.append(
                self.generate_scope(objects, values, min(max_pattern_count, 2), depth + 1)
            )
        return self.build_shuffled_scope(patterns, negations)

    def build_shuffled_scope(self, patterns, negations):
        size = len(patterns) + len(negations)
        return Scope(patterns, negations, self.random.sample(range(size), size))

    def generate_pattern(self, objects, values):
        """Return a random pattern, and append its new variables to `objects` or `values`."""
        random_float, choice = self.random.random, self.random.choice
        identifier, acceptable = choice(objects), False
        sample = random_float()
        if sample >= 0.15 and random_float() < self.unconnected_probability:
            objects.append(identifier := self.create_variable())
        if sample < 0.05:
            identifier, acceptable = Variable(1), random_float() < 0.7
            attribute, pool = "operator", objects
        elif sample < 0.15:
            identifier, attribute, pool = Variable(1), "node", objects
        elif sample < 0.45:
            attribute, pool = choice(self.links), objects
        elif sample < 0.88:
            attribute, pool = choice(self.properties), values
        elif sample < 0.92:
            attribute, pool = choice(objects + values), values
        else:
            values.append(attribute := self.create_variable())
            pool = choice([objects, values])
        if pool is values and random_float() < 0.4:
            value = choice(CONSTANTS)
        elif pool and random_float() < 0.4:
            value = choice(pool)
        else:
            pool.append(value := self.create_variable())
        return Pattern((Field(identifier), Field(attribute), Field(value)), acceptable)

    def add_constraints(self, pattern, objects, values):
        """Return `pattern` with random constraints on its variables."""
        random_float, choice = self.random.random, self.random.choice
        fields = []
        for field, probability in zip(pattern.fields, (0.03, 0.15, 0.25), strict=True):
            constraints = []
            while isinstance(field.term, Variable) and random_float() < probability:
                if field.term in [Variable(1), *objects]:
                    constraints.append((choice(["<>", "<>", "<=>", "<", "="]), choice(objects)))
                elif random_float() < 0.25:
                    constraints.append(("in", self.random.sample([*CONSTANTS, *self.links], 4)))
                else:
                    operand = choice(values if values and random_float() < 0.5 else CONSTANTS)
                    constraints.append((choice(["<>", "<=>", "=", *ORDER_RELATIONS]), operand))
            fields.append(Field(field.term, tuple(constraints)))
        return pattern._replace(fields=tuple(fields))


def are_symbols_equal(left, right):
    return type(left) is type(right) and left == right


def evaluate_relation(value, relation, operand):
    if relation == "in":
        return any(are_symbols_equal(value, choice) for choice in operand)
    if relation in ("=", "<>"):
        return are_symbols_equal(value, operand) == (relation == "=")
    if relation == "<=>":
        return type(value) is type(operand)
    is_comparable = type(value) is type(operand) or {type(value), type(operand)} == {int, float}
    return is_comparable and ORDER_RELATIONS[relation](value, operand)


class NaiveMatcher:
    """Matches scopes against `elements` by exhaustive backtracking."""

    def __init__(self, elements):
        self.elements = elements
        self.elements_by_identifier = defaultdict(list)
        for element in elements:
            self.elements_by_identifier[element.identifier].append(element)

    def iter_matches(self, scope, bindings, timetags=()):
        """Yield the timetags, in pattern order, of each match of `scope` under `bindings`."""
        if len(timetags) == len(scope.patterns):
            if self.are_constraints_satisfied(scope, bindings):
                yield timetags
            return
        pattern = scope.patterns[len(timetags)]
        identifier = pattern.fields[0].term
        for element in (
            self.elements_by_identifier.get(bindings[identifier], ())
            if identifier in bindings
            else self.elements
        ):
            if element.acceptable == pattern.acceptable:
                if (extended_bindings := unify_pattern(pattern, element, bindings)) is not None:
                    yield from self.iter_matches(
                        scope, extended_bindings, (*timetags, element.timetag)
                    )

    def are_constraints_satisfied(self, scope, bindings):
        """Return whether `bindings` satisfy the constraints and negations of `scope`."""
        return all(
            evaluate_relation(
                bindings[field.term],
                relation,
                bindings[operand] if isinstance(operand, Variable) else operand,
            )
            for pattern in scope.patterns
            for field in pattern.fields
            for relation, operand in field.constraints
        ) and not any(any(self.iter_matches(negation, bindings)) for negation in scope.negations)


def unify_pattern(pattern, element, bindings):
    """Return `bindings` extended so that `pattern` matches `element`, or None on a mismatch."""
    for (term, _), value in zip(pattern.fields, element, strict=False):
        if not isinstance(term, Variable):
            if not are_symbols_equal(term, value):
                return None
        elif term not in bindings:
            bindings = {**bindings, term: value}
        elif not are_symbols_equal(bindings[term], value):
            return None
    return bindings
