"""Validation and execution of the commands on ^smem.command."""

from collections.abc import Callable
from typing import Any

from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.events import MemoryUsed
from cogarch.memories.backend import SemanticLink
from cogarch.memories.semantic.printing import format_key
from cogarch.memories.semantic.ranked_store import RankedStore
from cogarch.memories.semantic.search import COMPARISONS, EXTREMUM_SIGNS, MathTest, SemanticCue
from cogarch.memories.semantic.store import Concept, Fact, Feature

Row = tuple[int, Any, Any, int]  # The format of SemanticLink.read_rows.
Command = dict[str, list[Row]]

COMMAND_HANDLE = 1  # The handle of the ^command identifier.
MAX_RETRIEVAL_DEPTH = 2**31
MODIFIERS_BY_COMMAND = {
    "query": {"neg-query", "math-query", "prohibit", "depth", "link-to-ltm"},
    "retrieve": {"depth", "link-to-ltm"},
    "store": {"depth", "link-to-new-ltm"},
    "store-new": {"depth", "link-to-new-ltm"},
    "prohibit": {"depth", "link-to-ltm"},
}
REPEATABLE_ATTRIBUTES = {"store", "store-new", "prohibit", "depth"}


def parse_command(rows: list[Row]) -> tuple[str, Command] | None:
    """Return the command's name and its `rows` grouped by attribute, or None if it is malformed."""
    command: Command = {}
    for row in rows:
        _, attribute, value, handle = row
        if attribute == "depth":
            is_valid = not handle and type(value) is int
        elif attribute in ("link-to-ltm", "link-to-new-ltm", "link-to-new-LTM"):
            attribute, is_valid = attribute.lower(), value in ("yes", "no")
        else:
            is_valid = handle > 0 and (value > 0 or attribute != "prohibit")
        if not is_valid or (attribute in command and attribute not in REPEATABLE_ATTRIBUTES):
            return None
        command.setdefault(attribute, []).append(row)
    for command_name, modifiers in MODIFIERS_BY_COMMAND.items():
        if command_name in command:
            return (command_name, command) if command.keys() - modifiers == {command_name} else None
    return None


