"""Tests of working memory diagrams, goal stack diagrams and notebook HTML."""

import re
from base64 import b64decode
from itertools import combinations
from random import Random
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread

from cogarch import Agent, CogarchWarning
from cogarch.display import DisplayError, draw_goal_stack, draw_memory
from cogarch.display.memory import MAX_NODES, build_memory_diagram
from cogarch.display.notebook import render_agent_html, render_object_html

MARKUP = "<script>a&b</script> $x^2$"


@pytest.fixture
def blocks_agent():
    """The bundled blocks agent after four decisions, with one substate."""
    agent = Agent("blocks", seed=1, output=lambda text: None)
    agent.run(4)
    return agent


def extract_svg_text(svg):
    """Return the contents of all text elements in the document `svg`."""
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_memory_diagram_shows_states_and_substructure(blocks_agent, tmp_path):
    labels = extract_svg_text(draw_memory(blocks_agent, tmp_path / "memory.svg").read_bytes())
    assert {"S1", "S2", "^belongs-on", "|the table|", "pick-up"} <= set(labels)
    assert "^smem" not in labels


def test_depth_limits_object_diagram(blocks_agent, tmp_path):
    labels = extract_svg_text(
        draw_memory(blocks_agent.state, tmp_path / "top.svg", depth=1).read_bytes()
    )
    assert "G1 …" in labels
    assert "^holds" not in labels
    assert "S2" not in labels


def test_goal_stack_diagram_shows_impasses_and_operators(blocks_agent, tmp_path):
    labels = extract_svg_text(draw_goal_stack(blocks_agent, tmp_path / "goals.svg").read_bytes())
    assert "S2  operator no-change" in labels
    assert any(re.fullmatch(r"O\d+ pick-up", text) for text in labels)


def test_deep_goal_stack_omits_middle_substates(tmp_path):
    agent = Agent()
    with pytest.warns(CogarchWarning):
        agent.run()
    labels = extract_svg_text(draw_goal_stack(agent, tmp_path / "goals.svg").read_bytes())
    assert f"{len(agent.states) - 8} more substates" in labels


def test_suffix_selects_image_format(blocks_agent, tmp_path):
    assert imread(draw_goal_stack(blocks_agent, tmp_path / "a.PNG")).std() > 0
    assert draw_goal_stack(blocks_agent, tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(DisplayError, match=r"\.png, \.svg or \.pdf"):
        draw_goal_stack(blocks_agent, tmp_path / "a.soar")
    with pytest.raises(DisplayError, match="cannot be written"):
        draw_goal_stack(blocks_agent, tmp_path / "a.pdf" / "a.svg")


def test_existing_file_requires_overwrite(blocks_agent, tmp_path):
    path = tmp_path / "mine.svg"
    path.write_text("mine")
    with pytest.raises(DisplayError, match="exists"):
        draw_goal_stack(blocks_agent, path)
    assert path.read_text() == "mine"
    assert "S1  top state" in extract_svg_text(
        draw_goal_stack(blocks_agent, path, overwrite=True).read_bytes()
    )


def test_markup_in_symbols_is_escaped():
    agent = Agent()
    agent.add_rules(f"sp {{|{MARKUP}| (state <s> ^superstate nil) --> (<s> ^name |{MARKUP}\a|)}}")
    agent.run(1)
    for page in (render_agent_html(agent), render_object_html(agent.state)):
        assert "<script>" not in page
        assert "&lt;script&gt;a&amp;b&lt;/script&gt; <span>$</span>x^2<span>$</span>" in page
        svg = b64decode(re.search(r'base64,([^"]+)', page)[1])
        assert f"|{MARKUP}\\x07|" in extract_svg_text(svg)


def test_stale_object_html_reports_removal(blocks_agent):
    substate = blocks_agent.states[1]
    blocks_agent.run()
    assert "no longer in working memory" in render_object_html(substate)


@pytest.mark.parametrize("seed", range(5))
def test_nodes_do_not_overlap_or_exceed_limit(seed):
    random = Random(seed)
    agent = Agent()
    objects = [agent.input_link]
    for number in range(30 * (seed + 1)):
        objects.append(random.choice(objects).add("part", {"n": "x" * (number % 70)}))
        random.choice(objects).add("link", random.choice(objects))
    nodes = [node for node in build_memory_diagram(agent).nodes if node.kind != "note"]
    assert min(len(objects), MAX_NODES) <= len(nodes) <= MAX_NODES
    for first, second in combinations(nodes, 2):
        is_horizontally_disjoint = (
            first.x + first.width <= second.x or second.x + second.width <= first.x
        )
        assert (
            is_horizontally_disjoint
            or first.y + first.height <= second.y
            or second.y + second.height <= first.y
        )


def test_linked_object_shows_concept_id():
    agent = Agent()
    agent.add_rules("""smem --enable
        smem --add {(@7 ^kind dog)}
        sp {ask (state <s> ^superstate nil ^smem.command <c>) --> (<c> ^query.kind dog)}""")
    agent.run(2)
    dog = agent.state["smem"]["result"]["retrieved"]
    nodes = build_memory_diagram(agent).nodes
    assert f"{dog} (@7)" in [node.title for node in nodes]
    assert ("^retrieved", f"{dog} (@7)") in [row[:2] for node in nodes for row in node.rows]
    assert f"{dog} (@7)" in render_object_html(dog)


def test_deep_structure_is_truncated_at_node_limit():
    agent, chain = Agent(), {}
    for _ in range(5000):
        chain = {"next": chain}
    nodes = build_memory_diagram(agent.state.add("chain", chain)).nodes
    assert len(nodes) == MAX_NODES + 1 and nodes[-1].title.startswith("Not drawn")


def test_output_path_expands_home_directory(blocks_agent, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    assert draw_goal_stack(blocks_agent, "~/mes idées/a.svg") == tmp_path / "mes idées" / "a.svg"
