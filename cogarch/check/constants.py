"""Checks for attributes and values that are misspelled, or are tested but never created."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from cogarch.check.findings import Finding
from cogarch.check.inference import ConstantUsage, ShapeInference, UsageMode
from cogarch.check.shapes import MEMORY_ATTRIBUTES, Shape, find_reachable_shapes
from cogarch.common.suggestions import (
    SpellingIndex,
    find_similar_names,
    is_numbered_variant,
    is_probable_typo,
    normalize_word,
)
from cogarch.errors import SourceLocation
from cogarch.world import WorldSchema

# The minimum length at which one edit is more likely a typo than a coincidence: among the constants
# at the same position (local), and among all constants of the agent (global).
MIN_LOCAL_TYPO_LENGTH = 2
MIN_GLOBAL_TYPO_LENGTH = 5
MAX_FUZZY_CANDIDATES = 300  # Per fuzzy search, which is slow.
MAX_FUZZY_SEARCHES = 200  # Later findings get no fuzzy suggestion.
MAX_LISTED_VALUES = 6

# The flag is True for the attributes of the shape, and False for its values.
type Position = tuple[Shape, bool]


def get_position(usage: ConstantUsage) -> Position:
    """Return the position at which the constant of `usage` occurs."""
    return usage.shape.find_root(), usage.attribute is None


class ConstantChecker:
    """Compares the constants that rules test with those that `inference` shows can be created.

    `smem_constants` are the constants that the rule files add to semantic memory.
    """

    def __init__(
        self, inference: ShapeInference, schema: WorldSchema | None, smem_constants: set[str]
    ) -> None:
        self.inference = inference
        self.smem_constants = smem_constants
        self.fuzzy_search_count = 0
        self.disjunction_cache: dict[tuple[int, Position], bool] = {}
        self.locations: dict[str, set[SourceLocation]] = defaultdict(set)
        self.creations: dict[tuple[Position, str], list[ConstantUsage]] = defaultdict(list)
        self.tested_by_position: dict[Position, set[str]] = defaultdict(set)
        for usage in inference.usages:
            self.locations[usage.constant].add(usage.start_location)
            if usage.mode is UsageMode.CREATED:
                self.creations[get_position(usage), usage.constant].append(usage)
            elif usage.mode is not UsageMode.REMOVED:
                self.tested_by_position[get_position(usage)].add(usage.constant)
        state = inference.state
        # The architecture or the world reads these attributes, so they count as tested.
        self.tested_by_position[state.find_root(), True].add("operator")
        self.tested_by_position[state.get_child("operator"), True].add("name")
        reward_link = state.get_child("reward-link")
        self.tested_by_position[reward_link, True].add("reward")
        self.tested_by_position[reward_link.get_child("reward"), True].add("value")
        command_shapes = []
        for memory_name, (commands, _) in MEMORY_ATTRIBUTES.items():
            command_link = state.get_child(memory_name).get_child("command")
            self.tested_by_position[command_link, True].update(commands.split())
            command_shapes += [
                command_link.children[name]
                for name in commands.split()
                if name in command_link.children
            ]
        # Cues and stored structures.
        self.memory_input_shapes = set(find_reachable_shapes(command_shapes))
        self.smem_result_shapes = set(
            find_reachable_shapes([state.get_child("smem").get_child("result")])
        )
        io = state.get_child("io")
        for name, command in schema.commands.items() if schema else ():
            self.tested_by_position[io.get_child("output-link"), True].add(name)
            self.tested_by_position[io.get_child("output-link").get_child(name), True].update(
                command.parameter_names
            )
        is_sampled = schema and not schema.is_declared
        self.sampled_shapes = set(
            find_reachable_shapes([io.get_child("input-link")] if is_sampled else [])
        )
        self.tested_constants = {
            constant for constants in self.tested_by_position.values() for constant in constants
        }
        self.created_literals = {constant for _, constant in self.creations}

    @cached_property
    def spelling_index(self) -> SpellingIndex:
        """An index of all constants in the rules, the inferred shapes and semantic memory."""
        return SpellingIndex(
            {
                *self.locations,
                *self.inference.all_constants,
                *self.tested_constants,
                *self.smem_constants,
            }
        )

    def iter_findings(self) -> Iterator[Finding]:
        """Yield the findings for all constant usages."""
        inference = self.inference
        reported_paths: set[SourceLocation] = set()  # Report each attribute path at most once.
        for usage in inference.usages:
            if usage.mode is UsageMode.CREATED:
                if usage.constant not in self.tested_constants:
                    yield from self.check_isolated_constant(usage)
            elif usage.start_location in reported_paths or inference.is_created(
                usage.constant, usage
            ):
                continue
            elif inference.is_undecidable(usage):
                yield from self.check_isolated_constant(usage)
            else:
                yield from self.check_missing_constant(usage)
                if usage.attribute is None and len(usage.alternatives) < 2:
                    reported_paths.add(usage.start_location)

    def count_occurrences(self, constant: str) -> int:
        """Return the number of source locations at which rules use `constant`."""
        return len(self.locations.get(constant, ()))

    def is_predefined(self, constant: str) -> bool:
        """Return whether only the architecture or the world creates `constant`."""
        return constant in self.inference.all_constants and constant not in self.created_literals

    def check_missing_constant(self, usage: ConstantUsage) -> Iterator[Finding]:
        """Yield the findings for `usage`, whose constant is never created at its position."""
        inference = self.inference
        candidates = self.spelling_index.find_similar_words(
            usage.constant, lambda constant: inference.is_created(constant, usage)
        )
        untested = [
            constant
            for constant in candidates
            if constant not in self.tested_by_position[get_position(usage)]
        ]
        candidates.sort(
            key=lambda constant: (constant not in untested, -self.count_occurrences(constant))
        )
        # A :default rule tests structures that an agent may legitimately omit.
        is_required = bool(usage.alternatives) and "default" not in usage.parsed_rule.rule.flags
        if not is_required or self.has_created_alternative(usage):
            candidates = [
                constant
                for constant in candidates
                if is_probable_typo(usage.constant, constant, MIN_LOCAL_TYPO_LENGTH)
            ]
            candidates = [
                constant
                for constant in candidates
                if self.count_occurrences(usage.constant) == 1
                or self.count_occurrences(constant) == 1
            ]
            if not candidates:
                yield from self.check_isolated_constant(usage)
                return
        if candidates and candidates[0] in untested and self.count_occurrences(candidates[0]) == 1:
            creations = self.creations.get((get_position(usage), candidates[0]), [])
            for creation in creations[:1]:
                yield self.create_typo_finding(creation, usage.constant)
            if creations and self.count_occurrences(usage.constant) > 1:
                # Several rules use the tested spelling, so the typo is in the action.
                return
        yield self.create_missing_finding(usage, candidates[0] if candidates else None)

    def has_created_alternative(self, usage: ConstantUsage) -> bool:
        """Return whether any alternative of the disjunction of `usage` is created.

        The result is cached per disjunction, which may have thousands of constants.
        """
        key = id(usage.alternatives), get_position(usage)
        if key not in self.disjunction_cache:
            self.disjunction_cache[key] = any(
                self.inference.is_created(constant, usage) for constant in usage.alternatives
            )
        return self.disjunction_cache[key]

    def create_missing_finding(self, usage: ConstantUsage, suggestion: str | None) -> Finding:
        """Return the finding that the constant of `usage` is never created.

        If `suggestion` is None, a fuzzy search of the constants at that position may supply one.
        """
        shape = usage.shape.find_root()
        created = shape.created_attributes if usage.attribute is None else shape.constants
        candidates = sorted(created) if len(created) <= MAX_FUZZY_CANDIDATES else []
        if candidates and not suggestion and self.fuzzy_search_count < MAX_FUZZY_SEARCHES:
            self.fuzzy_search_count += 1
            suggestion = next(iter(find_similar_names(usage.constant, candidates)), None)
        advice = f" Did you mean {format_usage_constant(usage, suggestion)}?" if suggestion else ""
        if usage.attribute is None:
            code, message = "attribute-never-made", f"Nothing makes ^{usage.constant}."
            if usage.constant in self.inference.all_attributes:
                message = f"Nothing makes ^{usage.constant} on this object, only on others."
            if shape in self.sampled_shapes:
                advice = advice or " If it is perceived later, list it in World.perceives."
            advice = advice or " Check the path to it, or add a rule that creates it."
        else:
            code = "value-never-made"
            message = f"Nothing makes ^{usage.attribute or '<attribute>'} {usage.constant}."
            if (
                usage.attribute == "name"
                and usage.owner_shape.find_root() is self.get_operator_shape()
            ):
                code = "operator-never-proposed"
                message = f"No rule proposes an operator named {usage.constant}."
            elif 0 < len(candidates) <= MAX_LISTED_VALUES and not (
                shape.is_unknown or shape.computed_types
            ):
                advice = advice or f" Possible values: {', '.join(candidates)}."
            advice = advice or " Add a rule that does, or remove this test."
        return usage.parsed_rule.create_finding(
            usage.find_location(), code, message + advice, suggestion
        )

    def get_operator_shape(self) -> Shape | None:
        """Return the shape of operators, or None if it was unified with the shape of states."""
        shape = self.inference.state.get_child("operator")
        return None if shape is self.inference.state.find_root() else shape

    def check_isolated_constant(self, usage: ConstantUsage) -> Iterator[Finding]:
        """Yield a finding if the constant of `usage` occurs once and resembles a known one."""
        if self.count_occurrences(usage.constant) > 1 or usage.constant in self.smem_constants:
            return
        if usage.mode is not UsageMode.CREATED and self.is_predefined(usage.constant):
            return
        candidates = self.spelling_index.iter_similar_words(
            usage.constant, lambda candidate: len(candidate) == len(usage.constant)
        )
        if any(
            self.count_occurrences(candidate) == 1
            and is_numbered_variant(usage.constant, candidate)
            for candidate in candidates
        ):
            return
        for candidate in sorted(
            self.spelling_index.find_similar_words(usage.constant),
            key=lambda candidate: -self.count_occurrences(candidate),
        ):
            if self.is_intended_constant(candidate, usage):
                yield self.create_typo_finding(usage, candidate)
                return

    def is_intended_constant(self, candidate: str, usage: ConstantUsage) -> bool:
        """Return whether the constant of `usage` is probably a typo for `candidate`."""
        is_memory_input = (
            usage.mode is UsageMode.CREATED
            and usage.owner_shape.find_root() in self.memory_input_shapes
        )
        if candidate in self.smem_constants and (
            is_memory_input or usage.owner_shape.find_root() in self.smem_result_shapes
        ):
            return is_probable_typo(usage.constant, candidate, MIN_GLOBAL_TYPO_LENGTH)
        if is_memory_input:  # A long-term memory may contain any constant.
            return False
        is_tested = candidate in self.tested_by_position[get_position(usage)]
        is_created = self.inference.is_created(candidate, usage)
        if not (is_tested or is_created):
            return self.count_occurrences(candidate) > 1 and is_probable_typo(
                usage.constant, candidate, MIN_GLOBAL_TYPO_LENGTH
            )
        would_match = is_tested if usage.mode is UsageMode.CREATED else is_created
        if would_match or self.count_occurrences(candidate) > 1 or self.is_predefined(candidate):
            # If ^digit2 is frequent, a single ^digit22 is probably a typo, not a numbered variant.
            has_extra_digit = len(usage.constant) > len(candidate) > 2 and candidate[-1].isdigit()
            has_extra_digit &= self.count_occurrences(candidate) > 2 and not candidate[0].isdigit()
            return has_extra_digit or is_probable_typo(
                usage.constant, candidate, MIN_LOCAL_TYPO_LENGTH
            )
        if (
            normalize_word(candidate) == normalize_word(usage.constant)
            and candidate[0].isalpha()
            and len(candidate) > 1
        ):
            return True
        # Two spellings are each tested once on the input link, so at most one is correct.
        return usage.mode is not UsageMode.CREATED and is_probable_typo(
            usage.constant, candidate, MIN_GLOBAL_TYPO_LENGTH
        )

    def create_typo_finding(self, usage: ConstantUsage, suggestion: str) -> Finding:
        """Return the finding that the constant of `usage` is a typo for `suggestion`."""
        code = "misspelt-attribute" if usage.attribute is None else "misspelt-value"
        is_untested = (
            usage.mode is UsageMode.CREATED
            and usage.owner_shape.find_root() not in self.memory_input_shapes
        )
        cause = "is made, but no rule tests it" if is_untested else "occurs only here"
        subject = (
            format_usage_constant(usage, usage.constant)
            if usage.attribute is None
            else f"The value {usage.constant}"
        )
        message = f"{subject} {cause}. Did you mean {format_usage_constant(usage, suggestion)}?"
        return usage.parsed_rule.create_finding(usage.find_location(), code, message, suggestion)


def format_usage_constant(usage: ConstantUsage, constant: str) -> str:
    """Return `constant`, prefixed with ^ if `usage` is an attribute."""
    return f"^{constant}" if usage.attribute is None else constant
