"""Differential test: random agents have the same phases and working memory as in Soar.

Both engines must remove the same substates, and the comparison continues after each removal. An
episode ends early only at one of three differences that docs/reference/soar.md lists. Both engines
are then reinitialized, and the next episode is compared.
"""

import re
from collections import Counter, defaultdict
from random import Random

import pytest
from kernel.random_agents import PERSISTENT_ATTRIBUTES, SETUP, TICK_COUNT, RandomAgent
from support.soar_reference import run_on_soar

from cogarch import Agent, events

pytestmark = pytest.mark.filterwarnings("ignore:.*duplicates:cogarch.CogarchWarning")

STOP_PHASES = ("input", "propose", "decision", "apply", "output")
SETTINGS = [
    *SETUP.strip().splitlines(),
    "trace 0",
    "trace --phases",
    "trace --gds",
    "trace --consistency",
]
EPISODE_COUNT = 3
PRINT_COMMANDS = ["print --exact --internal (* ^* *)", "print --exact --internal (* ^* * +)"]
WME_PATTERN = re.compile(r"\(\d+: (\S+) \^(\S+) ([^\s)]+)( \+)?\)")
IDENTIFIER_PATTERN = re.compile(r"[A-Z]\d+")
PHASE_PATTERN = re.compile(r"--- (inp|pro|dec|app|out)\w+ phase", re.IGNORECASE)
REMOVAL_PATTERN = re.compile(r"Removing state (S\d+)\b.*?\(\d*:? ?\S+ \^(\S+) ([^\s)]+)")


def generate_rules(seed):
    """Return a random agent's rules, plus some whose substates depend on WMEs that ticks remove."""
    agent = RandomAgent(seed)
    random = agent.random
    for tick in range(1, TICK_COUNT + 1):
        agent.add_rule("open", 1, f"(<s> -^io.input-link.tick {tick})", f"(<s> ^open {tick})")
    for index in range(random.randint(1, 3)):
        level = random.choice([2, 3])
        # The dependency is direct, or through an i-supported copy.
        source = f"(<t> ^open {agent.choose_tick()})"
        if random.random() < 0.5:
            agent.add_rule("copy", level, source, f"(<s> ^copy {index})")
            source = f"(<s> ^copy {index})"
        conditions = f"{source} {agent.generate_conditions(level, 1)}"
        action = f"(<s> ^{random.choice(PERSISTENT_ATTRIBUTES)} {agent.choose_value()})"
        agent.add_rule("persist", level, conditions, action)
        agent.rules[-1] = agent.rules[-1].replace("(state", ":o-support (state")
    return agent.rules


def generate_episode(random):
    """Return the steps of one episode. A step is a list of commands that ends with a run."""
    steps = [["soar init", f"soar stop-phase {random.choice(STOP_PHASES)}", "run 1"]]
    for tick in range(1, TICK_COUNT + 1):
        for index in range(3):
            step = [] if index else [f"wm add I2 ^tick {tick}"]
            if random.random() < 0.1:
                step.append(f"soar stop-phase {random.choice(STOP_PHASES)}")
            step.append(random.choice(["run 1", f"run {random.randint(1, 7)} --phase"]))
            steps.append(step)
    return steps


def canonicalize_wmes(elements):
    """Return `elements` as a multiset, with each identifier replaced by a neighborhood hash."""
    labels = {
        name: 0 for element in elements for name in element if IDENTIFIER_PATTERN.fullmatch(name)
    }
    for _ in range(4):
        neighbor_hashes = defaultdict(list)
        for element in elements:
            element_hash = hash(tuple(labels.get(name, name) for name in element))
            neighbor_hashes[element[0]].append((0, element_hash))
            neighbor_hashes[element[2]].append((2, element_hash))
        labels = {name: hash(tuple(sorted(neighbor_hashes[name]))) for name in labels}
    return Counter(tuple(labels.get(name, name) for name in element) for element in elements)


class StepResult:
    """The phases, GDS removals and final WMEs in the `outputs` of a step and PRINT_COMMANDS."""

    def __init__(self, outputs, had_uncommitted_removals=False):
        *_, trace, wme_text, proposal_text = outputs
        self.phases = [phase.lower() for phase in PHASE_PATTERN.findall(trace)]
        self.removals = [
            (state, attribute, IDENTIFIER_PATTERN.sub("identifier", value))
            for state, attribute, value in REMOVAL_PATTERN.findall(trace)
        ]
        self.wmes = set(WME_PATTERN.findall(wme_text + proposal_text))
        # If a failed consistency check ends a phase, Soar retracts the removed substate's
        # preferences, but their WMEs remain until its next propose phase.
        _, message, later_trace = trace.rpartition("is inconsistent.")
        self.has_uncommitted_removals = (bool(message) or had_uncommitted_removals) and (
            set(PHASE_PATTERN.findall(later_trace)) <= {"Out", "Inp"}
        )

    def matches_soar(self, expected):
        """Return whether this equals Soar's `expected`, apart from its uncommitted removals."""
        if not expected.has_uncommitted_removals:
            return self.get_behavior() == expected.get_behavior()
        return self.get_behavior()[:2] == expected.get_behavior()[:2] and (
            Counter(wme[1] for wme in self.wmes) <= Counter(wme[1] for wme in expected.wmes)
        )

    def get_behavior(self):
        """Return what both engines must agree on.

        The names of the states show each removal. The reported cause is incidental if there are
        several in one elaboration cycle.
        """
        states = {name for name, attribute, *_ in self.wmes if attribute == "superstate"}
        return self.phases, states, canonicalize_wmes(self.wmes)


