"""Converts snapshots to and from JSON values. Decoding validates types and constructs only data."""

from collections.abc import Callable
from operator import index
from typing import Any

from cogarch.errors import SourceLocation
from cogarch.kernel.base.snapshot_types import GoalRow, InstantiationRow, KernelSnapshot, RuleRow
from cogarch.kernel.base.values import Identifier
from cogarch.language import model
from cogarch.language.limits import MAX_NESTING
from cogarch.learning.origins import (
    LiteralizedConstant,
    Origin,
    SourceFiring,
    decode_function_usage,
)
from cogarch.saving.snapshot import Snapshot

IDENTIFIER_TERM_TYPES = frozenset({model.Variable, Identifier})


def encode_node(node: Any, encode_file: Callable[[str], str] = str) -> Any:
    """Return a JSON-serializable list for `node`, a rule model node or an Identifier.

    This is the `default` hook of `json.dumps`. Every list except a rule's starts with a type tag.
    `encode_file` converts the path of a rule's file.
    """
    match node:
        case model.Variable(name):
            return ["v", name]
        case model.Pattern(owner, attribute, value, acceptable, is_state, location):
            return ["p", owner, attribute, value, acceptable, is_state, location and location[1:]]
        case model.MakeAction(owner, attribute, value, sign, referent, location):
            return ["m", owner, attribute, value, sign, referent, location and location[1:]]
        case model.Call(function, arguments, location):
            return ["c", function, arguments, location and location[1:]]
        case model.Negation(conditions):
            return ["n", conditions]
        case model.Comparison(relation, term):
            return ["r", relation, term]
        case model.Disjunction(choices):
            return ["d", choices]
        case model.UnaryTest(sign):
            return ["k", sign]
        case model.Rule(name, conditions, actions, documentation, flags, location):
            location = location and location._replace(file=encode_file(location.file))
            return [name, conditions, actions, documentation, sorted(flags), location]
        case Identifier(letter, number):
            return ["i", letter, number]
    raise TypeError(f"{node!r} cannot be saved")


def require_type[T](expected_type: type[T], value: Any) -> T:
    """Return `value`. Raise ValueError unless its type is exactly `expected_type`."""
    if type(value) is not expected_type:
        raise ValueError(f"expected {expected_type.__name__}, got {value!r:.40}")
    return value


def decode_constant(data: Any) -> Any:
    """Return `data`. Raise ValueError unless it is a str, an int or a float."""
    return data if type(data) in (str, int) else require_type(float, data)


def decode_tuple(data: Any, *field_types: type) -> Any:
    """Return `data` as a tuple. Raise ValueError unless its items have exactly `field_types`."""
    return tuple(
        [
            require_type(field_type, field_value)
            for field_type, field_value in zip(field_types, data, strict=True)
        ]
    )


def decode_value(data: Any) -> Any:
    """Decode `data` as an Identifier if it is a list, otherwise as a constant."""
    if type(data) is list:
        _, letter, number = data
        return Identifier(require_type(str, letter), require_type(int, number))
    return decode_constant(data)


class RuleDecoder:
    """Decodes and validates rules. Equal variables and single-term tests share one instance."""

    def __init__(
        self, decode_file: Callable[[str], str] = str, allows_identifiers: bool = False
    ) -> None:
        self.decode_file = decode_file
        # Only the negated conditions of a justification may contain identifiers.
        self.allows_identifiers = allows_identifiers
        self.file = ""
        self.variable_cache: dict[str, model.Variable] = {}
        self.test_cache: dict[object, model.Test] = {}

    def decode_rule(self, data: Any) -> model.Rule:
        """Decode `data` as a rule, and set `file` for the source locations within it."""
        name, conditions, actions, documentation, flags, location = data
        self.file = self.decode_file(require_type(str, location[0])) if location else ""
        return model.Rule(
            require_type(str, name),
            self.decode_conditions(conditions, 0),
            tuple([self.decode_action(action) for action in actions]),
            require_type(str, documentation),
            frozenset([require_type(str, flag) for flag in flags]),
            self.decode_location(location and location[1:]),
        )

    def decode_location(self, data: Any) -> SourceLocation | None:
        """Decode `data`, a (line, column) pair or None, as a location in `self.file`."""
        if not data:
            return None
        line, column = data
        return tuple.__new__(SourceLocation, (self.file, index(line), index(column)))

    def decode_term(self, data: Any) -> Any:
        """Decode `data` as a constant, a variable or, if `allows_identifiers`, an identifier."""
        if type(data) is not list:
            return decode_constant(data)
        if data[0] == "i" and self.allows_identifiers:
            return decode_value(data)
        _, name = data
        if name not in self.variable_cache:
            self.variable_cache[name] = model.Variable(require_type(str, name))
        return self.variable_cache[name]

    def decode_test(self, data: Any) -> model.Test:
        """Decode `data` as a conjunction of simple tests."""
        if len(data) != 1:
            return tuple([self.decode_conjunct(conjunct) for conjunct in data])
        # Most tests are a single term and recur often, so they are cached.
        conjunct = data[0]
        cache_key: object
        if type(conjunct) is list:
            cache_key = conjunct[1] if conjunct[0] == "v" else None
        else:
            cache_key = type(conjunct), conjunct
        if cache_key is None or cache_key not in self.test_cache:
            self.test_cache[cache_key] = (self.decode_conjunct(conjunct),)
        return self.test_cache[cache_key]

    def decode_conjunct(self, data: Any) -> Any:
        """Decode `data` as a term, a comparison, a unary test or a disjunction."""
        if type(data) is not list or data[0] in ("v", "i"):
            return self.decode_term(data)
        if data[0] == "r" and data[1] in ("<>", "<", ">", "<=", ">=", "<=>", "@", "!@"):
            return model.Comparison(data[1], self.decode_term(data[2]))
        if data[0] == "k" and data[1] in ("$", "@+", "@-"):
            return model.UnaryTest(data[1])
        if data[0] == "d":
            return model.Disjunction(tuple(map(decode_constant, data[1])))
        raise ValueError(f"unknown test type {data!r:.40}")

    def decode_conditions(self, data: Any, depth: int) -> tuple[model.Condition, ...]:
        """Decode `data` as a non-empty list of conditions at negation nesting level `depth`."""
        if not data or depth > 2 * MAX_NESTING:
            raise ValueError("a condition list is empty or nested too deeply")
        conditions: list[model.Condition] = []
        for encoded_condition in data:
            if encoded_condition[0] == "n":
                conditions.append(
                    model.Negation(self.decode_conditions(encoded_condition[1], depth + 1))
                )
                continue
            _, owner, attribute, value, acceptable, is_state, location = encoded_condition
            tests = self.decode_test(owner), self.decode_test(attribute), self.decode_test(value)
            if IDENTIFIER_TERM_TYPES.isdisjoint(map(type, tests[0])):
                raise ValueError("a condition has no variable or identifier as its subject")
            conditions.append(
                model.Pattern(
                    *tests, bool(acceptable), bool(is_state), self.decode_location(location)
                )
            )
        return tuple(conditions)

    def decode_action(self, data: Any) -> model.Action:
        """Decode `data` as a function call or an action that creates a preference."""
        if data[0] == "c":
            return require_type(model.Call, self.decode_expression(data, 0))
        _, owner, attribute, value, sign, referent, location = data
        if sign not in (tuple("+-!~<>=") if referent is None else tuple("<>=")):
            raise ValueError(f"unknown preference type {sign!r:.40}")
        return model.MakeAction(
            require_type(model.Variable, self.decode_term(owner)),
            self.decode_expression(attribute, 0),
            self.decode_expression(value, 0),
            sign,
            None if referent is None else self.decode_expression(referent, 0),
            self.decode_location(location),
        )

    def decode_expression(self, data: Any, depth: int) -> Any:
        """Decode `data` as a term or a function call at call nesting level `depth`."""
        if type(data) is not list or data[0] != "c":
            return self.decode_term(data)
        if depth > MAX_NESTING:
            raise ValueError(f"function calls are nested more than {MAX_NESTING} deep")
        arguments = tuple([self.decode_expression(argument, depth + 1) for argument in data[2]])
        return model.Call(require_type(str, data[1]), arguments, self.decode_location(data[3]))


