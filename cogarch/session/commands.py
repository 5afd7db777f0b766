"""Commands that require a session, and are therefore unavailable in rule files.

A handler's docstring is the command's help text.
"""

import inspect
from collections.abc import Callable

from cogarch.agent.objects import Object
from cogarch.commands.context import INTERACTIVE_SOURCE
from cogarch.commands.paths import require_writable_path, resolve_agent_path, resolve_output_path
from cogarch.commands.resolution import resolve_command
from cogarch.commands.syntax import parse_count, parse_options, require_argument_count
from cogarch.errors import CommandError, LoadError
from cogarch.explain.notation import format_count, format_decision, format_element
from cogarch.kernel.base.constants import PHASES
from cogarch.language.script import Command, read_script
from cogarch.runtime.runtime import Stop
from cogarch.saving.file_format import is_saved_agent
from cogarch.session.breakpoints import parse_breakpoint
from cogarch.session.history import RunPosition
from cogarch.session.reloading import get_source_paths, reload_sources
from cogarch.session.session import Session
lazy from cogarch.check import check
lazy from cogarch.display import draw_goal_stack, draw_memory
lazy from cogarch.world import load_world

MAX_PRINTED_CHANGES = 100
MAX_PRINTED_FINDINGS = 50
MAX_PRINTED_STACK_ENTRIES = 12
Handler = Callable[[Session, list[str]], None]
PROMPT_COMMANDS: dict[str, Handler] = {}


def register_prompt_command(name: str) -> Callable[[Handler], Handler]:
    """Return a decorator that registers a handler in `PROMPT_COMMANDS` under `name`."""

    def register_handler(handler: Handler) -> Handler:
        PROMPT_COMMANDS[name] = handler
        return handler

    return register_handler


def install_prompt_commands(session: Session) -> None:
    """Make the prompt commands and their help texts known to the interpreter of `session`."""
    help_texts = {name: inspect.getdoc(handler) or "" for name, handler in PROMPT_COMMANDS.items()}
    session.target.context.prompt_commands = help_texts


def execute_text(session: Session, text: str) -> None:
    """Execute the commands and rules in `text` in order. Stop at an error, `quit` or Ctrl-C."""
    script = read_script(text, INTERACTIVE_SOURCE, max_gp=session.target.runtime.max_gp)
    if script.problems:
        raise LoadError(script.problems)
    for warning in script.warnings:
        session.target.runtime.printer.write_warning(str(warning))
    for statement in script.statements:
        if session.has_quit or session.is_cancelled:
            return
        if isinstance(statement, Command):
            context = session.target.context
            name, arguments = resolve_command(context, statement.words, at_prompt=True)
            if name in PROMPT_COMMANDS:
                context.is_trusted = context.is_trusted_command(statement)
                PROMPT_COMMANDS[name](session, arguments)
                continue
            # `help` needs no planning, and its argument must not be resolved again.
            if name == "help":
                statement = statement._replace(words=("help", *arguments))
        session.load_sources((), script.copy_with_statement(statement))


@register_prompt_command("exit")
@register_prompt_command("quit")
def handle_quit(session: Session, arguments: list[str]) -> None:
    """quit

    Exits the REPL, as Ctrl-D does.
    """
    session.has_quit = True


@register_prompt_command("break")
def handle_break(session: Session, arguments: list[str]) -> None:
    """break [RULE | operator [NAME] | impasse [KIND] | chunk | CONDITION...]

    Stops runs after the phase in which RULE fires, an operator is selected, an impasse arises,
    a chunk is learned, or CONDITIONs gain a match. Without arguments, lists the breakpoints.
    Examples: break apply*move, break operator pour, break impasse tie, break (<j> ^contents 1)
    """
    breakpoints = session.breakpoints
    numbers = list(breakpoints.by_number)
    if arguments:
        numbers = [breakpoints.add_breakpoint(parse_breakpoint(session.target.context, arguments))]
    lines = [f"Breakpoint {number}: {breakpoints.by_number[number]}" for number in numbers]
    session.print_message("\n".join(lines) or "There are no breakpoints.")


