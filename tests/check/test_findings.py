"""Each case mutates a valid agent once, and asserts the code and location of the finding."""

from typing import Literal

import pytest

from cogarch.check import check
from cogarch.world import World, command

AGENT_TEXT = """\
sp {propose*start
   (state <s> ^superstate nil -^count)
-->
   (<s> ^operator <o> +)
   (<o> ^name start)}
sp {apply*start
   (state <s> ^operator.name start)
-->
   (<s> ^count 0 ^mode rising ^level 1 ^lamp <lamp>)
   (<lamp> ^colour green)}
sp {propose*raise
   (state <s> ^count <count> ^mode rising ^lamp.colour green)
-->
   (<s> ^operator <o> +)
   (<o> ^name raise ^from <count>)}
sp {apply*raise
   (state <s> ^operator <o> ^mode rising)
   (<o> ^name raise
        ^from <from>)
-->
   (<s> ^count <from> - (+ <from> 1))}
sp {finish
   (state <s> ^count 3 ^level 1)
-->
   (halt)}
"""


@pytest.fixture
def check_rules(tmp_path):
    """A function that writes `text` to a rule file and returns the findings of check()."""

    def check_text(text, **options):
        (path := tmp_path / "agent.soar").write_text(text)
        return check(path, **options)

    return check_text


def get_text_at_finding(finding):
    """Return the source line of `finding`, starting at its column."""
    return finding.source_line[finding.place.column - 1 :]


def get_codes(findings):
    return [finding.code for finding in findings]


def test_valid_agent_has_no_findings(check_rules):
    assert check_rules(AGENT_TEXT) == []


@pytest.mark.parametrize(
    ("original", "replacement", "expected_code", "expected_text", "expected_suggestion"),
    [
        ("^count 3", "^cuont 3", "attribute-never-made", "cuont", "count"),
        ("-^count", "-^Count", "attribute-never-made", "Count", "count"),
        ("^lamp.colour", "^colour", "attribute-never-made", "colour", None),
        ("0 ^mode", "0 ^mdoe", "misspelt-attribute", "mdoe", "mode"),
        ("^count <from> -", "^cont <from> -", "misspelt-attribute", "cont", "count"),
        ("<o> ^mode rising", "<o> ^mode risin", "value-never-made", "risin", "rising"),
        ("<o> ^mode rising", "<o> ^mode << up down >>", "value-never-made", "up", None),
        ("0 ^mode rising", "0 ^mode rsing", "misspelt-value", "rsing", "rising"),
        ("^count 3", "^count three", "value-never-made", "three", None),
        ("^superstate nil", "^superstate nill", "value-never-made", "nill", "nil"),
        ("3 ^level 1", "3 ^level 1.0", "value-never-made", "1.0", "1"),
        ("3 ^level 1", "3 ^level |1|", "value-never-made", "|1|", "1"),
        ("^from <count>", "^from <cuont>", "misspelt-variable", "<cuont>", "<count>"),
        ("^from <from>", "^from <form>", "misspelt-variable", "<form>", "<from>"),
        ("<s> ^operator <o> ^mode", "<s> ^operator <p> ^mode", "misspelt-variable", "<p>", "<o>"),
        ("^operator <o> ^mode", "^operator <s> ^mode", "misspelt-variable", "<s> ^mode", "<o>"),
        ("^count <from> -", "^count <previous> -", "new-object", "<previous>", None),
        ("(<o> ^name raise\n", "(<op> ^name raise\n", "unconnected-condition", "<op>", None),
        ("(<s> ^count <from>", "(<z> ^count <from>", "unbound-variable", "<z>", None),
        ("^name raise ^", "^name lift ^", "operator-never-applied", "lift", None),
        ("^name raise\n", "^name lift\n", "operator-never-proposed", "lift", None),
        ("(+ <from> 1))", "(+ <from> 1)) (<o> ^done yes)", "mixed-support", "^done", None),
        ("(halt)", "(hlat)", "load-error", "hlat", None),
        ("(halt)", "(<s> ^x 1 >)", "load-warning", ">", None),
        ("{finish", "{apply*raise", "redefined-rule", "apply*raise", None),
    ],
)
def test_finding_is_located_at_the_mutated_token(
    check_rules, original, replacement, expected_code, expected_text, expected_suggestion
):
    assert AGENT_TEXT.count(original) == 1
    finding = next(
        finding
        for finding in check_rules(AGENT_TEXT.replace(original, replacement))
        if finding.code == expected_code
    )
    assert finding.place.line == AGENT_TEXT[: AGENT_TEXT.index(original)].count("\n") + 1
    assert get_text_at_finding(finding).startswith(expected_text)
    assert finding.suggestion == expected_suggestion


