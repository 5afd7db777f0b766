"""Explains a chunk: its origin, its firings and the chunks derived from it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cogarch.explain.explanation import Explanation
from cogarch.explain.firing_log import FiringLog, FiringRecord
from cogarch.explain.notation import format_count
from cogarch.language.printing import format_rule
from cogarch.learning.origins import Origin
from cogarch.runtime.runtime import Runtime

MAX_PRINTED_ITEMS = 12


@dataclass(frozen=True, repr=False)
class WhyChunk(Explanation):
    """The source text, origin and firing history of a chunk."""

    rule: str
    text: str
    origin: Origin | None  # None if the chunk was loaded from a rule file.
    firing_count: int  # Since the agent was last initialized.
    match_count: int
    uses: tuple[FiringRecord, ...]  # The firings in the FiringLog.
    descendants: tuple[str, ...]  # Chunks whose backtrace includes this one.

    def iter_lines(self) -> Iterator[str]:
        yield self.text
        if self.origin is None:
            yield "It was loaded from a file, so its origin is unknown."
        else:
            yield from iter_origin_lines(self.origin)
        yield (
            f"It has fired {format_count(self.firing_count, 'time')} in this episode, and matches"
            f" in {format_count(self.match_count, 'way')} now."
        )
        decision_counts = Counter((firing.episode, firing.decision) for firing in self.uses)
        if len(decision_counts) > MAX_PRINTED_ITEMS:
            yield f"  ... {len(decision_counts) - MAX_PRINTED_ITEMS} earlier uses"
        for episode, decision in list(decision_counts)[-MAX_PRINTED_ITEMS:]:
            yield f"  used in episode {episode}, after decision {decision}"
        if self.descendants:
            yield f"Chunks derived from it: {', '.join(self.descendants[:MAX_PRINTED_ITEMS])}"


def iter_origin_lines(origin: Origin) -> Iterator[str]:
    """Yield report lines for the backtraced firings and the constants of `origin`."""
    result, *supporting_firings = origin.firings
    yield f"It sums up a result that {result.rule} made after decision {result.decision}."
    if supporting_firings:
        yield "That result rested on:"
    decisions_by_rule: dict[str, list[int]] = {}
    for firing in sorted(supporting_firings, key=lambda firing: firing.decision):
        decisions_by_rule.setdefault(firing.rule, []).append(firing.decision)
    for rule, decisions in decisions_by_rule.items():
        first, last = decisions[0], decisions[-1]
        range_text = f"decision {first}" if first == last else f"decisions {first} to {last}"
        yield f"  {rule}, {format_count(len(decisions), 'firing')} after {range_text}"
    yield "These values stayed constants:" if origin.constants else "Every value became a variable."
    yield from (f"  {constant}" for constant in origin.constants)


def explain_chunk(runtime: Runtime, name: str, log: FiringLog) -> WhyChunk:
    """Explain the chunk `name`, with its recorded firings from `log`."""
    kernel = runtime.kernel
    chunk_names = [
        rule for rule in kernel.list_rule_names() if kernel.get_rule_info(rule).kind == "chunk"
    ]
    origins = {chunk_name: runtime.chunker.get_origin(chunk_name) for chunk_name in chunk_names}
    descendants = [
        chunk_name
        for chunk_name, origin in origins.items()
        if origin and any(firing.rule == name for firing in origin.firings)
    ]
    return WhyChunk(
        name,
        format_rule(kernel.get_rule(name)),
        origins[name],
        kernel.get_rule_info(name).firing_count,
        len(kernel.list_matches(name)),
        tuple(log.find_firings(name)),
        tuple(descendants),
    )
