"""Whatever an agent prints or exports loads again, to an equal result."""

from random import Random

import pytest

from cogarch import Agent, CommandError
from cogarch.language.printing import format_command_constant, format_constant
from cogarch.models import Tree, tree_rules
from cogarch.runtime.settings import SETTING_DEFINITIONS

FRAGMENTS = [
    *"|\\\"'{}()[]<>^#;.,+-=~!@$&*/:%? \t\n\r\0\x1a\x85\u00a0\u2028\ufeff\udc80é日😀aZ09",
    *"\r\n \\\n --> <x> << >> <> state impasse nil S1 1e5 1.0 -3 .5 inf nan sp :chunk".split(" "),
]
NUMBERS = [0, -1, 7, 2**63, -(10**40), 0.0, -2.5, 0.1 + 0.2, 1e16, 1e22, -1.7e308, 5e-324, 1e-7]
RELATIONS = ["<>", "<", ">=", "<=>"]

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")


def generate_string(random):
    return "".join(random.choices(FRAGMENTS, k=random.choice([0, 1, 1, 1, 2, 3, 5])))


def generate_constant(random):
    return random.choice(NUMBERS) if random.random() < 0.3 else generate_string(random)


def generate_literal(random):
    return format_constant(generate_constant(random))


def generate_negation(random, depth=0):
    """Return a negation on <in>, which may test the bound variables <a> and <v>."""
    terms = ["<a>", "<v>", generate_literal(random)]
    test = random.choice(
        [
            random.choice(terms),
            f"{{ {random.choice(terms[:2])} {random.choice(RELATIONS)} {random.choice(terms)} }}",
            f"{{ <n{depth}> {random.choice(RELATIONS)} {random.choice(terms)} }}",
            f"{{ {random.choice(terms)} << {terms[2]} {generate_literal(random)} >> }}",
            f"{{ {random.choice(terms)} {random.choice(terms)} }}",
            f"{{ {random.choice(['$', '@+', '@-'])} {random.choice(terms[:2])} }}",
        ]
    )
    nested = generate_negation(random, depth + 1) if random.random() < 0.3 else ""
    return f"-{{(<in> ^absent{random.choice(['', '.part'])} {test}) {nested}}}"


def generate_learning_rules(random):
    """Return rules with unusual names, from which chunks and template rules are generated."""
    names = [format_constant(f"{generate_string(random)}{index}") for index in range(3)]
    marker = random.choice(["", "$"])
    tests = f"(<in> ^{{ {marker} <a> }} {{ {marker} <v> }}) {generate_negation(random)}"
    value = random.choice(["<v>", "(concat <v> <a>)", generate_literal(random)])
    flags = random.choice(["", ":o-support", ":interrupt", ":default"])
    documentation = "".join(f"\\u{{{ord(character):x}}}" for character in generate_string(random))
    return f"""chunk always
    sp {{{names[0]} "{documentation}" {flags} (state <s> ^io.input-link <in>)
        --> (<s> ^operator <o> +) (<o> ^{generate_literal(random)} {generate_literal(random)})}}
    sp {{{names[1]} :template (state <s> ^io.input-link <in> ^operator <o> +) {tests}
        --> (<s> ^operator <o> = {format_constant(random.choice(NUMBERS))})}}
    sp {{{names[2]} (state <s> ^superstate <top>) (<top> ^io.input-link <in>) {tests}
        --> (<top> ^result <new>) (<new> ^<a> {value})}}"""


def run_episode(agent, inputs):
    """Run `agent` on the (attribute, value) pairs `inputs`, and return its ^result contents."""
    agent.reset()
    for attribute, value in inputs:
        agent.input_link.add(attribute, value)
    while agent.statistics.decisions < 4:
        agent.run(1)
    return {repr(result.to_dict()) for result in agent.state.all("result")}


def format_rules(agent):
    return {name: agent.rule(name) for name in agent.rules}


def read_sorted_lines(path):
    return sorted(path.read_bytes().split(b"\n"))


