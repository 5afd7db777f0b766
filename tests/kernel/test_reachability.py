"""Compares identifier levels and garbage collection with a graph search from each state."""

from random import Random

import pytest

from cogarch import Agent, Identifier, Object
from cogarch.kernel.backend import COMPILED

# The top state has an operator while ^job exists. Changing ^job removes every substate.
RULES = "sp {work (state <s> ^io.input-link.job <job>) --> (<s> ^operator <o> +)}"
ATTRIBUTES = ("a", "b", "c")


def compute_expected_levels(states, links):
    """Return the level of each identifier that `links` connect to `states`.

    State levels are fixed.
    """
    levels = {state: level for level, state in enumerate(states, 1)}
    for state in states:
        frontier = [state]
        while frontier:
            parent = frontier.pop()
            for target in [field for link in links if link[0] == parent for field in link[1:]]:
                if isinstance(target, Identifier) and target not in levels:
                    levels[target] = levels[state]
                    frontier.append(target)
    return levels


class ReachabilityFuzzer:
    """Mutates links at random and compares working memory with a reference graph."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.agent = Agent()
        self.agent.add_rules(RULES)
        self.agent.on_input(self.change_links_randomly)
        self.links = set()
        self.objects = []
        self.collected_count = 0

    def change_links_randomly(self):
        random, states = self.random, self.agent.states
        for _ in range(random.choice([1, 1, 3, 12])):
            parent = random.choice(self.objects[-6:] * 3 + self.objects + states * 2)
            attribute, sample = random.choice(ATTRIBUTES), random.random()
            if sample < 0.3 and self.links:
                link = random.choice(sorted(self.links, key=str))
                self.links.remove(link)
                source, name, target = map(self.wrap_value, link)
                source.remove(name, target)
            elif sample < 0.6 or not self.objects:
                self.objects.append(parent.add(attribute, {"marked": "yes"}))
                self.links.add((parent.identifier, attribute, self.objects[-1].identifier))
            else:
                target = random.choice(states if random.random() < 0.1 else self.objects)
                if random.random() < 0.15:
                    attribute = random.choice(self.objects)
                parent.add(attribute, target)
                name = getattr(attribute, "identifier", attribute)
                self.links.add((parent.identifier, name, target.identifier))
        if len(states) > 4 and random.random() < 0.5:
            self.agent.input_link.remove("job")
            self.agent.input_link.add("job", self.agent.statistics.decisions)

    def wrap_value(self, value):
        return Object(self.agent.runtime, value) if isinstance(value, Identifier) else value

    def check_reachability(self):
        agent = self.agent
        states = [state.identifier for state in agent.states]
        # A removed state loses its WMEs, even if it has incoming links.
        self.links = {link for link in self.links if link[0].letter != "S" or link[0] in states}
        levels = compute_expected_levels(states, self.links)
        self.links = {link for link in self.links if link[0] in levels}
        reachable_objects = [item for item in self.objects if item.identifier in levels]
        self.collected_count += len(self.objects) - len(reachable_objects)
        self.objects = reachable_objects
        elements = agent.elements()
        marked = {element.identifier for element in elements if element.attribute == "marked"}
        assert marked == {item.identifier for item in reachable_objects}
        link_elements = [
            element
            for element in elements
            if element.attribute in ATTRIBUTES or isinstance(element.attribute, Identifier)
        ]
        assert {element[:3] for element in link_elements} == self.links
        if not COMPILED:  # Compiled records are not accessible from Python.
            get_symbol = agent.runtime.kernel._symbols.resolve_identifier
            assert {item: get_symbol(item).level for item in levels} == levels

    def run_decisions(self, decision_count=40):
        """Run `decision_count` decisions, checking each phase.

        Return the number of collected objects.
        """
        for _ in range(5 * decision_count):
            self.agent.run(phases=1)
            self.check_reachability()
        return self.collected_count


@pytest.mark.parametrize("seed", range(6))
def test_identifiers_exist_exactly_while_reachable_from_state(seed):
    assert ReachabilityFuzzer(seed).run_decisions() > 0


@pytest.mark.parametrize("link", ["(<old> ^next <new>)", "(<new> ^next <old>)"])
def test_extending_linked_list_requires_no_reachability_search(link):
    agent = Agent()
    agent.add_rules(f"""
    sp {{begin :o-support (state <s> ^superstate nil) --> (<s> ^first <o> ^last <o>)}}
    sp {{grow (state <s> ^last <old>) --> (<s> ^operator <o> +)}}
    sp {{apply (state <s> ^operator <o> ^last <old>) --> (<s> ^last <old> - <new>) {link}}}
    """)
    visited_stack = agent.runtime.kernel._goal_stack.reachability.visited
    for _ in range(50):
        agent.run(1)
        agent.runtime.kernel.check_invariants()
    # 16 is the initial capacity.
    assert agent.statistics.elements > 50 and visited_stack.capacity == 16
