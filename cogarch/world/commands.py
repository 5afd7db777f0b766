"""Maps output-link commands to a world's methods, and converts their arguments."""

import inspect
import reprlib
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from cogarch.common.suggestions import format_suggestion
from cogarch.world.base import World, WorldError
from cogarch.world.pending_commands import CommandFuture, is_awaitable_result

BOOLEAN_CONSTANTS = frozendict(true=True, false=False, yes=True, no=False)
TYPE_DESCRIPTIONS = frozendict(
    {int: "an integer", float: "a number", str: "a string", bool: "true or false"}
)


def to_rule_name(python_name: str) -> str:
    """Return `python_name` without outer underscores, and with `-` for each inner one."""
    return python_name.strip("_").replace("_", "-")


class WorldCommand:
    """A `@command` method and its signature.

    `required` and `optional` list attribute names, and `parameter_names` maps each to its Python
    parameter. `accepts_any_attribute` is True if the method has `**kwargs`.
    """

    def __init__(self, name: str, method: Callable[..., Any], timeout: float | None) -> None:
        self.name = name
        self.timeout = timeout
        self.method = method
        parameters = inspect.signature(method).parameters.values()
        named_parameters = [
            parameter
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        self.parameter_names = {
            to_rule_name(parameter.name): parameter.name for parameter in named_parameters
        }
        self.required = tuple(
            to_rule_name(parameter.name)
            for parameter in named_parameters
            if parameter.default is parameter.empty
        )
        self.optional = tuple(name for name in self.parameter_names if name not in self.required)
        self.accepts_any_attribute = any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in parameters
        )
        try:
            self.annotations = get_type_hints(method)
        except NameError:  # An annotation uses a name that is imported only under TYPE_CHECKING.
            self.annotations = {}

    def call_method(self, arguments: Any) -> Any:
        """Validate `arguments`, call the method with them, and return its result.

        `arguments` is a dict for `^move.direction north`. For the short form `^move north`, it is a
        constant, which is bound to the first parameter. A coroutine or future is returned as a
        CommandFuture.
        """
        if type(arguments) is not dict:
            arguments = dict(zip(self.parameter_names, [arguments], strict=False))
        keyword_arguments = {}
        for attribute, value in arguments.items():
            keyword = self.parameter_names.get(attribute) or self.resolve_keyword(str(attribute))
            annotation = self.annotations.get(keyword)
            if annotation is not None and annotation is not type(value):
                value = self.validate_argument(attribute, value, annotation)
            keyword_arguments[keyword] = value
        if len(keyword_arguments) < len(self.parameter_names) or self.accepts_any_attribute:
            for attribute in self.required:
                if self.parameter_names[attribute] not in keyword_arguments:
                    raise WorldError(f"The command ^{self.name} requires ^{attribute}.")
        result = self.method(**keyword_arguments)
        if result is not None and is_awaitable_result(result):
            return CommandFuture(result, self.timeout)
        return result

    def resolve_keyword(self, attribute: str) -> str:
        """Return the Python keyword for `attribute`. Raise WorldError if the method has none."""
        if to_rule_name(attribute) in self.parameter_names:
            return self.parameter_names[to_rule_name(attribute)]
        if self.accepts_any_attribute:
            return attribute
        accepted_attributes = ", ".join(f"^{name}" for name in self.parameter_names) or "nothing"
        raise WorldError(
            f"The command ^{self.name} has no ^{attribute}. It accepts {accepted_attributes}."
            + format_suggestion(attribute, self.parameter_names)
        )

    def validate_argument(self, attribute: object, value: Any, annotation: Any) -> Any:
        """Return `value` converted to `annotation`, or raise a WorldError naming `attribute`."""
        try:
            return convert_argument(value, annotation)
        except ValueError as expected:
            received = "several values: " * (type(value) is list) + reprlib.repr(value)
            raise WorldError(
                f"^{self.name}.{attribute} must be {expected}, but got {received}."
            ) from None


def convert_argument(value: Any, annotation: Any) -> Any:
    """Convert `value` to the type `annotation`, or raise ValueError with the expected values."""
    origin, type_arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        if type(value) in type_arguments:
            return value
        expected_descriptions = []
        for member_type in type_arguments:
            try:
                if member_type is not NoneType:
                    return convert_argument(value, member_type)
            except ValueError as error:
                expected_descriptions.append(str(error))
        raise ValueError(" or ".join(expected_descriptions))
    if origin is list:
        items = value if type(value) is list else [value]
        if not type_arguments:
            return items
        return [convert_argument(item, type_arguments[0]) for item in items]
    if origin is Literal and value not in type_arguments:
        raise ValueError("one of " + ", ".join(map(str, type_arguments)))
    if annotation is bool and type(value) is str and value in BOOLEAN_CONSTANTS:
        return BOOLEAN_CONSTANTS[value]
    if annotation is float and type(value) is int:
        return float(value)
    if (
        isinstance(annotation, type)
        and annotation in TYPE_DESCRIPTIONS
        and type(value) is not annotation
    ):
        raise ValueError(TYPE_DESCRIPTIONS[annotation])
    return value


class CommandTable(dict[str, WorldCommand]):
    """The commands of a world, by their names in rules. An unknown name raises WorldError."""

    def __init__(self, world: World) -> None:
        self.world_name = type(world).__name__
        self.method_names = {
            to_rule_name(name) for name in dir(type(world)) if not hasattr(World, name)
        }
        # Search the base classes too, so that an override need not repeat @command.
        for world_class in type(world).__mro__:
            for name, member in vars(world_class).items():
                if getattr(member, "is_command", False):
                    if hasattr(World, name):
                        raise WorldError(
                            f"{self.world_name}.{name} overrides an attribute of World. Name the"
                            f" command {name}_, which rules can still use as ^{name}."
                        )
                    command_name = to_rule_name(name)
                    if command_name not in self:
                        timeout = getattr(member, "command_timeout", None)
                        self[command_name] = WorldCommand(
                            command_name, getattr(world, name), timeout
                        )

    def __missing__(self, name: object) -> WorldCommand:
        """Retry `name` in rule syntax, or raise a WorldError that lists the available commands."""
        if to_rule_name(str(name)) in self:
            return self[to_rule_name(str(name))]
        available_commands = ", ".join(f"^{command}" for command in sorted(self)) or "none"
        suggestion = format_suggestion(str(name), self)
        if to_rule_name(str(name)) in self.method_names:
            suggestion = " Mark the method of that name with @command."
        raise WorldError(
            f"{self.world_name} has no command ^{name}. It has {available_commands}.{suggestion}"
        )