def test_only_the_minority_spelling_is_reported(check_rules):
    findings = check_rules(AGENT_TEXT.replace("0 ^mode", "0 ^mdoe"))
    assert [get_text_at_finding(finding)[:4] for finding in findings] == ["mdoe"]


def test_invalid_path_step_causes_no_cascading_findings(check_rules):
    findings = check_rules(AGENT_TEXT.replace("^lamp.colour", "^light.colour"))
    assert get_codes(findings) == ["attribute-never-made"]


def test_duplicate_detection_ignores_variable_names_and_order(check_rules):
    (finding,) = check_rules(AGENT_TEXT + "sp {again (state <x> ^level 1 ^count 3) --> (halt)}")
    assert (finding.code, finding.rule) == ("duplicate-rule", "again")
    assert "finish" in finding.message


def test_load_error_suppresses_never_made_findings(check_rules):
    findings = check_rules(AGENT_TEXT.replace("^colour green)}", "^colour green}"))
    assert get_codes(findings) == ["load-error"]
    findings = check_rules("source gone.soar\nsp {a (state <s> ^x 1) --> (halt)}")
    assert get_codes(findings) == ["load-error"]


COPYING_RULES = """
sp {copy (state <s> ^lamp <lamp>) --> (<s> ^spare <new>) (<new> ^original <lamp>)}
sp {fill (state <s> ^spare <new>) (<new> ^original.<key> <value>) --> (<new> ^<key> <value>)}
sp {read (state <s> ^spare.colour green) --> (write yes)}
"""
VARIABLE_ATTRIBUTE_RULES = """
sp {name (state <s> ^mode <mode>) --> (<s> ^<mode> true)}
sp {read (state <s> ^rising true) --> (write yes)}
"""
COMPUTED_ATTRIBUTE_RULES = """
sp {name (state <s> ^lamp <lamp> ^count <n>) --> (<lamp> ^(concat slot- <n>) taken)}
sp {read (state <s> ^lamp.slot-2 taken) --> (write yes)}
"""


@pytest.mark.parametrize(
    "rules", [COPYING_RULES, VARIABLE_ATTRIBUTE_RULES, COMPUTED_ATTRIBUTE_RULES]
)
def test_variable_attributes_cause_no_false_positives_or_negatives(check_rules, rules):
    assert check_rules(AGENT_TEXT + rules) == []
    findings = check_rules(AGENT_TEXT.replace("^count 3", "^total 3") + rules)
    assert get_codes(findings) == ["attribute-never-made"]


@pytest.mark.parametrize(
    "handler",
    [
        "sp {a (state <s> ^superstate.operator.name think) --> (<s> ^busy yes)}",
        "sp {a (state <s> ^operator.about <topic>) --> (<s> ^thought <topic>)}",
        "sp {a (state <s> ^superstate.operator.name <n>) --> (<s> ^name <n>)}\n"
        "sp {b (state <s> ^name think) --> (halt)}",
    ],
)
def test_substate_or_generic_rule_counts_as_operator_application(check_rules, handler):
    proposal = (
        "sp {p (state <s> ^superstate nil) --> (<s> ^operator <o>)\n(<o> ^name think ^about x)}\n"
    )
    assert get_codes(check_rules(proposal)) == ["operator-never-applied"]
    assert check_rules(proposal + handler) == []


class DeclaredWorld(World):
    perceives = {"door": {"state": ["open", "shut"], "distance": 2.5}, "visitor": "anyone"}

    @command
    def walk_to(self, place): ...


WORLD_RULES = """
sp {walk
   (state <s> ^io <io>)
   (<io> ^input-link <in> ^output-link <out>)
   (<in> ^door.state open ^door.distance 0.0 ^visitor postman)
-->
   (<out> ^walk-to.place door)}
sp {arrive (state <s> ^io.output-link.walk-to.status complete) --> (halt)}
"""


