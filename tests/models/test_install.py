"""install() excises the chunks that may depend on the replaced model."""

import pytest

from cogarch import Agent
from cogarch.models import Linear, install

RULES = """
chunk always
sp {propose (state <s> ^superstate nil ^io.input-link.x -^answer -^label)
    --> (<s> ^operator <o> +) (<o> ^name think)}
sp {consult (state <s> ^superstate <top>) (<top> ^operator.name think ^io.input-link.x <x>)
    --> (<s> ^guess (guess <x>))}
sp {return-high (state <s> ^guess > 5 ^superstate <top>) --> (<top> ^answer high)}
sp {return-low (state <s> ^guess <= 5 ^superstate <top>) --> (<top> ^answer low)}
sp {unrelated (state <s> ^superstate <top>) (<top> ^operator.name think) --> (<top> ^busy yes)}
"""
NESTED_SUBSTATE_RULES = """
chunk always
sp {propose (state <s> ^superstate nil -^answer) --> (<s> ^operator <o> +) (<o> ^name outer)}
sp {descend (state <s> ^superstate.operator.name outer -^verdict)
    --> (<s> ^operator <o> +) (<o> ^name inner)}
sp {consult (state <s> ^superstate.operator.name inner) --> (<s> ^guess (guess 3))}
sp {high (state <s> ^guess > 5 ^superstate <up>) --> (<up> ^verdict high)}
sp {low (state <s> ^guess <= 5 ^superstate <up>) --> (<up> ^verdict low)}
sp {return (state <s> ^verdict <v> ^superstate <top>) (<top> ^operator.name outer)
    --> (<top> ^answer <v>)}
"""
TIMES_ONE, TIMES_TEN = Linear(("x",), (1,)), Linear(("x",), (10,))


def run_and_get_answers(agent, decision_count):
    """Reset `agent`, run it for `decision_count` decisions, and return its ^answer values."""
    agent.reset()
    agent.input_link.add("x", 3)
    agent.run(decision_count)
    return agent.state.all("answer")


def test_install_excises_only_dependent_chunks():
    agent = Agent(functions={"guess": TIMES_ONE})
    agent.add_rules(RULES)
    assert run_and_get_answers(agent, 3) == ["low"] and len(agent.chunks) == 2
    (excised_chunk,) = install(agent, "guess", TIMES_TEN)
    (remaining_chunk,) = agent.chunks
    assert "return-low" in excised_chunk and "unrelated" in remaining_chunk
    agent.excise(remaining_chunk)
    assert run_and_get_answers(agent, 3) == ["high"]


def test_install_excises_transitively_dependent_chunks():
    agent = Agent(functions={"guess": TIMES_ONE})
    agent.add_rules(NESTED_SUBSTATE_RULES)
    assert run_and_get_answers(agent, 5) == ["low"] and len(agent.chunks) == 2
    assert install(agent, "other", TIMES_TEN) == []
    assert len(install(agent, "guess", TIMES_TEN)) == 2
    assert run_and_get_answers(agent, 5) == ["high"]


PROPOSAL_RULES = """
chunk always
decide indifferent-selection --epsilon-greedy --epsilon 0
sp {propose (state <s> ^superstate nil -^answer) --> (<s> ^operator <o> +) (<o> ^name think)}
"""
SELECTION_RULES = """
sp {options (state <s> ^superstate.operator.name think)
    --> (<s> ^operator <a> + <b> +) (<a> ^say low) (<b> ^say high)}
sp {rate-high (state <s> ^operator <o> +) (<o> ^say high) --> (<s> ^operator <o> = (guess 3))}
sp {rate-low (state <s> ^operator <o> +) (<o> ^say low) --> (<s> ^operator <o> = 5)}
sp {return (state <s> ^operator.say <word> ^superstate <top>) (<top> ^operator.name think)
    --> (<top> ^answer <word>)}
"""
NEGATION_RULES = """
sp {consult (state <s> ^superstate.operator.name think) --> (<s> ^guess (guess 3))}
sp {ready (state <s> ^superstate.operator.name think) --> (<s> ^ready yes)}
sp {high (state <s> ^guess > 5 ^superstate <top>) (<top> ^operator.name think)
    --> (<top> ^answer high)}
sp {low (state <s> ^ready yes -^guess > 5 ^superstate <top>) (<top> ^operator.name think)
    --> (<top> ^answer low)}
"""


@pytest.mark.parametrize("rules", [SELECTION_RULES, NEGATION_RULES], ids=["choice", "absence"])
def test_install_excises_chunk_with_untraced_dependency(rules):
    agent = Agent(functions={"guess": TIMES_ONE})
    agent.add_rules(PROPOSAL_RULES + rules)
    assert run_and_get_answers(agent, 4) == ["low"] and agent.chunks
    install(agent, "guess", TIMES_TEN)
    assert run_and_get_answers(agent, 4) == ["high"]


def test_install_excises_chunk_that_depends_on_exec_call():
    agent = Agent(functions={"guess": int})
    agent.add_rules(RULES.replace("(guess <x>)", "(exec guess <x>)"))
    assert run_and_get_answers(agent, 3) == ["low"]
    assert len(install(agent, "guess", lambda text: 10 * int(text))) == 1


def test_install_excises_chunk_loaded_as_text():
    source_agent, target_agent = (Agent(functions={"guess": TIMES_ONE}) for _ in range(2))
    source_agent.add_rules(NESTED_SUBSTATE_RULES)
    run_and_get_answers(source_agent, 5)
    target_agent.add_rules(
        NESTED_SUBSTATE_RULES + "\n".join(map(source_agent.rule, source_agent.chunks))
    )
    assert len(install(target_agent, "guess", TIMES_TEN)) == 2
    assert run_and_get_answers(target_agent, 5) == ["high"]


INDEPENDENT_OPERATOR_RULES = """
sp {consult (state <s> ^superstate.operator.name think) --> (<s> ^guess (guess 3) ^word low)}
sp {step (state <s> ^word <word> -^done) --> (<s> ^operator <o> +) (<o> ^say <word>)}
sp {return (state <s> ^operator.say <word> ^superstate <top>) --> (<top> ^answer <word>)}
"""


def test_install_keeps_chunk_whose_selection_and_negation_ignore_the_function():
    agent = Agent(functions={"guess": TIMES_ONE})
    agent.add_rules(PROPOSAL_RULES + INDEPENDENT_OPERATOR_RULES)
    assert run_and_get_answers(agent, 4) == ["low"] and agent.chunks
    assert install(agent, "guess", TIMES_TEN) == []


def test_function_usage_survives_saving_and_excision_of_source_rules(tmp_path):
    agent = Agent(functions={"guess": TIMES_ONE})
    agent.add_rules(RULES)
    run_and_get_answers(agent, 3)
    agent.excise("consult", "unrelated")
    agent.save(tmp_path / "saved.agent")
    loaded_agent = Agent.load(tmp_path / "saved.agent", functions={"guess": TIMES_ONE})
    (excised_chunk,) = install(loaded_agent, "guess", TIMES_TEN)
    assert "return-low" in excised_chunk and len(loaded_agent.chunks) == 1
