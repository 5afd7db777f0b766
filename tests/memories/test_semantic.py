"""Tests of semantic memory through rules and commands. Expected values are those of Soar 9.6.5."""

import subprocess
import sys

import pytest

from cogarch import Agent, CogarchError, CogarchWarning

PETS_SCRIPT = """
smem --enable
smem --add {
   (@1 ^kind dog ^name rex ^age 3 ^friend @2)
   (@2 ^kind cat ^name tom ^age 7.5 ^friend @3 ^shy yes)
   (@3 ^kind dog ^name fay ^age 5 ^friend @1)
}
"""


def create_agent(script=PETS_SCRIPT, **settings):
    """Return an agent with the smem `settings` applied and `script` loaded."""
    agent = Agent(seed=1, output=lambda text: None)
    agent.settings["soar wait-snc"] = True
    for name, value in settings.items():
        agent.settings[f"smem {name.replace('_', '-')}"] = value
    agent.add_rules(script)
    return agent


def execute_command(agent, command, extra_actions=""):
    """Replace the ^smem.command of `agent` with `command`, run, and return the ^result."""
    agent.add_rules(
        f"sp {{ask (state <s> ^superstate nil ^smem.command <c>) --> (<c> {command})"
        f" {extra_actions}}}"
    )
    agent.run(2)
    return agent.state["smem"]["result"]


def format_link_actions(**numbers):
    """Return actions that link each variable in `numbers` to the concept with its number."""
    return " ".join(
        f"(link-stm-to-ltm <{variable}> {number})" for variable, number in numbers.items()
    )


@pytest.mark.parametrize(
    ("command", "extra_actions", "expected_name"),
    [
        ("^query.kind dog", "", "fay"),
        ("^query <q>", "(<q> ^kind dog ^age 3)", "rex"),
        ("^query.age 3.0", "", None),
        ("^query.shy <any>", "", "tom"),
        ("^query.friend <f>", format_link_actions(f=3), "tom"),
        ("^query <q>", "", None),
        ("^query.kind dog ^neg-query.name fay", "", "rex"),
        ("^query.kind dog ^neg-query.colour red", "", "fay"),
        ("^query.kind dog ^prohibit <p>", format_link_actions(p=3), "rex"),
        ("^query.kind dog ^prohibit <p> <r>", format_link_actions(p=3, r=1), None),
        ("^query.name <any> ^math-query.age.less 5", "", "rex"),
        ("^query.name <any> ^math-query.age.less-or-equal 5.0", "", "fay"),
        ("^query.name <any> ^math-query.age.greater 5", "", "tom"),
        ("^query.name <any> ^math-query.age.greater-or-equal 8", "", None),
        ("^query.name <any> ^math-query.age.max <x>", "", "tom"),
        ("^query.kind dog ^math-query.age.min <x>", "", "rex"),
        ("^query.kind dog ^math-query.age.less young", "", None),
        ("^query.kind dog ^math-query.weight.less 9", "", None),
        ("^retrieve <r>", format_link_actions(r=2), "tom"),
        ("^retrieve <r>", "", None),
    ],
)
def test_retrieval_returns_matching_concept(command, extra_actions, expected_name):
    result = execute_command(create_agent(), command, extra_actions)
    is_match = expected_name is not None
    assert ("success" in result, "failure" in result) == (is_match, not is_match)
    retrieved_names = [retrieved["name"] for retrieved in result.all("retrieved")]
    assert retrieved_names == ([expected_name] if is_match else [])


@pytest.mark.parametrize(
    "command",
    [
        "^query x",
        "^query <a> <b>",
        "^query <a> ^retrieve <b>",
        "^neg-query <a>",
        "^depth 2",
        "^x 1",
    ],
)
def test_malformed_command_returns_bad_cmd(command):
    agent = create_agent()
    assert execute_command(agent, command).items() == [("bad-cmd", agent.state["smem"]["command"])]


def test_depth_follows_links_and_retrieves_each_concept_once():
    agent = create_agent()
    assert execute_command(agent, "^query.name rex")["retrieved"]["friend"].items() == []
    result = execute_command(agent, "^query.name rex ^depth 9")
    rex = result["retrieved"]
    assert rex["friend"]["friend"]["friend"] == rex
    assert [retrieved["name"] for retrieved in result.all("depth-retrieved")] == ["tom", "fay"]
    assert agent.semantic[rex].number == 1
    assert (
        execute_command(agent, "^query.name rex ^link-to-ltm no")["retrieved"] not in agent.semantic
    )