def reload_rule_file(agent, directory):
    """Save `agent` as a rule file in `directory`, and return a new agent that loads the file."""
    agent.command(f'save agent --force "{directory / "agent.soar"}"')
    return Agent(directory / "agent.soar", output=lambda text: None)


def test_printed_and_saved_rules_load_again(seed, tmp_path):
    random = Random(seed)
    agent = Agent(seed=0, output=lambda text: None)
    agent.add_rules(generate_learning_rules(random))
    inputs = [(generate_constant(random), generate_constant(random)) for _ in range(3)]
    results = run_episode(agent, inputs)
    assert agent.chunks
    printed_agent = Agent(output=lambda text: None)
    printed_agent.add_rules(agent.command("print --all --full"))
    internal_agent = Agent()
    internal_agent.add_rules(agent.command("print --all --full --internal"))
    assert sorted(internal_agent.rules) == sorted(agent.rules)
    for loaded_agent in (printed_agent, reload_rule_file(agent, tmp_path)):
        assert format_rules(loaded_agent) == format_rules(agent)
        assert loaded_agent.chunks == agent.chunks
        loaded_agent.command("chunk never")
        assert run_episode(loaded_agent, inputs) == results


def test_exported_semantic_memory_loads_again(seed, tmp_path):
    random = Random(seed)
    agent = Agent()
    for index in range(4):
        facts = [f"^{generate_literal(random)} {generate_literal(random)}" for _ in range(4)]
        alias = format_constant(f"{generate_string(random)}alias{index}")
        subject = random.choice(["<x>", f"@{alias}"])
        weight = random.choice(["", "(0.25)", "(1.0e-7)"])
        agent.add_rules(f"smem --add {{({subject} {' '.join(facts)} ^link <y> {weight})}}")
    agent.command(f'smem --export "{tmp_path / "facts.soar"}"')
    for loaded_agent in (Agent(tmp_path / "facts.soar"), reload_rule_file(agent, tmp_path)):
        assert loaded_agent.command("print @") == agent.command("print @")
        loaded_agent.command(f'smem --export --force "{tmp_path / "copy.soar"}"')
        assert read_sorted_lines(tmp_path / "copy.soar") == read_sorted_lines(
            tmp_path / "facts.soar"
        )


def test_saved_settings_load_again(seed, tmp_path):
    random = Random(seed)
    agent = Agent()
    names = [name for name, definition in SETTING_DEFINITIONS.items() if definition.is_saved]
    for name in random.sample(names, 40):
        candidates = [True, False, 3, 0.1 + 0.2, 1e-7, -0.5, generate_string(random)]
        candidates += SETTING_DEFINITIONS[name].choices or ()
        for value in random.sample(candidates, len(candidates)):
            try:
                agent.settings[name] = value
                break
            except CommandError:
                continue
    agent.command(random.choice(["chunk singleton --clear", "chunk singleton"]))
    agent.command(f"chunk singleton any {format_command_constant(generate_string(random))} state")
    loaded_agent = reload_rule_file(agent, tmp_path)
    assert {name: loaded_agent.settings[name] for name in names} == {
        name: agent.settings[name] for name in names
    }
    assert loaded_agent.command("chunk singleton") == agent.command("chunk singleton")


def test_tree_rules_predict_like_the_tree(seed):
    random = Random(seed)
    names = [f"{generate_string(random).replace('.', '')}{suffix}" for suffix in "ab"]
    attribute = f"{generate_string(random)}x"
    values = [0, -1, 7, 0.3, 0.1 + 0.2, 1e16, 1e22, -1e30, 1e-7]
    rows = [tuple(random.choices(values, k=2)) for _ in range(12)]
    tree = Tree.fit(names, rows * 2, [generate_string(random) for _ in rows] * 2)
    agent = Agent()
    agent.add_rules(tree_rules(tree, attribute))
    for row in rows:
        agent.reset()
        for name, value in zip(names, row, strict=True):
            agent.input_link.add(name, value)
        agent.run(1)
        assert agent.state.all(attribute) == [tree(*row)]
