import pytest

from cogarch import Agent, CommandError, Stop

RULES_OF_EACH_KIND = """
sp {mine (state <s> ^a 1) --> (<s> ^b 1)}
sp {usual :default (state <s> ^a 2) --> (<s> ^b 1)}
sp {learned :chunk (state <s> ^a 3) --> (<s> ^b 1)}
sp {pattern :template (state <s> ^operator <o> + ^a <a>) --> (<s> ^operator <o> = 0)}
sp {value (state <s> ^operator <o> +) --> (<s> ^operator <o> = 0.5)}
"""


@pytest.fixture
def mixed_rules_agent():
    agent = Agent()
    agent.add_rules(RULES_OF_EACH_KIND)
    return agent


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("--all", ["mine", "usual", "learned", "pattern", "value"]),
        ("--user", ["mine", "value"]),
        ("--defaults", ["usual"]),
        ("--chunks", ["learned"]),
        ("--template", ["pattern"]),
        ("--rl", ["value"]),
    ],
)
def test_rules_are_listed_and_excised_by_kind(mixed_rules_agent, flag, names):
    output_lines = mixed_rules_agent.command(f"print {flag}").splitlines()
    assert [line.split()[0] for line in output_lines] == names
    initial_rules = mixed_rules_agent.rules
    assert mixed_rules_agent.command(f"excise {flag}").startswith(f"{len(names)} production")
    assert mixed_rules_agent.rules == [name for name in initial_rules if name not in names]


def test_printed_rules_round_trip(mixed_rules_agent):
    loaded_agent = Agent()
    loaded_agent.add_rules(mixed_rules_agent.command("print --all --full"))
    expected_rules = list(map(mixed_rules_agent.rule, mixed_rules_agent.rules))
    assert list(map(loaded_agent.rule, loaded_agent.rules)) == expected_rules
    assert mixed_rules_agent.command("print --rl") == "value  0  0.5\n"
    assert mixed_rules_agent.command("print --filename mine").startswith("# <text>:2\nsp {mine")
    assert (
        mixed_rules_agent.command("production") == "chunks: 1\ndefaults: 1\ntemplates: 1\nuser: 2\n"
    )


def test_excise_with_unknown_name_removes_no_rule(mixed_rules_agent):
    with pytest.raises(CommandError, match="Did you mean value"):
        mixed_rules_agent.command("excise mine valeu")
    assert "mine" in mixed_rules_agent.rules


def test_firing_counts_are_ranked_and_filtered(counter_agent):
    counter_agent.run(4)
    assert counter_agent.command("fc 1") == "     3:  counter*propose*increment\n"
    assert counter_agent.command("firing-counts 0") == "     0:  counter*finish\n"
    assert (
        counter_agent.command("fc counter*apply*increment") == "     2:  counter*apply*increment\n"
    )
    assert "finish" not in counter_agent.command("production firing-counts --fired")
    counter_agent.command("excise --never-fired")
    assert len(counter_agent.rules) == 4


def test_matches_prints_match_set_and_first_failed_condition(jugs_agent):
    assert "O Assertions:\n  water-jugs*apply*fill [S1]\n" in jugs_agent.command("matches")
    assert jugs_agent.command("matches --retractions") == "Retractions:\n"
    assert jugs_agent.command("matches water-jugs*finish").splitlines() == [
        "   1 (state <s> ^name water-jugs)",
        "   2 (<s> ^jug <jug>)",
        "   1 (<jug> ^volume 3)",
        ">>>> (<jug> ^contents 1)",
        "",
        "0 complete matches.",
    ]
    assert "O2 ^name fill)" in jugs_agent.command("matches water-jugs*apply*fill 2")


@pytest.mark.parametrize(
    ("pattern", "expected_names"),
    [
        ("(<s> ^operator.name start)", ["counter*apply*start"]),
        ("(<x> ^target <t> ^count <t>)", ["counter*finish"]),
        ("(<x> ^type state -^count)", []),
        ("(<x> ^superstate * -^count *)", ["counter*propose*start"]),
        ("--rhs (<x> ^count * -)", ["counter*apply*increment"]),
        ("-r (<x> ^count 0)", ["counter*apply*start"]),
        ("--chunks (<x> ^count *)", []),
    ],
)
def test_production_find_searches_conditions_and_actions(counter_agent, pattern, expected_names):
    output_lines = counter_agent.command(f"production find {pattern}").splitlines()
    assert output_lines == (expected_names or ["No matches."])


