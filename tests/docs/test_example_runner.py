"""The runner of the manual's examples detects wrong output, and updates transcripts."""

import pytest
from support.manual import ExampleResult, parse_code_blocks, run_code_blocks, update_transcripts


@pytest.mark.parametrize(
    "page_text",
    [
        "```console\n$ cogarch check counter\nA finding\n```\n",
        "```pycon\n>>> 1 + 1\n3\n```\n",
        "```python\nprint(1 + 1)  # 3\n```\n",
        "```python\nprint(2)\nprint(3)\n```\n```text\n2\n```\n",
    ],
)
def test_wrong_output_is_detected(page_text):
    (result,) = run_code_blocks(parse_code_blocks(page_text))
    assert not result.is_match()


def test_block_that_cannot_run_is_rejected():
    with pytest.raises(AssertionError, match="Cannot run a soar block"):
        run_code_blocks(parse_code_blocks("```soar\nchunk always\n```\n"))


def test_ellipsis_matches_any_lines():
    assert ExampleResult("a\n...\nd\n", "a\nb\nc\nd\n").is_match()
    assert not ExampleResult("a\n...\nd\n", "a\nb\nc\n").is_match()


def test_outdated_transcript_is_rewritten(tmp_path):
    page_path = tmp_path / "page.md"
    page_path.write_text("Text\n```console\n$ cogarch check counter\nA finding\n```\n")
    update_transcripts(page_path)
    assert page_path.read_text() == "Text\n```console\n$ cogarch check counter\n```\n"
