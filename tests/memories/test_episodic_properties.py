"""Randomized tests that compare episodic memory with per-episode copies and brute-force search."""

import itertools
import pickle
from random import Random

import networkx
import pytest

from cogarch import Agent, Object

LINK_ATTRIBUTES, CONSTANT_ATTRIBUTES, VALUES = "ab", "xy", (1, 2, 1.0, "u")


def collect_state_facts(agent):
    """Return the top state of `agent` as triples, without ^pool, ^epmem and ^smem."""
    facts, visited = set(), [agent.state]
    for owner in visited:
        for attribute, value in owner.items():
            if attribute not in ("pool", "epmem", "smem"):
                is_object = isinstance(value, Object)
                facts.add((repr(owner), attribute, repr(value) if is_object else (repr(value),)))
                if is_object and value not in visited:
                    visited.append(value)
    return facts


def collect_episode_facts(agent, time):
    """Return episode `time` of `agent` as (node, attribute, value) triples."""
    graph = agent.episodic.graph(time)
    facts = {(owner, attribute, child) for owner, child, attribute in graph.edges(keys=True)}
    for node, node_data in graph.nodes(data=True):
        for attribute, values in node_data.items():
            values = values if isinstance(values, list) else [values]
            facts |= {(node, attribute, (repr(value),)) for value in values}
    return facts


def build_labeled_graph(facts):
    """Return `facts` as a graph with a labeled node for each fact and each constant."""
    graph = networkx.DiGraph()
    for owner, attribute, value in facts:
        graph.add_node((owner, attribute, value), label=attribute)
        graph.add_node(value, label=value if isinstance(value, tuple) else None)
        networkx.add_path(graph, [owner, (owner, attribute, value), value])
    return graph


def are_isomorphic(first_facts, second_facts):
    return networkx.is_isomorphic(
        build_labeled_graph(first_facts),
        build_labeled_graph(second_facts),
        lambda first_data, second_data: first_data == second_data,
    )


class RandomStateMutator:
    """Links and unlinks objects at random.

    The excluded attribute ^pool keeps them in working memory.
    """

    def __init__(self, seed):
        self.random = Random(seed)
        self.agent = Agent()
        self.agent.command("epmem --set exclusions pool")
        self.objects = [self.agent.state, *self.agent.state.add("pool", [{} for _ in range(4)])]

    def apply_random_changes(self):
        """Apply up to four random changes to the top state."""
        random, objects = self.random, self.objects
        for _ in range(random.randrange(5)):
            owner = random.choice([objects[0], *objects])
            attribute = random.choice(LINK_ATTRIBUTES + CONSTANT_ATTRIBUTES)
            # The replaced object remains while other objects link to it.
            if random.random() < 0.08:
                index = random.randrange(1, len(objects))
                objects[0].remove("pool", objects[index])
                objects[index] = objects[0].add("pool", {})
            elif owner.all(attribute) and random.random() < 0.5:
                owner.remove(attribute, random.choice(owner.all(attribute)))
            else:
                owner.add(
                    attribute, random.choice(objects if attribute in LINK_ATTRIBUTES else VALUES)
                )


@pytest.mark.parametrize("seed", range(4))
def test_each_episode_equals_top_state_at_recording_time(seed):
    mutator, expected_episodes = RandomStateMutator(seed), {}
    for _ in range(50):
        mutator.apply_random_changes()
        if mutator.random.random() < 0.1:
            mutator.agent.episodic.add({"a": {"x": 1, "b": {}}})
        expected_episodes[mutator.agent.episodic.record()] = collect_state_facts(mutator.agent)
    receiver = Agent()
    receiver.episodic.add({"b": {"y": 2}})
    receiver.absorb(mutator.agent.knowledge(episodic=True))
    unpickled_agent = pickle.loads(pickle.dumps(mutator.agent))
    for time, expected_facts in expected_episodes.items():
        assert are_isomorphic(collect_episode_facts(mutator.agent, time), expected_facts)
        assert collect_episode_facts(unpickled_agent, time) == collect_episode_facts(
            mutator.agent, time
        )
    for time in list(expected_episodes)[::7]:
        assert are_isomorphic(collect_episode_facts(receiver, time + 1), expected_episodes[time])


def generate_cue(random):
    """Return a random acyclic cue as a list of dicts in topological order, root first."""
    cue_objects = [{}]
    for _ in range(random.randint(1, 4)):
        index = random.randrange(len(cue_objects))
        attribute = random.choice(LINK_ATTRIBUTES + CONSTANT_ATTRIBUTES)
        values = cue_objects[index].setdefault(attribute, [])
        later_objects = cue_objects[index + 1 :]
        if attribute in CONSTANT_ATTRIBUTES:
            value = random.choice(VALUES)
        elif any(later_objects) and random.random() < 0.4:
            value = random.choice([cue_object for cue_object in later_objects if cue_object])
        else:
            cue_objects.append(value := {})
        if not any(value is existing_value for existing_value in values):
            values.append(value)
    return cue_objects