@register_prompt_command("unbreak")
def handle_unbreak(session: Session, arguments: list[str]) -> None:
    """unbreak [NUMBER...]

    Removes each breakpoint NUMBER, or all breakpoints by default. Example: unbreak 2
    """
    specified_numbers = dict.fromkeys(parse_count(word, "NUMBER") for word in arguments)
    numbers = list(specified_numbers or session.breakpoints.by_number)
    session.breakpoints.remove_breakpoints(numbers)
    session.print_message(f"{format_count(len(numbers), 'breakpoint')} removed.")


@register_prompt_command("back")
def handle_back(session: Session, arguments: list[str]) -> None:
    """back [COUNT]

    Rewinds COUNT decisions (default 1). Restores working memory and learned knowledge; keeps the
    rules and settings entered since then. The world and functions are not called again: `run` uses
    their kept results. Example: back 3
    """
    require_argument_count(arguments, 0, 1, "back [COUNT]")
    step_count = parse_count(arguments[0], "COUNT") if arguments else 1
    decision_count = session.target.get_position().decisions
    if step_count > decision_count:
        raise CommandError(
            f"COUNT must be at most {decision_count}, not {step_count}: the agent has made"
            f" {format_count(decision_count, 'decision')} since it was initialized."
        )
    handle_goto(session, [str(decision_count - step_count)])


@register_prompt_command("goto")
def handle_goto(session: Session, arguments: list[str]) -> None:
    """goto DECISION

    Rewinds to just after DECISION of this episode, as `back` does, or runs forward to it.
    Example: goto 12
    """
    decision = parse_count(require_argument_count(arguments, 1, 1, "goto DECISION")[0], "DECISION")
    position = session.target.get_position()
    if decision > position.decisions:
        execute_text(session, f"run {decision - position.decisions}")
        return
    if any(
        isinstance(entry, RunPosition) and entry.episode == position.episode
        for entry in session.history.entries
    ):
        session.rewind_to_decision(decision)
    kernel = session.target.kernel
    decision = kernel.get_decision_count()
    session.print_message(f"At decision {decision}, before the {PHASES[kernel.get_phase()]} phase.")
    for stack_entry in kernel.get_goal_stack()[:MAX_PRINTED_STACK_ENTRIES]:
        session.print_message(format_decision(stack_entry))
    if len(kernel.get_goal_stack()) > MAX_PRINTED_STACK_ENTRIES:
        session.print_message("`print --stack` shows the full stack.")
    if session.target.call_log.find_pending_call():
        session.print_message("`run` now uses the kept results of the world and the functions.")


@register_prompt_command("branch")
def handle_branch(session: Session, arguments: list[str]) -> None:
    """branch

    After `back`, discards the kept results, so that the agent can act differently. A world cannot
    be rewound, so this creates a new one and executes the session's earlier commands in it again,
    with any side effects that they have.
    """
    require_argument_count(arguments, 0, 0, "branch")
    session.print_message(session.discard_kept_results())


@register_prompt_command("changes")
def handle_changes(session: Session, arguments: list[str]) -> None:
    """changes [--all]

    Prints the elements removed (-) and added (+) since the last run began.
    """
    flags, operands = parse_options(arguments, {"all": "a"})
    require_argument_count(operands, 0, 0, "changes [--all]")
    if session.change_tracker is None:
        raise CommandError("There is no run to compare with. Run a step first.")
    removed = session.change_tracker.list_removed_elements()
    added = session.change_tracker.list_added_elements()
    limit = None if flags else MAX_PRINTED_CHANGES
    for sign, elements in ("-", removed), ("+", added):
        for element in elements[:limit]:
            session.print_message(f"{sign} {format_element(element, False)}")
        if limit and len(elements) > limit:
            session.print_message(
                f"{sign} {len(elements) - limit:,} more. `changes --all` shows them."
            )
    if not removed and not added:
        session.print_message("Nothing changed.")


