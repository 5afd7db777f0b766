"""The goal stack and the architectural WMEs of each state."""

from cogarch.kernel.base.allocators import NULL, Pool, never_raises
from cogarch.kernel.base.containers import HASH_MASK, Stack
from cogarch.kernel.base.records import (
    NO_IMPASSE,
    TOP_LEVEL,
    Goal,
    InstantiationQueue,
    Preference,
    Symbol,
    Wme,
)
from cogarch.kernel.base.values import Identifier
from cogarch.kernel.decision.hooks import ReinforcementHook
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.instantiations.match_set import MatchSet
from cogarch.kernel.rete.network import Network
from cogarch.kernel.working_memory.reachability import STATE_RANK, Reachability
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory

# The values of ^attribute, ^impasse and ^choices, indexed by impasse type.
IMPASSE_AUGMENTATIONS = (
    ("", "", ""),
    ("operator", "constraint-failure", "none"),
    ("operator", "conflict", "multiple"),
    ("operator", "tie", "multiple"),
    ("operator", "no-change", "none"),
    ("state", "no-change", "none"),
)


class PredefinedSymbols:
    """The interned constants that architectural WMEs use."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.type: Symbol = symbols.intern_value("type")
        self.state: Symbol = symbols.intern_value("state")
        self.superstate: Symbol = symbols.intern_value("superstate")
        self.superstate.has_state_values = True
        self.nil: Symbol = symbols.intern_value("nil")
        self.reward_link: Symbol = symbols.intern_value("reward-link")
        self.epmem: Symbol = symbols.intern_value("epmem")
        self.smem: Symbol = symbols.intern_value("smem")
        self.command: Symbol = symbols.intern_value("command")
        self.result: Symbol = symbols.intern_value("result")
        self.present_id: Symbol = symbols.intern_value("present-id")
        self.io: Symbol = symbols.intern_value("io")
        self.input_link: Symbol = symbols.intern_value("input-link")
        self.output_link: Symbol = symbols.intern_value("output-link")
        self.attribute: Symbol = symbols.intern_value("attribute")
        self.impasse: Symbol = symbols.intern_value("impasse")
        self.choices: Symbol = symbols.intern_value("choices")
        self.quiescence: Symbol = symbols.intern_value("quiescence")
        self.t: Symbol = symbols.intern_value("t")
        self.impasse_values = Stack[Symbol]()
        for constants in IMPASSE_AUGMENTATIONS:
            for constant in constants:
                self.impasse_values.push(symbols.intern_value(constant))


class GoalStack:
    """Owns the Goal records and their queues.

    Creates and removes states, and installs operators.
    """

    def __init__(
        self,
        memory: WorkingMemory,
        reachability: Reachability,
        instantiations: InstantiationManager,
        match_set: MatchSet,
        network: Network,
    ) -> None:
        self.symbols: SymbolTable = memory.symbols
        self.memory = memory
        self.reachability = reachability
        self.instantiations = instantiations
        self.match_set = match_set
        self.network = network
        self.reinforcement_hook = ReinforcementHook()
        self.predefined = PredefinedSymbols(memory.symbols)
        self.pool = Pool(Goal)
        self.queue_pool = Pool(InstantiationQueue)
        self.goals_by_level = Stack[Goal]()
        self.goals_by_level.push(NULL)
        self.bottom: Goal = NULL
        self.input_link: Symbol = NULL
        self.output_link: Symbol = NULL
        # The number of the next episode.
        self.present_id: Symbol = memory.symbols.intern_integer(1)
        self.last_goal_number = 0

    @never_raises
    def get_goal(self, level: int) -> Goal:
        """Return the goal at `level`, or NULL if there is none."""
        return self.goals_by_level.items[level] if level < self.goals_by_level.size else NULL

    @never_raises
    def find_dependent_goal(self, wme: Wme) -> Goal:
        """Return the highest goal whose GDS contains `wme`, or NULL."""
        goal = self.bottom if wme.gds_goal_number else NULL
        while goal and goal.number != wme.gds_goal_number:
            goal = goal.parent
        return goal

    def push_goal(self, impasse: int) -> Goal:
        """Create and return a new bottom goal of type `impasse` (NO_IMPASSE for the top state)."""
        goal = self.push_empty_goal(self.symbols.create_identifier(ord("S")), impasse)
        self.add_state_wmes(goal)
        return goal

    def push_empty_goal(self, state: Symbol, impasse: int) -> Goal:
        """Implement `push_goal`, except for the WMEs. Consumes one reference to `state`."""
        goal = self.pool.allocate_record()
        self.last_goal_number = self.last_goal_number % HASH_MASK + 1
        # The top state has no GDS, so it needs no number.
        goal.number = self.last_goal_number if self.goals_by_level.size > TOP_LEVEL else 0
        goal.level = self.goals_by_level.size
        goal.impasse = impasse
        goal.parent = self.bottom
        if goal.parent:
            goal.parent.child = goal
        self.bottom = goal
        self.goals_by_level.push(goal)
        goal.elaboration_queue = self.queue_pool.allocate_record()
        goal.application_queue = self.queue_pool.allocate_record()
        goal.retraction_queue = self.queue_pool.allocate_record()
        goal.id = state
        state.goal = goal
        state.level = state.last_reachable_level = goal.level
        state.rank = STATE_RANK
        goal.proposal_slot = self.memory.acquire_slot(
            state, self.symbols.operator, self.symbols.wildcard, True
        )
        self.memory.add_architectural_wme(
            self.network.planner.root, self.network.planner.state_attribute, state
        )
        return goal

    def add_state_wmes(self, goal: Goal) -> None:
        """Add the architectural WMEs of the new state of `goal`."""
        predefined = self.predefined
        state = goal.id
        self.memory.add_architectural_wme(state, predefined.type, predefined.state)
        superstate = goal.parent.id if goal.parent else predefined.nil
        goal.superstate_wme = self.memory.add_architectural_wme(
            state, predefined.superstate, superstate
        )
        goal.reward_link = self.add_architectural_object(state, predefined.reward_link, ord("R"))
        epmem_link = self.add_memory_link(state, predefined.epmem, ord("E"))
        self.memory.add_architectural_wme(epmem_link, predefined.present_id, self.present_id)
        self.add_memory_link(state, predefined.smem, ord("L"))
        if goal.impasse == NO_IMPASSE:
            io = self.add_architectural_object(state, predefined.io, ord("I"))
            self.input_link = self.add_architectural_object(io, predefined.input_link, ord("I"))
            self.output_link = self.add_architectural_object(io, predefined.output_link, ord("I"))
        else:
            values = predefined.impasse_values.items
            offset: int = 3 * goal.impasse
            self.memory.add_architectural_wme(state, predefined.attribute, values[offset])
            self.memory.add_architectural_wme(state, predefined.impasse, values[offset + 1])
            self.memory.add_architectural_wme(state, predefined.choices, values[offset + 2])
            self.memory.add_architectural_wme(state, predefined.quiescence, predefined.t)

    def add_architectural_object(
        self, identifier: Symbol, attribute: Symbol, letter: int
    ) -> Symbol:
        """Add a new identifier under `attribute` of `identifier`. Return a borrowed reference."""
        new_identifier = self.symbols.create_identifier(letter)
        self.memory.add_architectural_wme(identifier, attribute, new_identifier)
        self.symbols.release_symbol(new_identifier)
        return new_identifier

    def add_memory_link(self, state: Symbol, attribute: Symbol, letter: int) -> Symbol:
        """Add a long-term memory link with ^command and ^result to `state`, and return it."""
        link = self.add_architectural_object(state, attribute, letter)
        self.add_architectural_object(link, self.predefined.command, ord("C"))
        self.add_architectural_object(link, self.predefined.result, ord("R"))
        return link

    def set_present_id(self, number: int) -> None:
        """Set ^epmem.present-id to `number` on all current and future states."""
        present_id = self.symbols.intern_integer(number)
        self.symbols.release_symbol(self.present_id)
        self.present_id = present_id
        for level in range(TOP_LEVEL, self.goals_by_level.size):
            link = self.memory.find_architectural_link(
                self.get_goal(level).id, self.predefined.epmem
            )
            if link:
                self.memory.set_architectural_value(
                    link.value, self.predefined.present_id, present_id
                )

    @never_raises
    def is_structural(self, wme: Wme) -> bool:
        """Return whether the kernel stores a pointer to `wme` or to its value."""
        goal = wme.id.goal
        if goal and (wme is goal.superstate_wme or wme is goal.operator_wme):
            return True
        if goal and wme.is_architectural:
            return wme.value is goal.reward_link or wme.attribute is self.predefined.io
        if wme.value is self.input_link:
            return wme.attribute is self.predefined.input_link
        return wme.value is self.output_link and wme.attribute is self.predefined.output_link

    def set_state_learning(self, state: Identifier, is_enabled: bool) -> bool:
        """Mark `state` force-learn if `is_enabled`, else dont-learn.

        Return False if it is not a state.
        """
        goal = self.symbols.resolve_identifier(state).goal
        if goal and is_enabled:
            goal.force_learn = True
        elif goal:
            goal.dont_learn = True
        return goal is not NULL

    def install_operator(self, goal: Goal, proposal: Preference) -> None:
        """Make the value of `proposal` the operator of `goal`, and retain its instantiation."""
        goal.operator_wme = self.memory.add_architectural_wme(
            goal.id, self.symbols.operator, proposal.wme.value
        )
        goal.proposal = proposal
        proposal.instantiation.reference_count += 1

    def remove_operator(self, goal: Goal) -> None:
        """Remove the selected operator of `goal`, if any, and release its selection knowledge."""
        if not goal.operator_wme:
            return
        self.memory.remove_architectural_support(goal.operator_wme)
        goal.operator_wme = NULL
        if goal.selection_knowledge:
            self.instantiations.release_selection_knowledge(goal.selection_knowledge)
            goal.selection_knowledge = NULL
        self.instantiations.release_deferred(goal.proposal.instantiation)
        goal.proposal = NULL
        self.instantiations.free_unreferenced()

    def undo_decision(self, goal: Goal) -> None:
        """Remove the operator and the substates of `goal`, and mark it for a new decision."""
        self.remove_operator(goal)
        self.remove_substates(goal)
        self.instantiations.mark_goal_changed(goal)

    def remove_substates(self, goal: Goal) -> None:
        """Remove all goals below `goal`, bottom first."""
        while self.bottom is not goal:
            self.remove_state_wmes(self.bottom)
            self.pop_goal()

    def remove_state_wmes(self, goal: Goal) -> None:
        """Remove the operator, instantiations and architectural WMEs of `goal`."""
        self.reinforcement_hook.handle_goal_removal(goal)
        planner = self.network.planner
        state_slot = self.memory.find_slot(
            planner.root, planner.state_attribute, self.symbols.wildcard, False
        )
        self.memory.remove_architectural_support(self.memory.find_wme(state_slot, goal.id))
        self.remove_operator(goal)
        while goal.instantiations:
            instantiation = goal.instantiations
            instantiation.reference_count += 1
            self.instantiations.unlink_from_goal(instantiation)
            self.instantiations.retract_instantiation_preferences(instantiation)
            if instantiation.token or instantiation.queue:
                self.network.detach_instantiation(instantiation)
            self.instantiations.release_instantiation(instantiation)
        slot = goal.id.slots
        while slot:
            wme: Wme = slot.wmes
            while wme:
                if wme.is_architectural:
                    self.memory.remove_architectural_support(wme)
                wme = wme.next
            slot = slot.next
        goal.id.goal = NULL
        self.reachability.mark_orphan(goal.id)

    def pop_goal(self) -> None:
        """Free the bottom goal. `remove_state_wmes` must be called first."""
        goal = self.goals_by_level.pop()
        self.bottom = goal.parent
        if goal.level > TOP_LEVEL:
            goal.parent.child = NULL
        self.free_queue(goal.elaboration_queue)
        self.free_queue(goal.application_queue)
        self.free_queue(goal.retraction_queue)
        self.memory.release_slot(goal.proposal_slot)
        self.symbols.release_symbol(goal.id)
        self.pool.free_record(goal)

    def free_queue(self, queue: InstantiationQueue) -> None:
        """Discard the instantiations in `queue`, then free it."""
        while queue.head:
            self.network.detach_instantiation(queue.head)
        self.queue_pool.free_record(queue)