@pytest.mark.parametrize(
    ("original", "replacement", "expected_code"),
    [
        ("^visitor", "^guest", "attribute-never-made"),
        ("open", "ajar", "value-never-made"),
        ("0.0", "0", "value-never-made"),
        ("complete", "done", "value-never-made"),
        ("^walk-to.place", "^walk-to.target", "unknown-command"),
        ("walk-to", "run-to", "unknown-command"),
    ],
)
def test_world_schema_constrains_inputs_and_commands(
    check_rules, original, replacement, expected_code
):
    assert check_rules(WORLD_RULES, world=DeclaredWorld()) == []
    assert check_rules(WORLD_RULES.replace(original, replacement)) == []
    assert expected_code in get_codes(
        check_rules(WORLD_RULES.replace(original, replacement), world=DeclaredWorld())
    )


@pytest.mark.parametrize("declaration", [None, {"delivered": True}, {"delivered": [False]}])
def test_perceived_bool_has_both_values(check_rules, declaration):
    class Courier(World):
        perceives = declaration

        def perceive(self):
            return {"delivered": True}

    rule = "sp {a (state <s> ^io.input-link.delivered %s) --> (halt)}"
    for value, typo in ("true", "ture"), ("false", "flase"):
        assert check_rules(rule % value, world=Courier()) == []
        assert check_rules(rule % typo, world=Courier())[0].suggestion == value


@pytest.mark.parametrize(
    ("valid_action", "invalid_action", "message"),
    [
        ("^lamp.on false", "^lamp.on flase", "^lamp.on must be true or false, but got 'flase'"),
        ("^lamp yes", "^lamp 1", "^lamp.on must be true or false, but got 1"),
        ("^lamp.hue |dark red|", "^lamp.hue gren", "^lamp.hue must be one of dark red, green"),
    ],
)
def test_constant_that_command_rejects_is_reported(
    check_rules, valid_action, invalid_action, message
):
    class Room(World):
        @command
        def lamp(self, on: bool = True, hue: Literal["dark red", "green"] = "green"): ...

    rule = "sp {a (state <s> ^io.output-link <out>) --> (<out> %s)}"
    assert check_rules(rule % valid_action, world=Room()) == []
    findings = check_rules(rule % invalid_action, world=Room())
    assert any(message in finding.message for finding in findings)


def test_world_without_declared_schema_is_sampled(check_rules):
    class UndeclaredWorld(World):
        def perceive(self):
            return {"weather": "sunny"}

    rule = "sp {a (state <s> ^io.input-link.%s) --> (halt)}"
    assert check_rules(rule % "weather rainy", world=UndeclaredWorld()) == []
    assert check_rules(rule % "wether rainy", world=UndeclaredWorld())[0].suggestion == "weather"
    assert "World.perceives" in check_rules(rule % "wind", world=UndeclaredWorld())[0].message


@pytest.mark.parametrize(
    "text",
    [
        "sp {a\n (state <s> ^plan)  # check: ignore attribute-never-made (Python)\n--> (halt)}",
        "# check: ignore\nsp {a\n (state <s> ^plan)\n--> (halt)}",
        "# check: given ^plan\n\nsp {a (state <s> ^plan.step 1) --> (halt)}",
        "wm add S1 ^plan go\nsp {a (state <s> ^plan go) --> (halt)}",
        "sp {a :default (state <s> ^plan) --> (halt)}",
        "# check: function beep\nsp {a (state <s> ^type state) --> (beep)}",
    ],
)
def test_declared_external_attributes_and_functions_have_no_findings(check_rules, text):
    assert check_rules(text) == []


def test_ignore_directive_suppresses_neither_other_codes_nor_errors(check_rules):
    assert check_rules("# check: ignore mixed-support\nsp {a (state <s> ^plan) --> (halt)}")
    assert check_rules("# check: ignore\nsp {a (state <s> ^type state) --> (<x> ^y 1)}")


def test_disjunction_is_reported_only_if_no_alternative_is_created(tmp_path):
    (tmp_path / "a.soar").write_text(
        "sp {make (state <s> ^superstate nil) --> (<s> ^lamp green ^door green)}\n"
        "sp {test (state <s> ^lamp << amber green >> ^door << open shut >>) --> (halt)}"
    )
    messages = [finding.message for finding in check(tmp_path / "a.soar")]
    assert [message.split(".")[0] for message in messages] == [
        "Nothing makes ^door open",
        "Nothing makes ^door shut",
    ]
