"""Exports selected knowledge from one agent and imports it into another."""

import io
import pickle
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from cogarch.common.interrupts import call_all, defer_interrupts
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError, SourceLocation
from cogarch.kernel.base.snapshot_types import (
    IS_ARCHITECTURAL,
    IS_O_SUPPORTED,
    IS_PRESENT,
    IS_PROPOSAL,
    IS_SELECTED,
    KernelSnapshot,
)
from cogarch.kernel.base.values import Identifier, Value
from cogarch.language.model import Constant
from cogarch.runtime.runtime import Runtime
from cogarch.saving.portable_paths import decode_path, encode_path
from cogarch.saving.snapshot import SavedRule, export_rule, restore_learned_state

TOP_STATE_INDEX = 0  # Index of the top state in a kernel snapshot's symbols.
TOP_STATE_LEVEL = 1
ARCHITECTURAL_ATTRIBUTES = ("type", "superstate", "io", "reward-link", "smem", "epmem", "operator")


class Knowledge(NamedTuple):
    """Rules, working memory elements and long-term memories exported from an agent. Picklable."""

    rules: list[SavedRule]
    symbols: list[Value]
    # Identifier, attribute and value, as indices into `symbols`.
    elements: list[tuple[int, int, int]]
    memories: dict[str, Any]  # Snapshots of long-term memories, by name.

    def __repr__(self) -> str:
        memories_text = "".join(f", and {name} memory" for name in self.memories)
        return (
            f"<Knowledge of {len(self.rules)} rules and {len(self.elements)}"
            f" elements{memories_text}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_knowledge, (pickle_knowledge(self),)


def pickle_knowledge(knowledge: Knowledge) -> bytes:
    """Return the pickled fields of `knowledge`, with portable paths in the source locations."""
    encode_file = cache(partial(encode_path, directory=Path()))

    class PortablePickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            return (encode_file(value.file), *value[1:]) if type(value) is SourceLocation else None

    PortablePickler(buffer := io.BytesIO()).dump(tuple(knowledge))
    return buffer.getvalue()


def unpickle_knowledge(data: bytes) -> Knowledge:
    """Invert `pickle_knowledge` for `data`."""
    decode_file = cache(partial(decode_path, directory=Path()))

    class PortableUnpickler(pickle.Unpickler):
        def persistent_load(self, fields: Any) -> SourceLocation:
            return SourceLocation(decode_file(fields[0]), *fields[1:])

    return Knowledge(*PortableUnpickler(io.BytesIO(data)).load())


def export_knowledge(
    runtime: Runtime,
    include_chunks: bool,
    include_rl_rules: bool,
    memory: Iterable[Constant],
    memory_names: list[str],
) -> Knowledge:
    """Export the selected knowledge of `runtime`.

    `memory` lists the top-state attributes whose substructure is exported. `memory_names` lists the
    long-term memories to include.
    """
    with runtime.lock:
        runtime.require_not_running("export knowledge")
        kernel = runtime.kernel
        rules = [
            export_rule(runtime, name)
            for name in kernel.list_rule_names()
            if (include_chunks and kernel.get_rule_info(name).kind == "chunk")
            or (include_rl_rules and kernel.get_rule_info(name).is_rl_rule)
        ]
        attributes: list[Constant] = [memory] if isinstance(memory, str) else list(memory)
        substructure = (
            extract_substructure(kernel.take_snapshot(), attributes) if attributes else ([], [])
        )
        snapshots = {
            name: runtime.memories.get_memory(name).take_snapshot() for name in memory_names
        }
        return Knowledge(rules, *substructure, snapshots)


def extract_substructure(
    snapshot: KernelSnapshot, attributes: list[Constant]
) -> tuple[list[Value], list[tuple[int, int, int]]]:
    """Return the symbols and persistent elements under the top-state `attributes` in `snapshot`.

    Elements with i-support are omitted, because the receiving agent's rules derive them. The
    exceptions are those on the top state and those on the only path to a persistent element.
    """
    symbols = snapshot.symbols
    top_level_identifiers = {row[0] for row in snapshot.identifiers if row[2] == TOP_STATE_LEVEL}
    # A row starts with identifier, attribute, value, timetag and flags.
    rows = [
        row
        for row in snapshot.wmes
        if row[0] in top_level_identifiers
        and row[4] & (IS_PRESENT | IS_PROPOSAL | IS_SELECTED) == IS_PRESENT
    ]
    rows.sort(key=lambda row: row[3])
    top_state_attributes = [symbols[row[1]] for row in rows if row[0] == TOP_STATE_INDEX]
    for attribute in attributes:
        if attribute in ARCHITECTURAL_ATTRIBUTES:
            raise CommandError(f"^{attribute} is architectural and cannot be exported.")
        if attribute not in top_state_attributes:
            suggestion = format_suggestion(str(attribute), map(str, top_state_attributes))
            raise CommandError(f"The top state has no ^{attribute} to export.{suggestion}")
    outgoing_rows: dict[int, list[int]] = {}
    for index, row in enumerate(rows):
        if row[0] != TOP_STATE_INDEX or symbols[row[1]] in attributes:
            outgoing_rows.setdefault(row[0], []).append(index)
    selected_rows = set(outgoing_rows[TOP_STATE_INDEX])
    # Maps each symbol to the row through which it was first reached.
    parent_rows = {TOP_STATE_INDEX: -1}
    persistent_stack = sorted(selected_rows)
    i_supported_stack: list[int] = []
    while persistent_stack or i_supported_stack:
        index = (persistent_stack or i_supported_stack).pop()
        for target in rows[index][1:3]:
            if target not in parent_rows:
                parent_rows[target] = index
                for child_row in outgoing_rows.get(target, ()):
                    is_persistent = rows[child_row][4] & (IS_ARCHITECTURAL | IS_O_SUPPORTED)
                    (persistent_stack if is_persistent else i_supported_stack).append(child_row)
        if rows[index][4] & (IS_ARCHITECTURAL | IS_O_SUPPORTED):
            while index >= 0 and index not in selected_rows:
                selected_rows.add(index)
                index = parent_rows[rows[index][0]]
    new_indices = {TOP_STATE_INDEX: 0}
    elements = []
    for index in sorted(selected_rows):
        owner, attribute_index, value = (
            new_indices.setdefault(symbol, len(new_indices)) for symbol in rows[index][:3]
        )
        elements.append((owner, attribute_index, value))
    return [strip_epoch(symbols[symbol]) for symbol in new_indices], elements


def strip_epoch(value: Value) -> Value:
    """Return `value`, with the default epoch if it is an Identifier."""
    return Identifier(value.letter, value.number) if isinstance(value, Identifier) else value


def import_knowledge(runtime: Runtime, knowledge: Knowledge) -> None:
    """Add `knowledge` to `runtime`.

    If an equivalent rule exists under any name, it receives the learned value and no rule is added.
    """
    kernel = runtime.kernel
    with runtime.lock, defer_interrupts():
        runtime.require_not_running("absorb knowledge")
        # Whatever can reject the knowledge precedes the first change.
        merge_actions = [
            runtime.memories.get_memory(name).prepare_merge(snapshot)
            for name, snapshot in knowledge.memories.items()
        ]
        for saved_rule in knowledge.rules:
            name = kernel.find_duplicate_rule(saved_rule.rule)
            if name is None:
                name = saved_rule.rule.name
                while kernel.has_rule(name):  # A different rule already has this name.
                    name += "*carried"
                runtime.library.validate_rule_calls(saved_rule.rule)
                kernel.add_rule(replace(saved_rule.rule, name=name))
            restore_learned_state(runtime, name, saved_rule)
        with runtime.guard_kernel_change():
            if knowledge.elements:
                kernel.add_persistent_wmes(knowledge.symbols, knowledge.elements)
            # A failed database commit leaves the in-memory stores complete.
            call_all([*merge_actions, kernel.commit_changes])