@register_prompt_command("episode")
def handle_episode(session: Session, arguments: list[str]) -> None:
    """episode [COUNT] [--keep-memory] [--start]

    Runs to the end of COUNT episodes (default 1), starting a new episode when one has ended.
    --start only starts the next episode. --keep-memory keeps working memory between episodes.
    Example: trace 0; episode 50
    """
    flags, operands = parse_options(arguments, {"keep-memory": "k", "start": "s"})
    require_argument_count(operands, 0, 1, "episode [COUNT]")
    episode_count = parse_count(operands[0], "COUNT") if operands else 1
    session.describe_episode()  # Raises CommandError if there is no world.
    for _ in range(1 if "start" in flags else episode_count):
        if "start" in flags or session.has_episode_ended():
            session.start_episode(keep_memory="keep-memory" in flags)
        if "start" in flags:
            session.print_message(session.describe_episode())
            return
        execute_text(session, "run")
        is_stuck = session.target.runtime.get_stop_reason() is Stop.STUCK
        if is_stuck or session.is_cancelled or session.breakpoints.hit_messages:
            return
        if not session.has_episode_ended():
            return


@register_prompt_command("world")
def handle_world(session: Session, arguments: list[str]) -> None:
    """world

    Prints the status of the current episode. `tree s1.io` shows the agent's input and output.
    """
    session.print_message(session.describe_episode())


@register_prompt_command("reload")
def handle_reload(session: Session, arguments: list[str]) -> None:
    """reload

    Reads the loaded files again, and applies the edited rules and settings. Keeps working memory,
    chunks and learned values, except a value that was itself edited.
    """
    require_argument_count(arguments, 0, 0, "reload")
    reload_sources(session)


@register_prompt_command("load agent")
def handle_load_agent(session: Session, arguments: list[str]) -> None:
    """load agent FILE

    Replaces the agent with one that `save agent` wrote. Example: load agent trained.agent
    """
    [file_name] = require_argument_count(arguments, 1, 1, "load agent FILE")
    path = resolve_agent_path(session.target.context, file_name)
    if path.suffix.lower() == ".soar" and not is_saved_agent(path):
        raise CommandError(f"{path} is a rule file. Load it with `source`.")
    session.load_saved_agent(path)
    statistics = session.target.agent.statistics
    session.print_message(
        f"Loaded {format_count(statistics.rules, 'rule')}, at decision {statistics.decisions}."
    )


@register_prompt_command("visualize")
@register_prompt_command("draw")
def handle_draw(session: Session, arguments: list[str]) -> None:
    """draw [--depth N] [--force] [memory | stack | ID] FILE

    Draws working memory, the goal stack or the object ID. FILE must end in .png, .svg or .pdf.
    Examples: draw memory.png, draw stack goals.svg, draw --depth 2 s1.io links.png
    """
    flags, operands = parse_options(arguments, {"depth=": "d", "force": "f"})
    *subjects, file_name = require_argument_count(operands, 1, 2, "draw [memory | stack | ID] FILE")
    target, subject = session.target, subjects[0] if subjects else "memory"
    depth = parse_count(flags["depth"], "--depth") if "depth" in flags else None
    path = resolve_output_path(target.context, file_name, flags)
    require_writable_path(path, flags)
    if subject == "stack":
        draw_goal_stack(target.agent, path, overwrite="force" in flags)
    elif subject in ("memory", "wm"):
        draw_memory(target.agent, path, depth=depth, overwrite="force" in flags)
    else:
        root = Object(target.runtime, target.context.resolve_identifier(subject))
        draw_memory(root, path, depth=depth, overwrite="force" in flags)
    session.print_message(f"Drew {path}.")


@register_prompt_command("check")
def handle_check(session: Session, arguments: list[str]) -> None:
    """check

    Runs the static checker on the loaded files, as `cogarch check` does.
    """
    require_argument_count(arguments, 0, 0, "check")
    # The checker runs several episodes, so it needs a separate instance of the world.
    world = load_world(session.world, **session.world_options) if session.world else None
    try:
        findings = check(*get_source_paths(session), world=world, functions=session.functions)
    finally:
        if world:
            world.close()
    session.print_message(
        "\n".join(map(str, findings[:MAX_PRINTED_FINDINGS])) or "No mistakes were found."
    )
    if len(findings) > MAX_PRINTED_FINDINGS:
        session.print_message(
            f"{len(findings) - MAX_PRINTED_FINDINGS:,} more. `cogarch check` shows them all."
        )