class PersistentElementCounter:
    """Counts the persistent elements that have been added to each state and its new objects."""

    def __init__(self, agent):
        self.counts = Counter()
        self.owners = {}
        self.kernel = agent.runtime.kernel
        self.kernel.add_listener(events.PreferenceChanged, self.count_preference)

    def count_preference(self, event):
        preference = event.preference
        if event.asserted and preference.sign == "+":
            owner = self.owners.get(preference.identifier, preference.identifier)
            if str(preference.value).startswith("N"):
                self.owners.setdefault(preference.value, owner)
            self.counts[owner.epoch, str(owner)] += preference.persistent

    def has_several(self, state):
        return self.counts[self.kernel.get_epoch(), state] > 1


def is_gds_difference(actual, expected, counter):
    """Return whether cogarch removed a state for a dependency that Soar's GDS can lack.

    Only the first persistent element of a state enters Soar's GDS.
    """
    return any(
        counter.has_several(removal[0]) and removal not in expected.removals
        for removal in actual.removals
    )


def is_lost_impasse(expected_results):
    """Return whether Soar, after a GDS removal, has a state no-change despite proposals."""
    wmes = expected_results[-1].wmes
    proposing_states = {state for state, _, _, sign in wmes if sign}
    return any(result.removals for result in expected_results) and any(
        (state, "attribute", "state", "") in wmes
        for state, attribute, parent, _ in wmes
        if attribute == "superstate" and parent in proposing_states
    )


def run_steps_on_soar(rule_lists, steps):
    """Return, for each of `rule_lists`, the StepResult of each of `steps`."""
    commands = [line for step in steps for line in step + PRINT_COMMANDS]
    results = []
    for outputs in run_on_soar([SETTINGS + rules + commands for rules in rule_lists]):
        remaining = iter(outputs[-len(commands) :])
        results.append([])
        for step in steps:
            is_pending = "soar init" not in step and results[-1][-1].has_uncommitted_removals
            step_outputs = [next(remaining) for _ in step + PRINT_COMMANDS]
            results[-1].append(StepResult(step_outputs, is_pending))
    return results


def is_order_dependent(rules, steps, actual, random):
    """Return whether Soar reaches `actual` after `steps` with `rules` in another load order."""
    rule_lists = [rules[::-1], *(random.sample(rules, len(rules)) for _ in range(8))]
    return any(actual.matches_soar(results[-1]) for results in run_steps_on_soar(rule_lists, steps))


def compare_with_soar(seed):
    """Compare the agent of `seed` with Soar, and return counts of what was compared."""
    random, rules = Random(seed), generate_rules(seed)
    episodes = [generate_episode(random) for _ in range(EPISODE_COUNT)]
    soar_results = iter(run_steps_on_soar([rules], sum(episodes, []))[0])
    agent = Agent()
    agent.add_rules("\n".join(SETTINGS + rules))
    counter = PersistentElementCounter(agent)
    counts = Counter()
    for episode, steps in enumerate(episodes):
        expected_results = [next(soar_results) for _ in steps]
        for index, (step, expected) in enumerate(zip(steps, expected_results, strict=True)):
            actual = StepResult([agent.command(line) for line in step + PRINT_COMMANDS])
            if not actual.matches_soar(expected):
                assert (
                    is_gds_difference(actual, expected, counter)
                    or is_lost_impasse(expected_results[: index + 1])
                    or is_order_dependent(rules, steps[: index + 1], actual, random)
                ), (
                    f"episode {episode}, step {index}: {step}",
                    (actual.phases, actual.removals, actual.wmes - expected.wmes),
                    (expected.phases, expected.removals, expected.wmes - actual.wmes),
                )
                counts["intentional differences"] += 1
                break
            counts["steps"] += 1
            counts["removals"] += len(actual.removals)
    return counts


def test_random_agent_behaves_as_in_soar(seed):
    assert compare_with_soar(seed)["steps"] >= EPISODE_COUNT
