"""Handlers of the `smem` and `print` options that read or modify concepts.

It registers no command: smem.py and print.py import it lazily, to defer importing the store.
"""

import math
from contextlib import nullcontext

from cogarch.commands.context import CommandSteps, Context, Handler
from cogarch.commands.memory_storage import (
    TRUSTED_COMMAND_HINT,
    register_rollback,
    replace_store,
)
from cogarch.commands.paths import require_writable_path, resolve_output_path, write_text
from cogarch.commands.syntax import parse_count, parse_options, require_argument_count
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.interrupts import defer_interrupts
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError
from cogarch.explain.notation import format_count
from cogarch.memories.semantic.clauses import ConceptReference, add_clauses
from cogarch.memories.semantic.parser import Pattern, parse_additions, parse_cue, parse_removals
from cogarch.memories.semantic.printing import (
    format_concept,
    format_export,
    format_history,
    format_key,
    iter_reachable_concepts,
)
from cogarch.memories.semantic.search import SemanticCue
from cogarch.memories.semantic.store import Concept, ConceptStore, Feature
from cogarch.memories.semantic.undo_log import prepare_addition_undo, prepare_removal_undo

MIN_LENGTH_FOR_GC_PAUSE = 2_000  # For shorter text, pausing the GC costs more than it saves.


def require_trusted_source(context: Context, is_trusted: bool, option: str) -> None:
    """Raise CommandError if `option` could delete from a database file and not `is_trusted`."""
    persistent_store = context.runtime.memories.semantic.persistent_store
    if (
        persistent_store.path
        and not is_trusted
        and (persistent_store.current_store.concepts or not persistent_store.is_ready)
    ):
        raise CommandError(
            f"A rule file or a rule cannot use {option} on {persistent_store.path}."
            f" {TRUSTED_COMMAND_HINT}"
        )