def convert_cue_to_triples(cue_objects):
    """Return `cue_objects` as (object index, attribute, value) triples."""
    index_by_id = {id(cue_object): index for index, cue_object in enumerate(cue_objects)}
    return [
        (
            owner,
            attribute,
            index_by_id[id(value)] if attribute in LINK_ATTRIBUTES else (repr(value),),
        )
        for owner, cue_object in enumerate(cue_objects)
        for attribute, values in cue_object.items()
        for value in values
    ]


def match_leaves(cue_objects, facts):
    """Return, for each leaf of `cue_objects`, whether it has a surface match in `facts`."""

    def get_values(owner, attribute):
        return {
            value
            for source, edge_attribute, value in facts
            if edge_attribute == attribute and source in nodes[owner]
        }

    nodes, cue = {0: {0}}, convert_cue_to_triples(cue_objects)
    for index in range(1, len(cue_objects)):
        nodes[index] = set.intersection(
            *(
                get_values(source, edge_attribute)
                for source, edge_attribute, target in cue
                if target == index
            )
        )
    return [
        value in get_values(owner, attribute)
        if attribute in CONSTANT_ATTRIBUTES
        else bool(nodes[value])
        for owner, attribute, value in cue
        if attribute in CONSTANT_ATTRIBUTES or not cue_objects[value]
    ]


def has_graph_match(cue_objects, facts):
    """Return whether `cue_objects` can be bound to distinct nodes of `facts`, by brute force."""
    nodes = {value for _, attribute, value in facts if attribute in LINK_ATTRIBUTES}
    cue = convert_cue_to_triples(cue_objects)
    for assignment in itertools.permutations(nodes, len(cue_objects) - 1):
        bindings = dict(enumerate((0, *assignment)))
        if all(
            (bindings[owner], attribute, bindings.get(target, target)) in facts
            for owner, attribute, target in cue
        ):
            return True
    return False


def find_best_match(episodes, positive_cue, negative_cue, times, prohibited):
    """Return the best (cardinality, is graph match, time) in `times` by brute force, or None."""
    leaf_matches = {
        time: (
            match_leaves(positive_cue, episodes[time]),
            match_leaves(negative_cue, episodes[time]),
        )
        for time in times
    }
    newest_candidate = max(
        (time for time in times if any(leaf_matches[time][0] + leaf_matches[time][1])), default=0
    )
    candidates = [time for time in times if time <= newest_candidate and time not in prohibited]
    ranks = [
        (
            sum(positive_matches) - sum(negative_matches),
            all(positive_matches)
            and not any(negative_matches)
            and has_graph_match(positive_cue, episodes[time]),
            time,
        )
        for time in candidates
        for positive_matches, negative_matches in [leaf_matches[time]]
    ]
    return max(ranks, default=None)


@pytest.mark.parametrize("seed", range(4))
def test_query_agrees_with_brute_force_search(seed):
    mutator, episodes, graph_match_count = RandomStateMutator(seed), {}, 0
    random, memory = mutator.random, mutator.agent.episodic
    for _ in range(90):
        mutator.apply_random_changes()
        time = memory.record()
        episodes[time] = collect_episode_facts(mutator.agent, time)
    for _ in range(40):
        positive_cue = generate_cue(random)
        negative_cue = generate_cue(random) if random.random() < 0.3 else [{}]
        after, before = random.choice([0, 0, 20]), random.choice([91, 91, 60, 500])
        prohibited = random.sample(range(1, 91), random.choice([0, 30]))
        times = range(after + 1, min(before, 91))
        actual = memory.query(
            positive_cue[0],
            without=negative_cue[0],
            before=before,
            after=after,
            prohibit=prohibited,
        )
        expected = find_best_match(episodes, positive_cue, negative_cue, times, prohibited)
        assert (actual and (actual.cardinality, actual.graph_match, actual.time)) == expected
        graph_match_count += bool(actual and actual.graph_match)
    assert 0 < graph_match_count < 40


def test_frequently_toggled_leaves_match_across_wide_windows():
    memory = Agent().episodic
    for count in range(1, 3001):
        memory.add({"two": count % 2, "three": count % 3, "rare": int(count % 1201 == 0)})
    assert memory.query({"two": 1, "three": 1, "rare": 1}).time == 1201
    assert memory.query({"two": [0, 1], "three": 2}, after=1)[:3] == (2999, 2, 2)
    assert memory.query({"two": 0}, without={"three": [0, 1, 2], "rare": 0}).time == 2402
