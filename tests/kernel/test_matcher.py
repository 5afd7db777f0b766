"""Compares the Rete with a naive matcher under random changes to working memory and rules."""

from collections import Counter
from random import Random
from typing import NamedTuple

import pytest
from kernel.naive_matcher import CONSTANTS, ConditionGenerator, NaiveMatcher
from support.scripted_agent import raise_fanout_estimate

from cogarch import Agent, events

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")

BASE_RULES = """
soar wait-snc on
sp {offer (state <s> ^superstate nil ^offer <o>) --> (<s> ^operator <o> +)}
"""


class Workload(NamedTuple):
    """The size parameters of one randomized comparison."""

    node_count: int
    property_count: int
    rule_count: int
    rule_size: int
    unconnected_probability: float
    round_count: int


WORKLOADS = {
    "varied": Workload(
        node_count=4,
        property_count=2,
        rule_count=8,
        rule_size=4,
        unconnected_probability=0.06,
        round_count=10,
    ),
    # One beta node has joins on more than 32 attributes.
    "wide": Workload(
        node_count=3,
        property_count=60,
        rule_count=90,
        rule_size=1,
        unconnected_probability=0,
        round_count=4,
    ),
    # Lookups by value are cheaper than scans, and many tokens subscribe to one attribute.
    "dense": Workload(
        node_count=14,
        property_count=2,
        rule_count=5,
        rule_size=3,
        unconnected_probability=0,
        round_count=6,
    ),
}


