"""In a random graph, replay reports each changed choice of a node, and no elaboration."""

from random import Random

from cogarch import Agent
from cogarch.world.recording import Recorder
from cogarch.world.replay import replay

CHOICE_RULES = """
sp {{propose (state <s> ^superstate nil ^node <n>) (<n> ^{path} {label})
    --> (<s> ^operator <o> +) (<o> ^name take ^it <n>)}}
sp {{apply (state <s> ^operator.name take) --> (halt)}}
"""
ELABORATIONS = (
    "sp {a (state <s> ^superstate nil) --> (<s> ^other <n1> <n2> <o> <k>)}",
    "sp {b (state <s> ^node <n>) (<n> ^color red) --> (<n> ^warm yes ^color orange)}",
    "sp {c (state <s> ^node <n>) (<n> ^edge <m>) --> (<m> ^source <n>)}",
    "sp {d (state <s> ^operator <o> +) (<o> ^it <n>) --> (<n> ^note <n2>) (<n2> ^for <o>)}",
    "sp {e (state <s> ^node <n>) (<n> ^color blue) --> (<n> ^edge <n2>) (<n2> ^fresh yes)}",
)


def generate_graph_rule(rng, node_count, path):
    """Return a rule that creates `node_count` linked nodes, each with its index at `path`."""
    actions = []
    for index in range(node_count):
        cells = " ".join(map(str, range(rng.choice([1, 30]))))
        edges = " ".join(f"<n{rng.randrange(node_count)}>" for _ in range(rng.randint(1, 3)))
        actions.append(
            f"(<s> ^node <n{index}>) (<n{index}> ^{path} {index} ^cell {cells} ^edge {edges}"
            f" ^color {rng.choice(['red', 'blue'])})"
        )
    return f"sp {{graph (state <s> ^superstate nil) --> {' '.join(actions)}}}"


def test_only_a_changed_choice_is_a_divergence(seed, tmp_path):
    rng, rule_file = Random(seed), tmp_path / "graph.soar"
    node_count, path = rng.randint(2, 12), "key." * rng.randrange(5) + "label"
    graph_rule = generate_graph_rule(rng, node_count, path)
    recorded_label, other_label = rng.sample(range(node_count), 2)
    rule_file.write_text(graph_rule + CHOICE_RULES.format(path=path, label=recorded_label))
    agent = Agent(rule_file, seed=seed)
    with Recorder(agent) as recorder:
        agent.run(2)
    elaborations = "\n".join(rng.sample(ELABORATIONS, rng.randrange(4)))
    for label in recorded_label, other_label:
        choice_rules = CHOICE_RULES.format(path=path, label=label)
        rule_file.write_text(elaborations + graph_rule + choice_rules)
        result = replay(recorder.recording)
        assert (result.departure is None) == (label == recorded_label), str(result)
