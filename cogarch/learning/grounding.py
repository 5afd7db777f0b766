"""Collects a chunk's conditions from a backtrace and connects them to one state."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, Pool, Record, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    IDENTIFIER,
    STRING,
    Condition,
    Expression,
    Instantiation,
    Preference,
    Symbol,
    Wme,
)
from cogarch.kernel.decision.backtrace import Backtrace
from cogarch.kernel.instantiations.instantiations import find_backtrace_source
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.learning.identity_sets import NO_IDENTITY, TESTED, IdentitySets, encode_cause

# Exceeds the number of identities or grounds in any backtrace.
MARK_RANGE: Final = 0x1000_0000


class GroundCondition(Record):
    """One test of a superstate WME, with an identity for each field. Owned by Grounding."""

    wme: Wme
    source: Preference
    previous_test: GroundCondition  # The previous test of the same WME, or NULL.
    id: int
    attribute: int
    value: int


class Singletons:
    """The single-valued attributes, for which two tests of one WME share an identity."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.is_automatic = True
        # By attribute: the types of the identifier and of the value.
        self.patterns: dict[str, tuple[str, str]] = {}
        for name in "superstate io type impasse input-link output-link reward-link".split():
            self.patterns[name] = ("any", "any")
        for name in "smem epmem command result present-id".split():
            self.patterns[name] = ("any", "any")

    def is_singleton(self, wme: Wme) -> bool:
        """Return whether `wme` matches a singleton pattern, or `is_automatic` applies to it."""
        if wme.id.goal and wme.attribute is self.symbols.operator:
            return not wme.slot.is_acceptable or self.is_automatic
        if wme.attribute.kind != STRING:
            return False
        type_names = self.patterns.get(self.symbols.get_value(wme.attribute))
        if type_names is None:
            return self.is_automatic
        return self.has_type(wme.id, type_names[0]) and self.has_type(wme.value, type_names[1])

    def has_type(self, symbol: Symbol, type_name: str) -> bool:
        """Return whether `symbol` has `type_name`, as `chunk singleton` defines it."""
        if type_name == "any" or type_name == "constant":
            return type_name == "any" or symbol.kind != IDENTIFIER
        if type_name == "state":
            return symbol.goal is not NULL
        if type_name == "identifier":
            return symbol.kind == IDENTIFIER
        return is_proposed(symbol)


