"""Formatting of concepts for `print`, `smem --history` and `smem --export`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from cogarch.language.printing import format_constant
from cogarch.memories.semantic.store import Concept, ConceptStore, Key, decode_key


def format_key(value: Key | Concept) -> str:
    """Format `value`, a constant key or a concept, in rule syntax."""
    return repr(value) if isinstance(value, (int, Concept)) else format_constant(decode_key(value))


# Few distinct attributes exist, so caching is effective.
format_attribute = lru_cache(maxsize=1024)(format_key)


def format_concept(concept: Concept, activation: float | None) -> str:
    """Format `concept` on one line, with its sorted facts and `activation`."""
    facts = [(format_attribute(attribute), format_key(value)) for attribute, value in concept.facts]
    tokens, previous_attribute = [repr(concept)], None
    for attribute, value in sorted(facts):
        tokens.append(value if attribute == previous_attribute else f"^{attribute} {value}")
        previous_attribute = attribute
    return f"({' '.join(tokens)} [{activation or 0:+.3f}])"


def iter_reachable_concepts(root: Concept, depth: float) -> Iterator[tuple[int, Concept]]:
    """Yield (distance, concept) breadth first from `root`, for distances below `depth`."""
    visited, frontier, distance = {root}, [root], 0
    while frontier and distance < depth:
        yield from ((distance, concept) for concept in frontier)
        neighbors = dict.fromkeys(
            target for concept in frontier for target in concept.get_linked_concepts()
        )
        frontier = [concept for concept in neighbors if concept not in visited]
        visited.update(frontier)
        distance += 1


def format_history(concept: Concept) -> str:
    """Format the use count, first use and recent uses of `concept`."""
    times = " ".join(map(str, concept.recent_uses))
    return f"Uses: {concept.use_count}" + (
        f", first at {concept.first_use}, last at {times}" * bool(times)
    )


def format_export(store: ConceptStore, concepts: Collection[Concept]) -> str:
    """Return an `smem --add` command that recreates `concepts` with their aliases or numbers."""
    aliases = {concept: alias for alias, concept in store.aliases.items()}

    def format_value(value: Key | Concept) -> str:
        if isinstance(value, Concept) and value in aliases:
            return f"@{format_constant(aliases[value])}"
        return format_key(value)

    link_targets = {value for concept in concepts for value in concept.get_linked_concepts()}
    # Soar rejects empty clauses, so omit them where possible. If the store has aliases they are
    # needed, to keep an alias from being assigned the concept's number.
    exported_concepts = [
        concept for concept in concepts if concept.facts or aliases or concept not in link_targets
    ]
    clauses = "".join(
        f"   ({' '.join(iter_clause_tokens(concept, format_value))})\n"
        for concept in exported_concepts
    )
    return f"smem --add {{\n{clauses}}}\n" if clauses else ""


def iter_clause_tokens(
    concept: Concept, format_value: Callable[[Key | Concept], str]
) -> Iterable[str]:
    """Yield the tokens of the clause for `concept`, formatting each term with `format_value`."""
    yield format_value(concept)
    weights = concept.weights or {}
    for attribute, facts in groupby(concept.facts, key=lambda fact: fact[0]):
        yield f"^{format_value(attribute)}"
        for _, value in facts:
            yield format_value(value)
            if isinstance(value, Concept) and value.number in weights:
                yield f"({format_constant(weights[value.number])})"
