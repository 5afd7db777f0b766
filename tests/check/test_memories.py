"""Static checks of semantic and episodic memory commands and results."""

import pytest

from cogarch.check import check

MEMORY_RULES = """
sp {ask (state <s> ^smem.command <c>) --> (<c> ^query <q> ^depth 2) (<q> ^species walrus ^age <x>)}
sp {read (state <s> ^smem.result.retrieved <r>) (<r> ^keeper.address.street <x> ^species walrus)
    --> (<s> ^street <x> ^number (@ <r>))}
sp {again (state <s> ^number <n> ^smem <m>) (<m> ^command <c> ^result.success)
    --> (<c> ^retrieve <n> ^store <new>) (<new> ^species walruss) (link-stm-to-ltm <new> <n>)}
sp {recall (state <s> ^epmem <e> ^street <x>) (<e> ^command <c> ^present-id <now>)
    --> (<c> ^query.street <x> ^before <now>)}
sp {recalled (state <s> ^epmem.result <r>) (<r> ^retrieved.io.input-link.smell fish ^memory-id > 2)
    --> (halt)}
"""


def collect_suggestions(tmp_path, text):
    """Check `text` as a file in `tmp_path`, and return the (code, suggestion) of each finding."""
    (tmp_path / "a.soar").write_text(text)
    return [(finding.code, finding.suggestion) for finding in check(tmp_path / "a.soar")]


def test_memory_cues_and_results_allow_any_constant(tmp_path):
    assert collect_suggestions(tmp_path, MEMORY_RULES) == []


@pytest.mark.parametrize(
    ("attribute", "typo"),
    [("query", "qeury"), ("retrieved", "retreived"), ("memory-id", "memory_id")],
)
def test_typo_in_command_or_result_attribute_is_reported(tmp_path, attribute, typo):
    text = MEMORY_RULES.replace(attribute, typo, 1)
    assert collect_suggestions(tmp_path, text) == [("misspelt-attribute", attribute)]


@pytest.mark.parametrize(
    ("species", "expected"),
    [("walrus", []), ("walrum", []), ("walruz", [("misspelt-value", "walrum")])],
)
def test_cue_is_compared_with_smem_add_constants(tmp_path, species, expected):
    text = f"""smem --add {{(<a> ^species walrus) (<b> ^species walrum)}}
        sp {{ask (state <s> ^smem.command <c>) --> (<c> ^query.species {species})}}"""
    assert collect_suggestions(tmp_path, text) == expected