def test_store_replaces_linked_concept_and_store_new_creates_one():
    agent = create_agent()
    execute_command(agent, "^store <x>", "(<x> ^name rex ^toy <ball>)" + format_link_actions(x=1))
    assert agent.semantic[1].to_dict() == {"name": "rex", "toy": agent.semantic[4]}
    assert agent.semantic.query({"kind": "dog"}) == [agent.semantic[3]]
    stored_object = execute_command(
        agent, "^store-new <x>", "(<x> ^name pip)" + format_link_actions(x=1)
    )["success"]
    assert (agent.semantic[stored_object].number, agent.semantic[5]["name"]) == (1, "pip")
    extra_actions = "(<x> ^name ada)" + format_link_actions(x=1)
    result = execute_command(agent, "^store-new <x> ^link-to-new-ltm yes", extra_actions)
    stored_object = result["success"]
    assert (agent.semantic[stored_object].number, agent.semantic[1]["name"]) == (6, "rex")


def test_most_recently_stored_concept_ranks_first():
    agent = create_agent()
    for number in 1, 3, 1:
        execute_command(agent, "^store <x>", "(<x> ^kind dog)" + format_link_actions(x=number))
        assert agent.semantic.query({"kind": "dog"})[0].number == number


def retrieve_concepts(agent, *numbers):
    """Retrieve the concepts with `numbers` in order, by rule."""
    for number in numbers:
        execute_command(agent, "^retrieve <r>", format_link_actions(r=number))
        agent.excise("ask")


@pytest.mark.parametrize(
    ("settings", "expected_activations"),
    [
        ({}, [2, 4, 3]),
        ({"activation_mode": "frequency"}, [2, 1, 1]),
        ({"activation_mode": "base-level"}, [-0.461, -0.693, -0.693]),
        (
            {"activation_mode": "base-level", "base_update_policy": "naive"},
            [-0.657, -0.693, -0.881],
        ),
    ],
)
def test_retrievals_update_activation(settings, expected_activations):
    agent = create_agent(**settings)
    retrieve_concepts(agent, 1, 1, 3, 2)
    agent.semantic.query({"name": ...})
    assert [concept.activation for concept in agent.semantic] == pytest.approx(
        expected_activations, abs=1e-3
    )


def test_base_level_uses_only_last_ten_uses():
    agent = create_agent(activation_mode="base-level")
    retrieve_concepts(agent, *[1] * 14)
    assert agent.semantic[1].activation == pytest.approx(-0.182, abs=1e-3)


def test_changing_activation_mode_recomputes_existing_activations():
    agent = create_agent()
    retrieve_concepts(agent, 1, 1, 3)
    agent.settings["smem activation-mode"] = "frequency"
    assert [concept.number for concept in agent.semantic.query({"name": ...})] == [1, 3, 2]


def test_activation_spreads_from_working_memory_by_link_weight():
    script = "smem -e\nsmem --add {(@1 ^is hub ^to @2 (0.8) @3 (0.2)) (@2 ^is end) (@3 ^is end)}"
    agent = create_agent(
        script, activation_mode="base-level", spreading=True, spreading_depth_limit=1
    )
    assert agent.semantic.query({"is": "end"})[0].number == 3
    execute_command(agent, "^query.is hub")
    matches = agent.semantic.query({"is": "end"})
    assert [concept.number for concept in matches] == [2, 3]
    assert [concept.activation for concept in matches] == pytest.approx([7.761, 6.375], abs=1e-3)


def test_referenced_link_gains_weight():
    script = """smem -e
    wma --set activation on
    smem --add {(@1 ^is hub ^unused @2 ^used @3) (@2 ^is end) (@3 ^is end)}
    sp {begin (state <s> ^superstate nil -^hub) --> (<s> ^operator.name begin)}
    sp {apply*begin (state <s> ^operator.name begin) --> (<s> ^hub <h>) (<h> ^used <u>)
        (link-stm-to-ltm <h> 1) (link-stm-to-ltm <u> 3)}
    sp {use (state <s> ^hub.used) --> (<s> ^seen yes)}"""
    # On equal activation, the older fact is first.
    for is_updating_enabled, expected_number in (False, 2), (True, 3):
        settings = {"spreading": True, "spreading_edge_updating": is_updating_enabled}
        agent = create_agent(script, activation_mode="base-level", **settings)
        agent.run(3)
        assert agent.semantic.query({"is": "end"})[0].number == expected_number


SUBSTATE_QUERY_RULES = """
sp {propose*find (state <s> ^superstate nil) --> (<s> ^operator.name find)}
sp {ask (state <s> ^superstate.io.input-link.name <n> ^smem.command <c>) --> (<c> ^query.name <n>)}
"""


def test_changed_cue_in_substate_updates_result_and_keeps_substate():
    agent = create_agent(PETS_SCRIPT + SUBSTATE_QUERY_RULES)
    agent.input_link.add("name", "rex")
    agent.run(4)
    substate = agent.states[1]
    agent.input_link.remove("name")
    agent.input_link.add("name", "tom")
    agent.run(2)
    assert agent.states[1] == substate
    assert substate["smem"]["result"]["retrieved"]["kind"] == "cat"