def test_profile_ranks_most_expensive_rule_first(counter_agent):
    counter_agent.state.add("n", list(range(40)))
    counter_agent.add_rules(
        "sp {costly (state <s> ^count <c> ^n <a> ^n { <b> > <a> }) --> (<s> ^x 1)}"
    )
    counter_agent.run(5)
    share, attempt_count, token_count, _, name = (
        counter_agent.command("profile 1").splitlines()[1].split()
    )
    assert (name, float(share[:-1]) > 90) == ("costly", True)
    assert int(attempt_count.replace(",", "")) >= int(token_count) >= 40 * 39 / 2
    assert counter_agent.command("memories 1").split() == [f"{token_count}:", "costly"]


def test_rule_breakpoint_interrupts_run_until_cleared(counter_agent):
    counter_agent.command("pbreak counter*apply*increment")
    assert counter_agent.command("production break") == "counter*apply*increment\n"
    assert (counter_agent.run().reason, counter_agent.state["count"]) == (Stop.INTERRUPTED, 0)
    counter_agent.command("production break --clear counter*apply*increment")
    assert counter_agent.run().reason is Stop.HALTED


def test_production_watch_traces_only_named_rule(counter_agent):
    output = counter_agent.command("trace 0; pwatch counter*apply*start; run 3")
    assert [line for line in output.splitlines() if "Firing" in line] == [
        "Firing counter*apply*start"
    ]
    assert "Firing" not in counter_agent.command("production watch --disable; init; run 3")


def test_chunks_are_listed_and_explained_by_name_or_number(blocks_agent):
    with pytest.raises(CommandError, match="chunk always"):
        blocks_agent.command("explain chunk")
    blocks_agent.command("learn --on; run")
    first_chunk, last_chunk = blocks_agent.chunks[0], blocks_agent.chunks[-1]
    assert blocks_agent.command("explain list-chunks").startswith(f"     1  {first_chunk}\n")
    assert last_chunk in blocks_agent.command("explain chunk")
    assert blocks_agent.command("explain chunk 1") == blocks_agent.command(f"why {first_chunk}")
    assert blocks_agent.command("explain formation") == blocks_agent.command(
        f"explain chunk {first_chunk}"
    )
    with pytest.raises(CommandError, match="numbered from 1"):
        blocks_agent.command("explain chunk 0")
    with pytest.raises(CommandError, match="is not a chunk"):
        blocks_agent.command("explain chunk blocks*finish")


def test_combinatorial_search_terminates(counter_agent):
    rule_tests = " ".join(f"^a{index} <v{index}>" for index in range(30))
    counter_agent.add_rules(f"sp {{wide (state <s> {rule_tests}) --> (halt)}}")
    variable_tests = " ".join(f"^<a{index}> <v{index}>" for index in range(8))
    assert (
        counter_agent.command(f"production find (<s> {variable_tests} ^absent 1)")
        == "No matches.\n"
    )
    with pytest.raises(CommandError, match="too many combinations"):
        counter_agent.command(f"production find (<s> {variable_tests}) (<v7> ^<b> <c>)")


def test_profile_counts_failed_match_attempts(counter_agent):
    counter_agent.state.add("n", list(range(100)))
    counter_agent.state.add("m", list(range(100, 200)))
    counter_agent.add_rules(
        "sp {pairs (state <s> ^n <n> ^m < <n>) --> (halt)}"
        "sp {singles (state <s> ^n <n> ^io.input-link ^type ^superstate) --> (<s> ^seen <n>)}"
    )
    share, attempt_count, *_, rule = counter_agent.command("profile 1").splitlines()[1].split()
    assert (rule, int(attempt_count.replace(",", "")) >= 10_000) == ("pairs", True)
