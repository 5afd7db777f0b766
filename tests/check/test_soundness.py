"""Soundness: a constant that is reported as never made does not occur at run time."""

import warnings
from random import Random

import pytest

from cogarch import Agent
from cogarch.check import check, shapes

CONSTANTS = ("ant", "bison", "crow", "dolphin")


def generate_rule(rule_index, random):
    """Return the text of a random rule named after `rule_index`.

    Any variable may be an identifier, an attribute or a value, and actions also create new
    variables.
    """
    bound_variables, conditions = ["<s>"], ["(state <s> ^superstate nil)"]

    def generate_term(new_variable_probability):
        if random.random() < new_variable_probability:
            bound_variables.append(f"<v{len(bound_variables)}>")
            return bound_variables[-1]
        return random.choice([*CONSTANTS, *CONSTANTS, *bound_variables[1:], *bound_variables[1:]])

    for _ in range(random.randrange(3) if rule_index else 0):
        conditions.append(
            f"({random.choice(bound_variables)} ^{generate_term(0.25)} {generate_term(0.7)})"
        )
    actions = [
        f"({random.choice(bound_variables)} ^{generate_term(0)} {generate_term(0.3)})"
        for _ in range(3)
    ]
    return f"sp {{rule*{rule_index} {' '.join(conditions)} --> {' '.join(actions)}}}\n"


@pytest.mark.parametrize("limit", [shapes.MAX_COPIED_CONSTANTS, 1])
def test_rule_with_never_made_finding_never_fires(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(shapes, "MAX_COPIED_CONSTANTS", limit)
    path, reported_count = tmp_path / "agent.soar", 0
    for seed in range(150):
        random = Random(seed)
        path.write_text("".join(generate_rule(rule_index, random) for rule_index in range(6)))
        reported_rules = {
            finding.rule for finding in check(path) if finding.code.endswith("never-made")
        }
        with warnings.catch_warnings(action="ignore"):
            agent = Agent(path)
            agent.command("soar max-elaborations 4")
            agent.run(phases=2)
        fired_rules = {name for name, count in agent.firing_counts().items() if count}
        assert not reported_rules & fired_rules, f"seed {seed}:\n{path.read_text()}"
        reported_count += len(reported_rules)
    assert reported_count > 20


def test_variable_attribute_can_receive_any_value(tmp_path):
    (tmp_path / "a.soar").write_text("""
        sp {begin (state <s> ^superstate nil) --> (<s> ^pet ant)}
        sp {mirror (state <s> ^<any> <value>) --> (<s> ^<value> <value>)}
        sp {other (state <s> ^superstate nil) --> (<s> ^ant bison)}
        sp {done (state <s> ^ant ant) --> (halt)}""")
    assert Agent(tmp_path / "a.soar").run(1).reason == "halted"
    assert check(tmp_path / "a.soar") == []
