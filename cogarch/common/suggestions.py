"""Name suggestions for error messages, and heuristics that detect typos."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
lazy from difflib import SequenceMatcher, get_close_matches

from cogarch.common.number_syntax import is_number

MAX_COMPARED_NAMES = 1000  # Above this count, `find_similar_names` preselects candidates.
MIN_SIMILARITY = 0.66  # One differing character in three.
_MAX_LENGTH = 60  # Longer strings are prose, and are not indexed by their deletions.


def find_similar_names(word: str, choices: Iterable[str]) -> list[str]:
    """Return up to three of `choices` that are similar to `word`, most similar first."""
    candidates = list(choices)
    # A single typo preserves either the prefix or the suffix of `word`.
    if len(candidates) > MAX_COMPARED_NAMES:
        reversed_names = [name[::-1] for name in candidates]
        suffix_neighbors = _find_sorted_neighbors(word[::-1], reversed_names)
        prefix_neighbors = _find_sorted_neighbors(word, candidates)
        candidates = sorted({*prefix_neighbors, *(name[::-1] for name in suffix_neighbors)})
    return get_close_matches(word, candidates, n=3, cutoff=0.7)


def _find_sorted_neighbors(word: str, words: list[str]) -> list[str]:
    """Return the items of `words` that are nearest to `word` in lexicographic order."""
    sorted_words = sorted(words)
    index, radius = bisect(sorted_words, word), MAX_COMPARED_NAMES // 4
    return sorted_words[max(index - radius, 0) : index + radius]


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the `choices` similar to `word`, or "" if there are none."""
    similar_names = find_similar_names(word, choices)
    return f" Did you mean {' or '.join(similar_names)}?" if similar_names else ""


@lru_cache(maxsize=65_536, typed=True)
def compute_similarity(expected: object, actual: object) -> tuple[str, float] | None:
    """Return how `expected` and `actual` differ and a score up to 1, or None if not confusable.

    The kind of difference is "type", "case" or "spelling". Equal values or identifiers give None.
    """
    if not isinstance(expected, str | int | float) or not isinstance(actual, str | int | float):
        return None
    if type(expected) is not type(actual):
        numbers = [_convert_to_number(expected), _convert_to_number(actual)]
        return ("type", 1.0) if numbers[0] is not None and numbers[0] == numbers[1] else None
    if not isinstance(expected, str) or not isinstance(actual, str) or expected == actual:
        return None
    if abs(len(expected) - len(actual)) > 3:
        return None
    if expected.lower() == actual.lower():
        return "case", 1.0
    ratio = SequenceMatcher(None, expected.lower(), actual.lower()).ratio()
    if sorted(expected) == sorted(actual):
        ratio = max(ratio, MIN_SIMILARITY)
    return ("spelling", ratio) if ratio >= MIN_SIMILARITY else None


def _convert_to_number(value: str | int | float) -> int | float | None:
    """Return `value` as a number, or None if it is a non-numeric string."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return None


@lru_cache(maxsize=65_536)
def normalize_word(word: str) -> str:
    """Normalize `word`: strip bars and angle brackets, lowercase, map _ to - and 1.0 to 1."""
    word = word.strip("|<>")
    if is_number(word):
        return word.removesuffix(".0")
    return word.lower().replace("_", "-")


def _get_common_prefix(first: str, second: str) -> str:
    length, max_length = 0, min(len(first), len(second))
    while length < max_length and first[length] == second[length]:
        length += 1
    return first[:length]


@lru_cache(maxsize=4096)
def _split_difference(first: str, second: str) -> tuple[str, str, str, str]:
    """Return the common prefix, the distinct middles of `first` and `second`, and the suffix."""
    prefix = _get_common_prefix(first, second)
    first, second = first[len(prefix) :], second[len(prefix) :]
    suffix = _get_common_prefix(first[::-1], second[::-1])[::-1]
    return prefix, first.removesuffix(suffix), second.removesuffix(suffix), suffix


def is_single_edit(word: str, other: str) -> bool:
    """Return whether `word` and `other` are distinct and at most one edit apart once normalized.

    An edit is a deletion, an insertion, a substitution or a transposition of adjacent characters.
    """
    first, second = normalize_word(word), normalize_word(other)
    prefix_length = len(_get_common_prefix(first, second))
    first, second = first[prefix_length:], second[prefix_length:]
    is_transposition = first[:2] == second[1::-1] and first[2:] == second[2:]
    return word != other and (
        is_transposition or first[1:] in (second, second[1:]) or first == second[1:]
    )


def is_numbered_variant(word: str, other: str) -> bool:
    """Return whether `word` and `other` differ only in one run of digits."""
    _, first_middle, second_middle, _ = _split_difference(
        normalize_word(word), normalize_word(other)
    )
    return (first_middle + second_middle).isdigit()


def is_intentional_variant(word: str, other: str) -> bool:
    """Return whether `word` and `other` form a series: b1 and b2, or min-x and min-y."""
    first, second = normalize_word(word), normalize_word(other)
    if first == second:
        return False
    prefix, first_middle, second_middle, suffix = _split_difference(first, second)
    is_whole_segment = prefix[-1:] in "-*0123456789" and suffix[:1] in "-*0123456789"
    return is_numbered_variant(word, other) or (
        is_whole_segment and len(first_middle) == len(second_middle) == 1
    )


@lru_cache(maxsize=4096)
def is_probable_typo(word: str, other: str, min_length: int) -> bool:
    """Return whether `word` is probably a typo for `other`.

    Unless their normalized forms are equal, the longer one must have at least `min_length`
    characters.
    """
    first, second = normalize_word(word), normalize_word(other)
    if first == second:
        return word != other
    if is_number(first) and is_number(second):
        return False
    is_long_enough = max(len(first), len(second)) >= min_length and len(second) > 1
    return (
        is_long_enough and is_single_edit(word, other) and not is_intentional_variant(word, other)
    )


class SpellingIndex:
    """A symmetric-delete index: words one edit apart share a variant with at most one deletion."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words_by_variant: dict[str, set[str]] = defaultdict(set)
        for word in words:
            for variant in _generate_deletion_variants(word):
                self._words_by_variant[variant].add(word)

    def find_similar_words(
        self, word: str, predicate: Callable[[str], bool] | None = None
    ) -> list[str]:
        """Return the result of iter_similar_words(`word`, `predicate`) as a sorted list."""
        return sorted(self.iter_similar_words(word, predicate))

    def iter_similar_words(
        self, word: str, predicate: Callable[[str], bool] | None = None
    ) -> Iterator[str]:
        """Yield the indexed words one edit from `word` that satisfy `predicate`, if given."""
        candidates = {
            candidate
            for variant in _generate_deletion_variants(word)
            for candidate in self._words_by_variant.get(variant, ())
        }
        return (other for other in filter(predicate, candidates) if is_single_edit(word, other))


@lru_cache(maxsize=4096)
def _generate_deletion_variants(word: str) -> set[str]:
    """Return the normalized `word` and each variant of it with one character deleted."""
    word = normalize_word(word)
    indices = range(len(word) if len(word) <= _MAX_LENGTH else 0)
    return {word, *(word[:index] + word[index + 1 :] for index in indices)}