@pytest.mark.parametrize(("allow_opaque", "expected_chunk_count"), [("on", 1), ("off", 0)])
def test_allow_opaque_controls_chunking_through_retrieval(allow_opaque, expected_chunk_count):
    result_rule = (
        "sp {result (state <s> ^superstate <t> ^smem.result.retrieved.age <a>) --> (<t> ^age <a>)}"
    )
    agent = create_agent(
        f"{PETS_SCRIPT}{SUBSTATE_QUERY_RULES}{result_rule}\nchunk always\nchunk allow-opaque"
        f" {allow_opaque}"
    )
    agent.input_link.add("name", "rex")
    agent.run(4)
    assert (agent.state["age"], len(agent.chunks)) == (3, expected_chunk_count)


def test_rhs_functions_link_identifier_and_return_concept_number():
    agent = create_agent(PETS_SCRIPT + "smem --add {(@bob ^name bob)}")
    agent.add_rules("""
        sp {link (state <s> ^superstate nil) --> (<s> ^who <x>) (link-stm-to-ltm <x> bob)}
        sp {read (state <s> ^who <x>) --> (<s> ^number (@ <x>))}""")
    agent.run(1)
    assert agent.state["number"] == 4
    with pytest.warns(CogarchWarning, match="no @9"):
        execute_command(agent, "^retrieve <r>", format_link_actions(r=9))


def test_add_parses_paths_aliases_and_numbers_in_any_order():
    agent = create_agent("smem --add {(<a> ^x 1 1.0 |1| ^y.z @end) (@1 ^back <a>)}")
    agent.command("smem --add {(@end ^ok yes)}")
    assert agent.command("print @").splitlines() == [
        "(@1 ^back @2 [+0.000])",
        "(@2 ^x 1 1.0 |1| ^y @3 [+0.000])",
        "(@3 ^z @4 [+0.000])",
        "(@4 ^ok yes [+0.000])",
    ]
    assert agent.command("print --depth 2 @3").splitlines()[1] == "  (@4 ^ok yes [+0.000])"
    assert agent.command("print @end") == "(@4 ^ok yes [+0.000])\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--add {(<a> ^x 1)\n(<b> ^y)}", r"Expected a value, not \).*1 line below"),
        ("--add {(<a> ^x 1}", "not the end"),
        ("--add {(s1 ^x 1)}", "Expected a variable"),
        ("--add {(<a> ^<b> 1)}", "constant for an attribute"),
        ("--add {(@0 ^x 1)}", "a positive integer"),
        ("--add {}", r"Expected \("),
        ("--remove {(@1 ^name) (@2 ^name rex)}", r"@2 has no \^name rex"),
        ("--remove {(@9)}", "no @9"),
        ("--query {(<c> -^name rex)}", "at least one non-negated attribute"),
        ("--query {(<c> ^a 1) (<d> ^b 2)}", "the same cue variable"),
        ("--set base-decay -1", "takes a number"),
        ("--stats node-count", "no statistic"),
        ("add", "starts with one of"),
    ],
)
def test_invalid_command_reports_cause_and_has_no_effect(command, message):
    agent = create_agent()
    original_output = agent.command("print @")
    with pytest.raises(CogarchError, match=message):
        agent.command(f"smem {command}")
    assert agent.command("print @") == original_output


def test_query_remove_history_and_stats_commands():
    agent = create_agent()
    query_output = agent.command("smem --query {(<c> ^name <any> -^shy <any>)} 5")
    assert [line[:3] for line in query_output.splitlines()] == ["(@3", "(@1"]
    agent.command("smem --remove {(@1 ^friend @2 ^age ^colour) (@2)} force")
    assert agent.command("print @1") == "(@1 ^kind dog ^name rex [+0.000])\n"
    retrieve_concepts(agent, 3, 3)
    assert "Uses: 2, first at 1, last at 2 1" in agent.command("smem --history @3")
    statistics = [agent.command(f"smem --stats {name}") for name in ("nodes", "edges", "retrieves")]
    assert statistics == ["3\n", "6\n", "2\n"]


def test_concepts_persist_across_reset_and_clear_unlinks_objects():
    agent = create_agent()
    execute_command(agent, "^query.name rex")
    agent.reset()
    agent.run(2)
    rex = agent.state["smem"]["result"]["retrieved"]
    agent.command("smem --clear")
    agent.command("smem --add {(@1 ^name other)}")
    assert rex not in agent.semantic


def test_trace_reports_stores():
    agent = create_agent(
        PETS_SCRIPT + "sp {s (state <s> ^smem.command <c>) --> (<c> ^store.colour red)}"
    )
    agent.command("trace --smem")
    assert "<=SMEM: (@4 ^* *)\n=>SMEM: (@4 ^colour red)" in agent.command("run 1")


def test_semantic_memory_is_imported_lazily():
    program = (
        "import sys, cogarch; cogarch.Agent('counter', output=len).run(9);"
        "sys.exit('cogarch.memories.semantic.store' in sys.modules or 'sqlite3' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
