"""A result that depends on something that a chunk cannot test gets no chunk, and a warning."""

import warnings

import pytest

from cogarch import Agent, CogarchWarning

SUBSTATE = "(state <s> ^superstate <top>) (<top> ^operator.name solve ^io.input-link <in>)"
PROPOSAL = """
sp {propose (state <s> ^superstate nil -^answer) --> (<s> ^operator <o> +) (<o> ^name solve)}
"""
TIE_PROPOSALS = """
sp {propose (state <s> ^io.input-link.move <name>) --> (<s> ^operator <o> +) (<o> ^name <name>)}
sp {conflict (state <s> ^io.input-link.conflict ^operator <a> + ^operator { <b> <> <a> } +)
    --> (<s> ^operator <a> > <b>)}
sp {rate (state <s> ^io.input-link.rated <name> ^operator <o> +) (<o> ^name <name>)
    --> (<s> ^operator <o> = 1)}
"""
TIE = "(state <s> ^item.name a ^superstate <top>) (<top> ^superstate nil)"
SET_CALLS = ["size {}", "sum {}", "product {}", "count-values {}"] + [
    f"set-{name} {{}} n" for name in "count sum multiply min max range mean stdev".split()
]


def run_episodes(mode, rules, inputs):
    """Return the sorted ^answer values of one episode for each of `inputs`."""
    agent = Agent(seed=0, functions={"count-values": lambda owner: len(owner.all("n"))})
    agent.add_rules(f"chunk {mode}\n{rules}")
    answers = []
    for values in inputs:
        agent.reset()
        for name, value in values.items():
            agent.input_link.add(name, value)
        agent.run(3)
        answers.append(sorted(agent.state.all("answer")))
    return answers


def check_episodes(rules, inputs, message):
    """Check that chunking changes no answer, and warns once with `message`."""
    expected = run_episodes("never", rules, inputs)
    assert expected[0] and expected[0] != expected[1]
    with pytest.warns(CogarchWarning, match=message) as caught_warnings:
        assert run_episodes("always", rules, inputs) == expected
    assert len(caught_warnings) == 1


@pytest.mark.parametrize("call", SET_CALLS)
@pytest.mark.parametrize("owner", ["<local>", "<in>"])
@pytest.mark.parametrize("target", ["(<top> ^answer {})", "(<s> ^value {})"])
def test_function_of_object_is_not_chunked(call, owner, target):
    rules = f"""{PROPOSAL}
    sp {{create {SUBSTATE} --> (<s> ^local <local>)}}
    sp {{copy {SUBSTATE} (<s> ^local <local>) (<in> ^n <n>) --> (<local> ^n <n>)}}
    sp {{compute {SUBSTATE} (<s> ^local <local>) (<local> ^n 2)
        --> {target.format(f"({call.format(owner)})")}}}
    sp {{return {SUBSTATE} (<s> ^value <value>) --> (<top> ^answer <value>)}}"""
    check_episodes(rules, [{"n": [2, 3]}, {"n": [-4, 2, 9]}], "rule compute calls .* on an object")


@pytest.mark.parametrize("call", ["rand-int 1000000", "rand-float"])
def test_random_number_does_not_become_constant(call):
    rules = f"""{PROPOSAL}
    sp {{draw {SUBSTATE} --> (<s> ^value ({call}))}}
    sp {{return {SUBSTATE} (<s> ^value <value>) --> (<top> ^answer <value>)}}"""
    check_episodes(rules, [{}, {}], "rule draw calls rand-")


@pytest.mark.parametrize(
    ("test", "answer", "second_input"),
    [
        ("^item-count <x>", "<x>", {"move": ["a", "b", "c"]}),
        ("^item-count 2", "yes", {"move": ["a", "b", "c"]}),
        ("-^item-count > 2", "yes", {"move": ["a", "b", "c"]}),
        ("^non-numeric-count <x>", "<x>", {"move": ["a", "b"], "rated": "b"}),
        ("^non-numeric.name a", "yes", {"move": ["a", "b"], "rated": "a"}),
        ("^impasse <x>", "<x>", {"move": ["a", "b"], "conflict": "yes"}),
        ("^impasse tie", "yes", {"move": ["a", "b"], "conflict": "yes"}),
        ("^choices multiple", "yes", {"move": ["a"]}),
        ("-{(<s> ^item <o>) (<o> ^name c)}", "yes", {"move": ["a", "b", "c"]}),
        ("-^superstate.io.input-link.stop", "yes", {"move": ["a", "b"], "stop": "yes"}),
    ],
)
def test_absence_behind_substate_test_is_not_chunked(test, answer, second_input):
    condition = test if test.startswith("-{") else f"(<s> {test})"
    rules = f"{TIE_PROPOSALS} sp {{return {TIE} {condition} --> (<top> ^answer {answer})}}"
    check_episodes(rules, [{"move": ["a", "b"]}, second_input], "rule return ")


def test_preference_from_tie_is_chunked():
    agent = Agent()
    agent.add_rules(f"""chunk always {TIE_PROPOSALS}
    sp {{prefer (state <s> ^impasse tie ^item <o> ^superstate <top>) (<o> ^name a)
        --> (<top> ^operator <o> >)}}""")
    agent.input_link.add("move", ["a", "b"])
    with warnings.catch_warnings(action="error"):
        agent.run(2)
    assert len(agent.chunks) == 1