class Grounding:
    """Unifies identities along a backtrace, and adds conditions that connect the grounds."""

    def __init__(self, backtrace: Backtrace, identities: IdentitySets) -> None:
        self.backtrace = backtrace
        self.identities = identities
        self.singletons = Singletons(backtrace.symbols)
        self.pool = Pool(GroundCondition)
        self.grounds = Stack[GroundCondition]()
        # Identities that must be reachable from the root state.
        self.required_identities = Stack[int]()
        # A mark minus this value is a WME's ground index, or an identifier's identity.
        self.base_mark = 0
        self.superstate_identity = NO_IDENTITY
        self.root_identity = NO_IDENTITY

    def collect_grounds(self) -> bool:
        """Build the ground conditions.

        Return False if a required identifier cannot be connected.
        """
        self.identities.reset_sets()
        self.base_mark = self.backtrace.symbols.reserve_marks(MARK_RANGE)
        self.superstate_identity = NO_IDENTITY
        for index in range(self.backtrace.visited.size):
            self.process_instantiation(self.backtrace.visited.items[index])
        self.required_identities.size = 0
        for index in range(self.grounds.size):
            self.bind_ground(self.grounds.items[index])
        for index in range(self.backtrace.results.size):
            self.require_result_identifiers(self.backtrace.results.items[index])
        return self.connect_grounds()

    def free_grounds(self) -> None:
        while self.grounds.size:
            self.pool.free_record(self.grounds.pop())

    def process_instantiation(self, instantiation: Instantiation) -> None:
        """Add the superstate tests of `instantiation`; unify local tests with their sources."""
        self.identities.literalize_marked_variables(instantiation)
        condition = instantiation.rule.scope.conditions
        for index in range(instantiation.wme_count):
            wme = instantiation.wmes[index]
            if self.backtrace.is_in_superstate(wme.id):
                self.add_tested_ground(instantiation, condition, index)
            elif wme is self.backtrace.goal.superstate_wme:
                identity = self.identities.get_identity(instantiation, condition.value)
                if self.superstate_identity == NO_IDENTITY:
                    self.superstate_identity = identity
                self.identities.merge_sets(self.superstate_identity, identity)
            elif self.backtrace.get_local_source(instantiation, index):
                self.identities.unify_condition(
                    instantiation, condition, instantiation.sources[index]
                )
            condition = condition.next

    def get_or_create_identity(self, instantiation: Instantiation, term: Symbol, cause: int) -> int:
        """Return the identity of `term` in `instantiation`. A constant gets a new, literalized one.

        `cause` is the literalization cause to record, or 0 for TESTED.
        """
        identity = self.identities.get_identity(instantiation, term)
        if identity == NO_IDENTITY:
            return self.identities.create_identity(
                cause if cause else encode_cause(instantiation, TESTED)
            )
        return identity

    def add_tested_ground(
        self, instantiation: Instantiation, condition: Condition, index: int
    ) -> None:
        """Add a ground for `condition`, which matched WME `index` of `instantiation`."""
        ground = self.add_ground(instantiation.wmes[index], instantiation.sources[index])
        ground.id = self.get_or_create_identity(instantiation, condition.id, 0)
        ground.attribute = self.get_or_create_identity(instantiation, condition.attribute, 0)
        ground.value = self.get_or_create_identity(
            instantiation, condition.value, condition.literalization_cause
        )
        if ground.previous_test and self.singletons.is_singleton(ground.wme):
            self.identities.merge_sets(ground.previous_test.value, ground.value)

    def add_ground(self, wme: Wme, source: Preference) -> GroundCondition:
        """Create and return a ground for `wme`, which the preference `source` supports."""
        ground = self.pool.allocate_record()
        ground.wme = wme
        ground.source = source
        if wme.mark >= self.base_mark:
            ground.previous_test = self.grounds.items[wme.mark - self.base_mark]
        wme.mark = self.base_mark + self.grounds.size
        self.grounds.push(ground)
        return ground

    def bind_ground(self, ground: GroundCondition) -> None:
        """Replace each identity of `ground` with its root, and bind it to the WME's field."""
        ground.id = self.bind_identity(ground.id, ground.wme.id)
        ground.attribute = self.bind_identity(ground.attribute, ground.wme.attribute)
        ground.value = self.bind_identity(ground.value, ground.wme.value)

    @never_raises
    def bind_identity(self, identity: int, symbol: Symbol) -> int:
        """Bind the root of `identity` to `symbol`, and return the root."""
        identity = self.identities.find_root(identity)
        self.identities.values.items[identity] = symbol
        if symbol.kind == IDENTIFIER and symbol.mark < self.base_mark:
            symbol.mark = self.base_mark + identity
        return identity

    @never_raises
    def resolve_identity(self, identity: int, symbol: Symbol) -> int:
        """Return `identity` if it is bound, else the identity of `symbol` or NO_IDENTITY."""
        if identity != NO_IDENTITY and self.identities.values.items[identity]:
            return identity
        if symbol and symbol.kind == IDENTIFIER and symbol.mark >= self.base_mark:
            return self.identities.find_root(symbol.mark - self.base_mark)
        return NO_IDENTITY

    def get_identifier_identity(self, identifier: Symbol) -> int:
        """Return the identity bound to `identifier`, creating one if there is none."""
        identity = self.resolve_identity(NO_IDENTITY, identifier)
        return (
            self.bind_identity(self.identities.create_identity(0), identifier)
            if identity == NO_IDENTITY
            else identity
        )

    def require_result_identifiers(self, result: Preference) -> None:
        """Require the conditions to bind each superstate identifier in `result`."""
        self.require_identifier(result.wme.id, NULL)
        self.require_identifier(result.wme.attribute, result.action.attribute)
        self.require_identifier(result.wme.value, result.action.value)
        if result.referent:
            self.require_identifier(result.referent, result.action.referent)

    def require_identifier(self, symbol: Symbol, expression: Expression) -> None:
        """Require a binding for `symbol` if it is a superstate identifier that no call computes.

        `expression` is the action field that produced it, or NULL.
        """
        if symbol.kind == IDENTIFIER and self.backtrace.is_in_superstate(symbol):
            if not expression or expression.symbol:
                self.required_identities.push(self.get_identifier_identity(symbol))

    def select_root(self) -> None:
        """Set `root_identity` to an identity of the lowest state, preferably with no parent."""
        state = self.backtrace.goal_stack.get_goal(self.backtrace.level).id
        self.root_identity = self.get_identifier_identity(state)
        for index in range(self.grounds.size):
            ground = self.grounds.items[index]
            if ground.wme.id is state and not self.has_incoming_condition(ground.id):
                self.root_identity = ground.id
                return

    @never_raises
    def has_incoming_condition(self, identity: int) -> bool:
        """Return whether `identity` is the value of a ground on another identity."""
        for index in range(self.grounds.size):
            ground = self.grounds.items[index]
            if ground.value == identity and ground.id != identity:
                return True
        return False

    def connect_grounds(self) -> bool:
        """Connect all grounds and required identities to the root. Return False if that fails."""
        self.select_root()
        self.identities.connected.items[self.root_identity] = 1
        unconnected = self.propagate_connectivity()
        while unconnected != NO_IDENTITY:
            if not self.connect_identity(unconnected):
                return False
            unconnected = self.propagate_connectivity()
        for index in range(self.required_identities.size):
            if not self.connect_identity(
                self.identities.find_root(self.required_identities.items[index])
            ):
                return False
        return True

    def propagate_connectivity(self) -> int:
        """Mark all identities reachable from the root. Return an unconnected one, or NO_IDENTITY.

        Prefers an identity that has no incoming condition.
        """
        connected = self.identities.connected.items
        unconnected: int = NO_IDENTITY
        has_changed: bool = True
        while has_changed:
            has_changed = False
            unconnected = NO_IDENTITY
            for index in range(self.grounds.size):
                ground = self.grounds.items[index]
                if not connected[ground.id]:
                    unconnected = ground.id
                elif not (connected[ground.value] and connected[ground.attribute]):
                    connected[ground.value] = connected[ground.attribute] = 1
                    has_changed = True
            has_changed = has_changed and unconnected != NO_IDENTITY
        if unconnected != NO_IDENTITY:
            for index in range(self.grounds.size):
                ground = self.grounds.items[index]
                if not connected[ground.id] and not self.has_incoming_condition(ground.id):
                    return ground.id
        return unconnected

    def connect_identity(self, identity: int) -> bool:
        """Add grounds for a path of WMEs from the root to `identity`.

        Return False if there is none.
        """
        identities = self.identities
        while not identities.connected.items[identity]:
            symbol = identities.values.items[identity]
            if symbol is identities.values.items[self.root_identity]:
                identities.merge_sets(self.root_identity, identity)
                for index in range(self.grounds.size):
                    self.bind_ground(self.grounds.items[index])
                return True
            wme = find_incoming_wme(symbol)
            if not wme:
                return False
            identities.connected.items[identity] = 1
            ground = self.add_ground(wme, find_backtrace_source(wme))
            ground.id = self.get_identifier_identity(wme.id)
            ground.attribute = self.bind_identity(identities.create_identity(TESTED), wme.attribute)
            ground.value = identity
            identity = ground.id
        return True


@never_raises
def is_proposed(symbol: Symbol) -> bool:
    """Return whether `symbol` is the value of an acceptable-preference WME."""
    link = symbol.incoming_links
    while link and not link.wme.slot.is_acceptable:
        link = link.next
    return link is not NULL


@never_raises
def find_incoming_wme(identifier: Symbol) -> Wme:
    """Return a WME that links to `identifier` on a path from a state, or NULL."""
    if identifier.goal:
        return identifier.goal.child.superstate_wme
    if not identifier.tree_link:
        return NULL
    wme = identifier.tree_link.wme
    return wme if wme.is_present and wme.attribute.kind != IDENTIFIER else NULL