class MatcherFuzzer:
    """Mutates an agent at random and compares its matches and firings with NaiveMatcher."""

    def __init__(self, workload, seed):
        self.workload, self.random = workload, Random(seed)
        self.links = ["a", "b"]
        self.properties = [f"p-{number}" for number in range(workload.property_count)]
        self.condition_generator = ConditionGenerator(
            self.random, self.links, self.properties, workload.unconnected_probability
        )
        self.agent = Agent(seed=seed, functions={"note": lambda name: None})
        self.agent.add_rules(BASE_RULES)
        self.agent.on_input(self.change_wmes_randomly)
        self.firings = []
        self.agent.listen(self.firings.append, events.Fired)
        self.rules, self.created_rule_count = {}, 0
        self.compared_state = None
        self.expected_matches = Counter()
        # Matches that have fired and have matched continuously since.
        self.fired_matches = Counter()
        # Fired matches that no longer match, but may not have retracted yet.
        self.blocked_matches = Counter()
        self.firing_count = 0

    def add_rule(self):
        self.created_rule_count += 1
        name = f"rule-{self.created_rule_count}"
        scope = self.condition_generator.generate_rule(self.workload.rule_size)
        self.agent.add_rules(f"sp {{{name} {scope} --> (note {name})}}")
        self.rules[name] = scope

    def change_rules_randomly(self):
        random = self.random
        excised_fraction = random.choice([0, 0.2, 0.2, 1])
        for name in random.sample(list(self.rules), round(excised_fraction * len(self.rules))):
            self.agent.excise(name)
            del self.rules[name]
        while len(self.rules) < self.workload.rule_count:
            self.add_rule()

    def change_wmes_randomly(self):
        random, state = self.random, self.agent.state
        nodes = state.all("node")
        while len(nodes) < self.workload.node_count:
            values = {name: random.choice(CONSTANTS) for name in self.properties[::2]}
            nodes.append(state.add("node", {**values, "key": random.choice(self.properties)}))
        removed_items = set()  # Removals become visible only after the input phase.
        for _ in range(random.randint(0, 4 * len(nodes))):
            node, sample = random.choice(nodes), random.random()
            if sample < 0.3 and node.items():
                index = random.randrange(len(node.items()))
                if (node, index) not in removed_items:
                    removed_items.add((node, index))
                    node.remove(*node.items()[index])
            elif sample < 0.55:
                node.add(random.choice(self.links), random.choice(nodes))
            elif sample < 0.6:
                node.add(random.choice([*nodes, *CONSTANTS]), random.choice([*nodes, *CONSTANTS]))
            else:
                node.add(random.choice(self.properties), random.choice(CONSTANTS))
        for attribute in ("offer", "node"):
            if state.all(attribute) and random.random() < 0.4:
                state.remove(attribute, random.choice(state.all(attribute)))
        if random.random() < 0.6:
            state.add("offer", random.choice(nodes))

    def force_replanning(self):
        """Trigger replanning, which a small working memory never creates enough tokens to cause."""
        attribute = self.random.choice(["node", *self.links, *self.properties[:2]])
        raise_fanout_estimate(self.agent, attribute, self.random.choice([2, 9, 70, 500]))
        self.agent.runtime.kernel._network.tokens.tokens_until_replan = self.random.randint(-1, 20)

    def compare_matches(self):
        elements = self.agent.elements()
        state = ([element.timetag for element in elements], list(self.rules))
        if self.compared_state != state:
            self.compared_state, naive_matcher = state, NaiveMatcher(elements)
            self.expected_matches = Counter(
                (name, scope.sort_by_source_order(timetags))
                for name, scope in self.rules.items()
                for timetags in naive_matcher.iter_matches(scope, {})
            )
        actual_matches = Counter(
            get_match_key(name, match)
            for name in self.rules
            for match in self.agent.runtime.kernel.list_matches(name)
        )
        mismatches = (actual_matches - self.expected_matches) + (
            self.expected_matches - actual_matches
        )
        assert not mismatches, self.agent.rule(min(mismatches)[0])

    def run_elaboration(self):
        self.agent.run(elaborations=1)
        new_firings = Counter(
            get_match_key(*firing) for firing in self.firings if firing.rule != "offer"
        )
        self.firings.clear()
        self.firing_count += new_firings.total()
        assert not new_firings - (self.expected_matches - self.fired_matches), (
            "fired twice, or without a match"
        )
        self.fired_matches += new_firings
        self.check_firings()

    def check_firings(self):
        """Compare the matches, and at quiescence assert that every expected match has fired."""
        self.compare_matches()
        self.blocked_matches += self.fired_matches - self.expected_matches
        self.fired_matches &= self.expected_matches
        if not any(self.agent.runtime.kernel.get_match_set().values()):
            assert not self.expected_matches - self.fired_matches - self.blocked_matches, (
                "a match did not fire"
            )
            self.fired_matches, self.blocked_matches = self.expected_matches.copy(), Counter()

    def run_rounds(self):
        """Run all rounds of the workload and return the number of firings."""
        # Add the first rules to either an empty or a populated working memory.
        self.agent.run(phases=self.random.randint(0, 1))
        for _ in range(self.workload.round_count):
            self.change_rules_randomly()
            self.check_firings()
            for _ in range(self.random.randint(2, 9)):
                if self.random.random() < 0.2:
                    self.force_replanning()
                self.run_elaboration()
        return self.firing_count


def get_match_key(rule_name, elements):
    return rule_name, tuple(element.timetag for element in elements)


@pytest.mark.parametrize(
    ("workload_name", "seed_count"), [("varied", 8), ("wide", 2), ("dense", 5)]
)
def test_matches_equal_naive_matcher_and_fire_once(workload_name, seed_count):
    fuzzers = (MatcherFuzzer(WORKLOADS[workload_name], seed) for seed in range(seed_count))
    assert sum(fuzzer.run_rounds() for fuzzer in fuzzers) > 10 * seed_count


def test_rule_exceeding_max_matches_is_reported_and_excised():
    agent = Agent()
    agent.add_rules("""
        soar max-matches 2000
        sp {linear (state <s> ^n <a>) --> (<s> ^seen <a>)}
        sp {quartic (state <s> ^go ^n <a> ^n <b> ^n <c> ^n <d>) --> (<s> ^sum (+ <a> <b> <c> <d>))}
        sp {start (state <s> ^seen) --> (<s> ^go yes)}
    """)
    agent.state.add("n", list(range(30)))
    [error] = agent.run(1).errors
    assert "quartic" in error and agent.rules == ["linear", "start"]
