import random

import networkx
import numpy
import pytest

from cogarch import Agent, StaleError
from cogarch.memories.semantic.store import ConceptStore


def test_nested_dicts_become_linked_concepts():
    memory = Agent().semantic
    owner = {"name": "Ann"}
    owner["self"] = owner
    rex = memory.add({"age": numpy.int64(3), "likes": ["ball", 2.0], "owner": owner}, to="rex")
    memory.add_triples([("tom", "age", 7), ("tom", "fears", rex)])
    assert memory["rex"].to_dict() == {"age": 3, "likes": ["ball", 2.0], "owner": memory[2]}
    assert rex["owner"]["self"] == rex["owner"]
    assert memory.query({"fears": rex}) == memory.query({"age": ...}, math={"age": "max"})
    assert memory.query({"age": ...}, math={"age": {"less": 5}}) == [rex]
    assert memory.query({"age": ...}, without={"likes": "ball"}) == [memory["tom"]]
    assert memory.query({"age": ...}, prohibit=["tom"], limit=1) == [rex]
    memory.remove(rex, {"likes": ..., "age": 4})
    assert list(rex) == ["age", "owner"]


@pytest.mark.parametrize("value", [None, float("nan"), {1, 2}, [[1]], 10**5000], ids=type)
def test_invalid_constant_rejects_entire_addition(value):
    memory = Agent().semantic
    with pytest.raises(ValueError, match="cannot store"):
        memory.add({"fine": 1, "inner": {"bad": value}})
    assert len(memory) == 0


def test_concept_is_invalid_in_another_agent_or_after_clear():
    agent = Agent()
    concept = agent.semantic.add({"a": 1})
    with pytest.raises(ValueError, match="another agent"):
        agent.fork().semantic.add({"b": concept})
    agent.semantic.clear()
    agent.semantic.add({"a": 2})
    with pytest.raises(StaleError):
        concept.items()


def test_graph_round_trips_through_semantic_memory():
    memory = Agent().semantic
    graph = networkx.Graph([("hall", (1, 2))])
    graph.nodes["hall"]["lit"] = True
    concepts = memory.add_graph(graph, link="door")
    assert memory["hall"].to_dict() == {"lit": "true", "door": concepts[1, 2]}
    assert concepts[1, 2]["door"] == memory["hall"]
    memory_copy = Agent().semantic
    memory_copy.add_graph(memory.graph())
    assert networkx.utils.graphs_equal(memory_copy.graph(), memory.graph())
    assert sorted(memory_copy.graph().edges, key=str) == [("hall", 2, "door"), (2, "hall", "door")]


@pytest.mark.parametrize("seed", range(5))
def test_index_order_agrees_with_full_sort(seed):
    generator, store = random.Random(seed), ConceptStore()
    facts = [(attribute, value) for attribute in "ab" for value in (1, (1.0,), "x")]
    for _ in range(3000):
        concept = store.ensure_concept(generator.randint(1, 25))
        sampled_facts = generator.sample(facts, generator.randint(1, 3))
        match generator.randrange(6):
            case 0:
                store.add_facts(concept, sampled_facts)
            case 1:
                store.remove_facts(concept, concept.find_facts(sampled_facts))
            case 2 if concept.number > 8:
                store.retain_facts(concept, sampled_facts)
                store.set_activation(concept, generator.randrange(4))
                store.add_facts(concept, sampled_facts)
            case 3 | 4 if concept.number > 8:
                store.set_activation(concept, generator.randrange(4))
            case 5:
                feature = generator.choice([*facts, ("a", None)])
                matching_concepts = [
                    candidate
                    for candidate in store.concepts.values()
                    if candidate.find_facts([feature])
                ]
                serials = store.feature_index.get(feature, {})
                matching_concepts.sort(
                    key=lambda candidate: (
                        -1 if candidate.activation is None else candidate.activation,
                        serials[candidate.number],
                    )
                )
                assert (
                    list(store.iter_by_activation(feature)) if serials else []
                ) == matching_concepts[::-1]


def test_prohibit_accepts_single_concept():
    memory = Agent().semantic
    rex, fay = (memory.add({"kind": "dog"}, to=name) for name in ("rex", "fay"))
    for name in fay, "fay", fay.number:
        assert memory.query({"kind": "dog"}, prohibit=name) == [rex]
