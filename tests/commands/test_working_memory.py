import re

import pytest

from cogarch import Agent, CommandError


@pytest.mark.parametrize(
    ("line", "expected_output"),
    [
        ("print s2", "(S2 ^contents 0 ^room 3 ^volume 3)\n"),
        ("p S2", "(S2 ^contents 0 ^room 3 ^volume 3)\n"),
        ("print <o>", "(O2 ^jug S2 ^name fill)\n"),
        ("p -d 2 <o>", "(O2 ^jug S2 ^name fill)\n  (S2 ^contents 0 ^room 3 ^volume 3)\n"),
        ("print o2 -depth 2", "(O2 ^jug S2 ^name fill)\n  (S2 ^contents 0 ^room 3 ^volume 3)\n"),
        ("print --tree i1", "(I1 ^input-link I2)\n(I1 ^output-link I3)\n"),
        ("print <o>.jug.volume", "3\n"),
        ("print --exact (* ^volume *)", "(S2 ^volume 3)\n(L2 ^volume 5)\n"),
        ("print --exact (* ^volume 3.0)", ""),
        ("print (* ^volume 5)", "(L2 ^contents 0 ^room 5 ^volume 5)\n"),
        ("print -e (s1 ^operator * +)", "(S1 ^operator O2 +)\n(S1 ^operator O3 +)\n"),
        ("print --stack", "      : ==>S: S1 \n      :    O: O2 (fill)\n"),
        ("print --operators", "      :    O: O2 (fill)\n"),
        ("tree -d 1 <o>", "O2\n├── ^jug S2 ...\n└── ^name fill\n"),
        ("query (<j> ^volume { <v> > 3 } -^lid)", "<j> L2  <v> 5\n1 match.\n"),
        ("query (<j> ^volume 3) -{(<j> ^room <r>) (<j> ^volume <r>)}", "0 matches.\n"),
    ],
)
def test_inspection_commands_print_expected_output(jugs_agent, line, expected_output):
    assert jugs_agent.command(line) == expected_output


def test_timetags_are_printed_and_accepted_as_arguments(jugs_agent):
    timetag = next(
        element.timetag for element in jugs_agent.elements() if element[1:3] == ("volume", 5)
    )
    assert f"({timetag}: L2 ^volume 5)" in jugs_agent.command("print --internal l2")
    assert jugs_agent.command(f"wmes {timetag}") == f"({timetag}: L2 ^volume 5)\n"
    jugs_agent.command(f"remove-wme {timetag}")
    assert "^volume" not in jugs_agent.command("print l2")


def test_cyclic_and_shared_objects_are_expanded_once():
    agent = Agent()
    cyclic_object = agent.state.add("ring", {"name": "only"})
    cyclic_object.add("next", cyclic_object)
    agent.state.add("alias", cyclic_object)
    for line in "tree -d 99", "print -d 99 s1", "print -t -d 99 s1":
        assert agent.command(line).count("only") == 1


def test_long_linked_list_prints_without_recursion():
    agent = Agent()
    node = agent.state
    for _ in range(1500):
        node = node.add("next", {})
    assert agent.command("tree --depth 9999").count("^next") == 1500
    assert agent.command("print --depth 9999 s1").count("^next") == 1500


def test_wm_add_and_remove_distinguish_value_types():
    agent = Agent()
    assert agent.command("add-wme i2 ^box *") == "B1\n"
    agent.command("wm add i2.box n 1; wm add b1 ^n 1.0; wm add b1 ^n |1|; wm add b1 ^t |a b|")
    assert list(map(type, agent.input_link["box"].all("n"))) == [int, float, str]
    agent.command("wm remove b1 ^n 1.0; wm remove b1 ^t |a b|")
    assert agent.command("print b1") == "(B1 ^n 1 ^n |1|)\n"
    agent.command("wm remove i2 ^box")
    assert "box" not in agent.input_link


def test_query_output_is_truncated_without_all_option():
    agent = Agent()
    agent.state.add("n", list(range(70)))
    assert len(agent.command("query (<s> ^n <n>)").splitlines()) == 51
    assert len(agent.command("query --all (<s> ^n <n>)").splitlines()) == 71


def test_goal_dependency_sets_and_justifications_are_printed():
    agent = Agent()
    agent.state.add("light", "green")
    agent.add_rules("""
        sp {keep :o-support (state <s> ^superstate.light <l>) --> (<s> ^saw <l>)}
        sp {result (state <s> ^saw <l> ^superstate <t>) --> (<t> ^seen <l>)}""")
    assert "No substate" in agent.command("print --gds")
    agent.run(1)
    agent.run(phases=1)
    assert "S2 is removed if" in agent.command("print --gds")
    assert "S1 ^light green)" in agent.command("gds_print")
    assert agent.command("print --justifications").split("\n   ") == [
        "justification",
        "(S1 ^light green)",
        "-->",
        "(S1 ^seen green + :I)\n",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("print x99", "no X99"),
        ("print <ss>", "<ss> is unbound"),
        ("print s1.jug.volume", "several \\^jug"),
        ("print s2.volme", "Did you mean volume"),
        ("print s2.volume.x", "is a constant"),
        ("print --depth many s1", "--depth must be a non-negative integer, not many"),
        ("print --dpeth 2 s1", "The options: .*--depth"),
        ("print (s1 ^jug)", "Expected a pattern"),
        ("tree 3", "Expected an identifier"),
        ("query (<s> ^a", "\\)"),
        ("wm add s1", "Usage: wm add"),
        ("wm remove s1 ^io", "belongs to the architecture"),
        ("wm remove s1 ^operator o2 +", "proposal cannot be removed"),
        ("wm remove s2 ^rom", "Did you mean room"),
    ],
)
def test_invalid_command_raises_and_leaves_memory_unchanged(jugs_agent, line, message):
    initial_elements = jugs_agent.elements()
    with pytest.raises(CommandError, match=message):
        jugs_agent.command(line)
    assert jugs_agent.elements() == initial_elements


def test_query_accepts_identifier_in_condition(counter_agent):
    counter_agent.command("run 3; wm add i2 ^count |(s1 x)|")
    assert counter_agent.command("query (s1 ^count <n>)") == "<n> 1\n1 match.\n"
    assert counter_agent.query("(I2 ^count { <n> |(s1 x)| })") == [{"n": "(s1 x)"}]


def test_retrieved_object_reports_concept_and_origin():
    agent = Agent()
    agent.add_rules(
        """smem --enable; smem --add {(@7 ^kind dog)}; wma --set activation on
        sp {ask (state <s> ^superstate nil ^smem.command <c>) --> (<c> ^query.kind dog)}"""
    )
    agent.run(2)
    [match] = agent.query("(<r> ^retrieved <x>)")
    identifier = match["x"].identifier
    assert agent.command(f"print {identifier}") == f"({identifier} ^kind dog)\n"
    assert re.search(r"\^kind dog \[[-\d.]+\]\)", agent.command(f"print --internal {identifier}"))
    assert f"^retrieved {identifier} (@7)" in agent.command("tree")
    assert "retrieved from semantic memory" in agent.command(f"why {identifier} ^kind")