def decode_origin(data: Any) -> Origin:
    """Decode `data` as a chunk's origin."""
    firings, constants = data[:2]
    functions = data[2] if len(data) > 2 else None  # Formats 1 and 2 store no functions.
    return Origin(
        tuple([SourceFiring(*firing) for firing in firings]),
        tuple([LiteralizedConstant(*encoded_constant) for encoded_constant in constants]),
        functions and decode_function_usage(functions),
    )


def decode_rule_rows(data: Any, decode_file: Callable[[str], str]) -> list[RuleRow]:
    """Decode `data` as the rule table of a kernel snapshot."""
    decoder, negation_decoder = RuleDecoder(decode_file), RuleDecoder(allows_identifiers=True)
    rows = []
    for number, kind, source, *fields in data:
        if source is not None:
            source = (decoder if kind else negation_decoder).decode_rule(source)
        rows.append(RuleRow(number, kind, source, *fields))
    return rows


def decode_kernel_snapshot(
    data: dict[str, Any], decode_file: Callable[[str], str]
) -> KernelSnapshot:
    """Decode `data` as a kernel snapshot with epoch 0. The kernel validates the numbers in it."""
    snapshot = KernelSnapshot(**data)
    attributes, last_command_timetag, reward_number = snapshot.io_links
    forced_operator = snapshot.forced_operator
    return snapshot._replace(
        epoch=0,
        symbols=[decode_value(symbol) for symbol in snapshot.symbols],
        rule_names=[require_type(str, name) for name in snapshot.rule_names],
        function_names=[require_type(str, name) for name in snapshot.function_names],
        rules=decode_rule_rows(snapshot.rules, decode_file),
        goals=[GoalRow(*row) for row in snapshot.goals],
        instantiations=[InstantiationRow(*row) for row in snapshot.instantiations],
        forced_operator=None if forced_operator is None else decode_value(forced_operator),
        io_links=(list(map(decode_constant, attributes)), last_command_timetag, reward_number),
    )


def encode_snapshot(snapshot: Snapshot) -> dict[str, Any]:
    """Return the fields of `snapshot` by their keys in a saved file. See `decode_snapshot`."""
    # Zero the epoch (the reset count), so that equal agents produce identical files.
    return snapshot._asdict() | {"kernel": snapshot.kernel._replace(epoch=0)._asdict()}


def decode_snapshot(data: dict[str, Any], decode_file: Callable[[str], str] = str) -> Snapshot:
    """Decode `data`, the JSON object of a saved agent in the current format.

    `decode_file` converts the stored name of a rule's file to a path.
    """
    version, state, next_gaussian = data["generator"]
    return Snapshot(
        decode_kernel_snapshot(data["kernel"], decode_file),
        [(require_type(int, number), decode_origin(origin)) for number, origin in data["origins"]],
        data.get("function_usage", ([], [])),  # Absent from formats 1 and 2.
        data["settings"],
        {
            name: decode_tuple(type_names, str, str)
            for name, type_names in data["singletons"].items()
        },
        data["closed_channels"],
        data["tallies"],
        (version, tuple(state), next_gaussian),
        require_type(dict, data["memories"]),
    )
