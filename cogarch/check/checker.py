"""Runs all checks, and filters out the findings that are suppressed."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from os import PathLike, fspath

from cogarch.agent import Agent
from cogarch.check.constants import ConstantChecker
from cogarch.check.directives import is_suppressed
from cogarch.check.findings import CODES, Finding
from cogarch.check.inference import ShapeInference
from cogarch.check.operators import find_mixed_support, find_unapplied_operators
from cogarch.check.program import Program
from cogarch.check.variables import check_variables
from cogarch.check.world_schema import (
    create_external_shape,
    create_world_state_shape,
    find_unknown_commands,
)
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError
from cogarch.language.walk import TestedAttributes
from cogarch.world import World, infer_world_schema, load_world


@pause_garbage_collection()
def check(
    *files: str | PathLike[str],
    world: World | str | None = None,
    functions: Iterable[str] = (),
    ignore: Collection[str] = (),
) -> list[Finding]:
    """Check `files` as one agent, and return the findings sorted by source location.

    `world` defines the schema of the input and output links, `functions` names the functions that
    Python will register, and `ignore` lists warning codes to suppress. Commands in the files are
    not executed.
    """
    for code in sorted(set(ignore) - set(CODES)):
        raise CommandError(f"Unknown code {code} in ignore.{format_suggestion(code, CODES)}")
    if isinstance(world, str):
        with closing(load_world(world)) as loaded_world:
            return check(*files, world=loaded_world, functions=functions, ignore=ignore)
    agent = Agent()
    if world:
        world.register_functions(agent)
    program = Program([*functions, *agent.runtime.library.registered_functions])
    for file in files:
        program.add_file(fspath(file))
    unique_findings: dict[object, Finding] = {}
    for finding in iter_findings(program, world):
        is_error = finding.severity == "error"
        parsed_rule = program.rules.get(finding.rule or "")
        header_lines = parsed_rule.get_header_lines() if parsed_rule else []
        has_ignore_directive = is_suppressed(finding.code, [finding.source_line, *header_lines])
        if is_error or not (has_ignore_directive or finding.code in ignore):
            # Keep one finding per location. The first one has the highest confidence.
            unique_findings.setdefault((finding.place, is_error and finding.message), finding)
    return sorted(unique_findings.values(), key=lambda finding: finding.place)


def iter_findings(program: Program, world: World | None) -> Iterator[Finding]:
    """Yield the findings of every check on `program`, using the schema of `world`, if any."""
    rules = list(program.rules.values())
    yield from program.get_load_findings()
    yield from check_variables(rules)
    # Otherwise a constant that appears to be missing may be created in the unparsed text.
    if program.is_complete:
        if world:
            world.select_attributes(TestedAttributes(lambda: (parsed.rule for parsed in rules)))
        world_schema = infer_world_schema(world) if world else None
        inference = ShapeInference(
            create_world_state_shape(world_schema),
            rules,
            create_external_shape(program.external_attributes),
        )
        if world_schema:
            yield from find_unknown_commands(inference, world_schema)
        constant_findings = list(
            ConstantChecker(inference, world_schema, program.smem_constants).iter_findings()
        )
        yield from constant_findings
        yield from find_unapplied_operators(
            rules, {finding.suggestion for finding in constant_findings}
        )
    for parsed_rule in rules:
        yield from find_mixed_support(parsed_rule)