class SemanticCommandHandler:
    """Executes the query, retrieve, store and prohibit commands, and counts them."""

    def __init__(self, link: SemanticLink, kernel: Kernel) -> None:
        self.link = link
        self.kernel = kernel
        self.counters = {"retrieves": 0, "queries": 0, "stores": 0}
        self.handlers: dict[str, Callable[[RankedStore, Command], None]] = {
            "query": self.handle_query,
            "retrieve": self.handle_retrieve,
            "store": self.handle_store,
            "store-new": self.handle_store,
            "prohibit": self.handle_prohibit,
        }

    def handle_retrieve(self, ranked_store: RankedStore, command: Command) -> None:
        """Retrieve the concept linked to the ^retrieve object of `command`, and record a use."""
        _, _, number, handle = command["retrieve"][0]
        concept = ranked_store.store.concepts.get(number)
        self.link.add_result_object("success" if concept else "failure", handle)
        if concept:
            self.counters["retrieves"] += 1
            ranked_store.activator.record_use(concept)
            self.install_concept(concept, command)
        else:
            self.post_message("The requested concept does not exist.")

    def post_message(self, message: str) -> None:
        """Post `message` as a MemoryUsed event."""
        self.kernel.post_event(MemoryUsed("smem", message))

    def install_concept(self, concept: Concept, command: Command) -> None:
        """Add `concept` to the result, with the ^depth and ^link-to-ltm of `command`."""
        depth = (
            min(max(command["depth"][0][2], 1), MAX_RETRIEVAL_DEPTH) if "depth" in command else 1
        )
        is_linked = "link-to-ltm" not in command or command["link-to-ltm"][0][2] == "yes"
        self.link.install_concept(concept, depth, is_linked)
        if self.kernel.has_listener(MemoryUsed):
            self.post_message(f"Retrieved concept {concept}.")

    def handle_prohibit(self, ranked_store: RankedStore, command: Command) -> None:
        """Mark the last use of each ^prohibit concept of `command` for removal."""
        for _, _, number, _ in command["prohibit"]:
            if concept := ranked_store.store.concepts.get(number):
                ranked_store.activator.mark_prohibited(concept)

    def handle_query(self, ranked_store: RankedStore, command: Command) -> None:
        """Retrieve the most active concept that matches the cue and modifiers of `command`."""
        self.counters["queries"] += 1
        cue_handles = [command["query"][0][3]]
        positive_features = self.read_features(ranked_store, cue_handles[0])
        negative_features: list[Feature] = []
        prohibited_numbers: set[int] = set()
        math_tests: list[MathTest] | None = []
        if len(command) > 1:
            if "neg-query" in command:
                cue_handles.append(command["neg-query"][0][3])
                negative_features = self.read_features(ranked_store, cue_handles[1])
            if "prohibit" in command:
                self.handle_prohibit(ranked_store, command)
                prohibited_numbers = {row[2] for row in command["prohibit"]}
            if "math-query" in command:
                math_tests = self.read_math_tests(command["math-query"][0][3])
        matches = []
        if math_tests is not None:
            cue = SemanticCue(positive_features, negative_features, prohibited_numbers, math_tests)
            matches = ranked_store.find_concepts(cue, 1)
        for handle in cue_handles:
            self.link.add_result_object("success" if matches else "failure", handle)
        if matches:
            if ranked_store.options.activate_on_query:
                ranked_store.activator.record_use(matches[0])
            self.install_concept(matches[0], command)
        else:
            self.post_message("No concept matches the cue.")

    def read_features(self, ranked_store: RankedStore, cue_handle: int) -> list[Feature]:
        """Return the features of the object `cue_handle`.

        An unlinked identifier matches any value.
        """
        concepts = ranked_store.store.concepts
        return [
            (
                attribute,
                (concepts.get(value) or Concept(value) if value else None) if handle else value,
            )
            for _, attribute, value, handle in self.link.read_rows(cue_handle, True)
        ]

    def read_math_tests(self, cue_handle: int) -> list[MathTest] | None:
        """Return the tests of the ^math-query object `cue_handle`, or None if unsatisfiable."""
        tests = []
        for _, attribute, _, handle in self.link.read_rows(cue_handle, True):
            rows = self.link.read_rows(handle, True) if handle else []
            if not rows:
                return None
            for _, operator_name, bound, value_handle in rows:
                if operator_name in COMPARISONS:
                    if value_handle or isinstance(bound, str):
                        return None
                    number = bound[0] if type(bound) is tuple else bound
                    tests.append(MathTest(attribute, operator_name, number))
                elif operator_name in EXTREMUM_SIGNS:
                    if any(test.operator_name == operator_name for test in tests):
                        return None
                    tests.append(MathTest(attribute, operator_name))
                else:
                    supported_names = ", ".join([*COMPARISONS, *EXTREMUM_SIGNS])
                    self.kernel.report_warning(
                        f"math-query ignores ^{operator_name}. Valid tests are {supported_names}."
                    )
        return tests

    def handle_store(self, ranked_store: RankedStore, command: Command) -> None:
        """Store each ^store or ^store-new object of `command` as a concept, one level deep."""
        link, store = self.link, ranked_store.store
        is_store_new = "store-new" in command
        links_to_new_concept = (
            "link-to-new-ltm" in command and command["link-to-new-ltm"][0][2] == "yes"
        )
        created_concepts: dict[int, Concept] = {}

        def resolve_concept(handle: int) -> Concept:
            number = link.get_concept_number(handle)
            # A retrieved episode can contain a link to a concept that no longer exists.
            if number not in store.concepts:
                number = 0
            if not is_store_new:
                concept = store.concepts[number] if number else store.create_concept()
            elif (serial := link.get_identifier_serial(handle)) in created_concepts:
                return created_concepts[serial]
            else:
                concept = created_concepts[serial] = store.create_concept()
            if links_to_new_concept or not number:
                link.set_concept_number(handle, concept.number)
            return concept

        for _, _, _, handle in command["store-new" if is_store_new else "store"]:
            concept = resolve_concept(handle)
            rows = link.read_rows(handle, False)
            facts: list[Fact] = [
                (attribute, resolve_concept(value_handle) if value_handle else value)
                for _, attribute, value, value_handle in rows
                if attribute is not None
            ]
            if len(facts) < len(rows):
                self.kernel.report_warning(
                    "Semantic memory skipped an element whose attribute is an identifier."
                    " Attributes must be constants."
                )
            if concept.facts:
                store.retain_facts(concept, set(facts))
            ranked_store.activator.record_store(concept)
            store.add_facts(concept, facts)
            link.add_result_object("success", handle)
            self.counters["stores"] += 1
            if self.kernel.has_listener(MemoryUsed):
                lines = [
                    f"=>SMEM: ({concept} ^{format_key(attribute)} {format_key(value)})"
                    for attribute, value in facts
                ]
                self.post_message("\n".join([f"<=SMEM: ({concept} ^* *)", *lines]))
