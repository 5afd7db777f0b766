"""The shapes of a world's input and output links, and the check for unknown output commands."""

from collections.abc import Iterable, Iterator

from cogarch.check.findings import Finding
from cogarch.check.inference import ConstantUsage, ShapeInference, UsageMode
from cogarch.check.shapes import Shape, create_state_shape
from cogarch.common.suggestions import find_similar_names
from cogarch.language.lexer import classify_lexeme
from cogarch.language.model import Constant
from cogarch.language.printing import format_constant, format_expression
from cogarch.world.base import WorldError
from cogarch.world.commands import WorldCommand, to_rule_name
from cogarch.world.schema import RESPONSE_ATTRIBUTES, WorldSchema


def create_world_state_shape(schema: WorldSchema | None) -> Shape:
    """Return the state shape with the I/O links of `schema`, or with any input if it is None."""
    state = create_state_shape()
    input_link, output_link = (
        state.get_child("io").get_child(f"{direction}put-link") for direction in ("in", "out")
    )
    input_link.is_external = schema is None
    for path, observed_values in schema.perceptions.items() if schema else ():
        shape = input_link
        for attribute in path:
            # A sequence may have more indices later.
            shape.is_open |= not isinstance(attribute, str)
            shape = shape.add_attribute(format_constant(attribute))
        shape.constants.update(map(format_constant, observed_values))
        shape.computed_types |= infer_value_types(
            observed_values, bool(schema and schema.is_declared)
        )
    for name in schema.commands if schema else ():
        for attribute, responses in RESPONSE_ATTRIBUTES.items():
            response_shape = output_link.get_child(name).add_attribute(attribute, *responses)
            response_shape.is_external = not responses
    return state


def infer_value_types(observed_values: set[Constant], is_declared: bool) -> set[type]:
    """Return the types in which values other than `observed_values` may occur.

    Strings are exhaustive only if `is_declared` and there are several. An int may later be a float.
    """
    types: set[type] = {type(value) for value in observed_values}
    if is_declared and sum(isinstance(value, str) for value in observed_values) > 1:
        types.remove(str)
    if int in types or (float in types and not is_declared):
        types |= {int, float}
    return types


def create_external_shape(attributes: Iterable[str]) -> Shape:
    """Return a shape that allows each of `attributes` on any object, with any value."""
    shape = Shape(is_unknown=True)
    for attribute in attributes:
        _, constant = classify_lexeme(attribute.lstrip("^"))
        shape.add_attribute(format_expression(constant)).is_external = True
    return shape


def find_unknown_commands(inference: ShapeInference, schema: WorldSchema) -> Iterator[Finding]:
    """Yield a finding for each command or argument in `inference` that `schema` does not accept."""
    output_link = inference.state.get_child("io").get_child("output-link")
    shapes = [output_link.get_child(name) for name in schema.commands]
    if output_link.is_unknown or output_link is inference.state.find_root():
        return
    # Skip unknown shapes and those that commands share: their attributes are inconclusive.
    commands = {
        shape: command
        for shape, command in zip(shapes, schema.commands.values(), strict=True)
        if shapes.count(shape) == 1 and not (command.accepts_any_attribute or shape.is_unknown)
    }
    tested_constants = {
        (usage.shape.find_root(), usage.constant)
        for usage in inference.usages
        if usage.mode is not UsageMode.CREATED
    }
    for usage in inference.usages:
        if usage.mode is not UsageMode.CREATED:
            continue
        owner_shape = usage.owner_shape.find_root()
        has_arguments = owner_shape in commands and owner_shape is not inference.state.get_child(
            "operator"
        )
        if usage.attribute is not None:
            name = to_rule_name(usage.attribute)
            if has_arguments:
                yield from check_argument_value(usage, commands[owner_shape], name)
            elif owner_shape is output_link and (command := schema.commands.get(name)):
                # The short form, ^move north, sets the first parameter.
                first_name = next(iter(command.parameter_names), "")
                yield from check_argument_value(usage, command, first_name)
            continue
        if owner_shape is output_link:
            valid_names, message_prefix = list(schema.commands), "The world has no command"
        elif has_arguments:
            valid_names = list(commands[owner_shape].parameter_names)
            message_prefix = f"^{commands[owner_shape].name} takes no"
            if (owner_shape, usage.constant) in tested_constants:
                continue
        else:
            continue
        if to_rule_name(usage.constant.strip("|")) not in valid_names:
            suggestion = next(iter(find_similar_names(usage.constant, valid_names)), None)
            choices = ", ".join(f"^{name}" for name in valid_names) or "none"
            advice = (
                f"Did you mean ^{suggestion}?" if suggestion else f"Expected one of: {choices}."
            )
            message = f"{message_prefix} ^{usage.constant}. {advice}"
            yield usage.parsed_rule.create_finding(
                usage.find_location(), "unknown-command", message, suggestion
            )


def check_argument_value(
    usage: ConstantUsage, command: WorldCommand, name: str
) -> Iterator[Finding]:
    """Yield a finding if `command` rejects the constant of `usage` for its parameter `name`."""
    if name not in command.parameter_names:
        return
    _, value = classify_lexeme(usage.constant)
    try:
        command.validate_argument(
            name, value, command.annotations.get(command.parameter_names[name])
        )
    except WorldError as error:
        yield usage.parsed_rule.create_finding(
            usage.find_location(), "unknown-command", str(error), None
        )