def handle_smem_add(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --add {CLAUSES}`."""
    (text,) = require_argument_count(words, 1, 1, "smem --add {(<x> ^NAME VALUE)...}")
    pause_gc = pause_garbage_collection if len(text) > MIN_LENGTH_FOR_GC_PAUSE else nullcontext
    with pause_gc():
        clauses = parse_additions(text)
    yield
    memory = context.runtime.memories.semantic
    store = memory.prepare_ranked_store().store
    if context.undo_log is not None:
        register_rollback(context, memory.persistent_store, prepare_addition_undo(store, clauses))
    # Ctrl-C must not leave a partially updated index.
    with context.runtime.interrupt_guard, pause_gc():
        add_clauses(store, clauses)
    memory.persistent_store.commit_changes()
    if not context.runtime.is_running:
        context.runtime.raise_pending_exception()


def handle_smem_remove(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --remove {CLAUSES} [force]`. Without `force`, every fact must exist."""
    usage = "smem --remove {(@1 ^NAME VALUE)...} [force]"
    text, *force = require_argument_count(
        words, 1, 2 if words[1:] in (["force"], ["f"]) else 1, usage
    )
    removals, is_trusted = parse_removals(text), context.is_trusted
    yield
    require_trusted_source(context, is_trusted, "--remove")
    memory = context.runtime.memories.semantic
    store = memory.prepare_ranked_store().store
    resolved_removals = []
    for reference, patterns in removals:
        concept = find_concept(store, reference.label)
        resolved_removals.append((concept, resolve_features(store, patterns)))
        for attribute, value in resolved_removals[-1][1]:
            if not force and concept.number not in store.feature_index.get((attribute, value), ()):
                fact = format_key(attribute) + ("" if value is None else f" {format_key(value)}")
                raise CommandError(
                    f"{concept} has no ^{fact}, so nothing was removed. Add `force` to skip it."
                )
    if context.undo_log is not None:
        register_rollback(
            context,
            memory.persistent_store,
            prepare_removal_undo(store, [target for target, _ in resolved_removals]),
        )
    with defer_interrupts():
        for concept, removed_features in resolved_removals:
            store.remove_facts(
                concept,
                concept.find_facts(removed_features) if removed_features else list(concept.facts),
            )
    memory.persistent_store.commit_changes()


def handle_smem_query(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --query {CUE} [COUNT]`: print the best COUNT matches, by default 1."""
    text, *count_arguments = require_argument_count(
        words, 1, 2, "smem --query {(<cue> ^NAME VALUE)} [COUNT]"
    )
    positive_patterns, negative_patterns = parse_cue(text)
    limit = parse_count(count_arguments[0]) if count_arguments else 1
    yield
    memory = context.runtime.memories.semantic
    ranked_store = memory.prepare_ranked_store()
    cue = SemanticCue(
        resolve_features(ranked_store.store, positive_patterns),
        resolve_features(ranked_store.store, negative_patterns),
    )
    concepts = ranked_store.find_concepts(cue, limit)[:limit]
    memory.persistent_store.commit_changes()
    print_concept_lines(context, [(0, concept) for concept in concepts])
    if not concepts:
        context.print_line("No concept matches the cue.")


def resolve_features(store: ConceptStore, patterns: list[Pattern]) -> list[Feature]:
    """Resolve `patterns` to features of `store`. A variable becomes the wildcard None."""
    features: list[Feature] = []
    for attribute, value in patterns:
        if isinstance(value, ConceptReference):
            features.append(
                (attribute, None if value.label is None else find_concept(store, value.label))
            )
        else:
            features.append((attribute, value))
    return features


def find_concept(store: ConceptStore, label: int | str | None) -> Concept:
    """Return the concept in `store` whose number or alias is `label`, or raise CommandError."""
    concept = None if label is None else store.find_concept(label)
    if concept is None:
        suggestion = format_suggestion(label, store.aliases) if isinstance(label, str) else ""
        raise CommandError(f"Semantic memory has no @{label}.{suggestion}")
    return concept


def resolve_concept(context: Context, word: str) -> Concept:
    """Return the concept that `word` denotes, as @1 or @alias."""
    if not word.startswith("@") or word == "@":
        raise CommandError(f"Expected a concept such as @1, not {word}.")
    label = context.resolve_constant(word[1:])
    store = context.runtime.memories.semantic.prepare_ranked_store().store
    return find_concept(store, label if isinstance(label, int) else str(label))


def print_concept_lines(context: Context, concepts: list[tuple[int, Concept]]) -> None:
    """Print each (indent level, concept) pair of `concepts` with its activation."""
    get_activation = (
        context.runtime.memories.semantic.prepare_ranked_store().make_activation_function()
    )
    for indent, concept in concepts:
        context.print_line("  " * indent + format_concept(concept, get_activation(concept)))


def print_concepts(context: Context, target: str, depth: int) -> None:
    """Print all concepts if `target` is "@", and otherwise that concept to `depth` levels."""
    if target == "@":
        concepts = context.runtime.memories.semantic.prepare_ranked_store().store.concepts
        print_concept_lines(context, [(0, concepts[number]) for number in sorted(concepts)])
    else:
        print_concept_lines(
            context, list(iter_reachable_concepts(resolve_concept(context, target), max(depth, 1)))
        )


def handle_smem_history(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --history @CONCEPT`: print the concept and its access history."""
    require_argument_count(words, 1, 1, "smem --history @1")
    yield
    concept = resolve_concept(context, words[0])
    print_concept_lines(context, [(0, concept)])
    context.print_line(format_history(concept))


def handle_smem_export(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --export FILE [@CONCEPT]`: write all concepts, or those reachable from one."""
    options, operands = parse_options(words, {"force": "f"})
    file_name, *root_arguments = require_argument_count(
        operands, 1, 2, "smem --export [--force] FILE [@1]"
    )
    path = resolve_output_path(context, file_name, options)
    yield
    require_writable_path(path, options)
    store = context.runtime.memories.semantic.prepare_ranked_store().store
    if root_arguments:
        root = resolve_concept(context, root_arguments[0])
        concepts = [concept for _, concept in iter_reachable_concepts(root, math.inf)]
    else:
        concepts = list(store.concepts.values())
    write_text(path, format_export(store, concepts), options)
    context.print_line(f"Exported {format_count(len(concepts), 'concept')} to {path}.")


def handle_smem_clear(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --clear`: delete all concepts."""
    require_argument_count(words, 0, 0, "smem --clear")
    is_trusted = context.is_trusted
    yield
    require_trusted_source(context, is_trusted, "--clear")
    replace_store(context, "smem", context.runtime.memories.semantic.persistent_store.clear_store)


CONCEPT_OPTION_HANDLERS: frozendict[str, Handler] = frozendict(
    {
        "add": handle_smem_add,
        "remove": handle_smem_remove,
        "query": handle_smem_query,
        "history": handle_smem_history,
        "export": handle_smem_export,
        "clear": handle_smem_clear,
    }
)
