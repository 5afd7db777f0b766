"""The manual's links, its index, and its table of file formats."""

import re
from pkgutil import resolve_name

import pytest
from support.manual import CODE_BLOCK_PATTERN, DOCS_DIRECTORY, ROOT_DIRECTORY, read_page

PAGE_PATHS = sorted([*ROOT_DIRECTORY.glob("*.md"), *DOCS_DIRECTORY.rglob("*.md")])


def read_prose(page_path):
    """Return the text of `page_path` without its code blocks."""
    return CODE_BLOCK_PATTERN.sub("", page_path.read_text("utf-8"))


def list_anchors(page_path):
    """Return the anchors that GitHub generates for the headings of `page_path`."""
    headings = re.findall(r"(?m)^#+ (.+)$", read_prose(page_path))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def list_links(page_path):
    """Return the relative targets of the Markdown links and `<img>` tags in `page_path`."""
    text = re.sub(r"`[^`\n]*`", "", read_prose(page_path))
    return re.findall(r'(?:\]\(|<img src=")(?!https?:)([^)"\s]+)[)"]', text)


def find_broken_links(page_path):
    def is_valid_link(link):
        file_name, _, anchor = link.partition("#")
        target_path = page_path.parent / (file_name or page_path.name)
        return target_path.exists() and (not anchor or anchor in list_anchors(target_path))

    return [link for link in list_links(page_path) if not is_valid_link(link)]


@pytest.mark.parametrize(
    "page_path", PAGE_PATHS, ids=lambda path: path.relative_to(ROOT_DIRECTORY).as_posix()
)
def test_every_link_target_exists(page_path):
    assert find_broken_links(page_path) == []


def test_broken_links_are_detected(tmp_path):
    page_path = tmp_path / "a.md"
    page_path.write_text('# The `x` file\n[a](#the-x-file) [b](#other) [c](b.md) <img src="d.png">')
    assert find_broken_links(page_path) == ["#other", "b.md", "d.png"]


def test_index_lists_every_page():
    index_path = DOCS_DIRECTORY / "README.md"
    linked_paths = {DOCS_DIRECTORY / link for link in list_links(index_path)}
    assert linked_paths == set(DOCS_DIRECTORY.rglob("*.md")) - {index_path}


@pytest.mark.parametrize(
    ("format_name", "constant_name"),
    [
        ("Saved agent", "cogarch.saving.file_format:FORMAT_VERSION"),
        ("Recording", "cogarch.world.recording_file:VERSION"),
        ("Semantic memory", "cogarch.memories.semantic.persistence:FORMAT.version"),
        ("Episodic memory", "cogarch.memories.episodic.persistence:FORMAT.version"),
        ("Urban map", "cogarch.domains.urban.validation:VERSION"),
        ("Urban scenario", "cogarch.domains.urban.validation:VERSION"),
        ("Navigation trace", "cogarch.experiments.navigation.traces:VERSION"),
        ("Study file", "cogarch.experiments.custom.study_file:VERSION"),
        ("Checker's findings", "cogarch.cli.check:JSON_VERSION"),
    ],
)
def test_documented_format_version_equals_written_version(format_name, constant_name):
    row_pattern = rf"(?m)^\| \[{format_name}\]\(.*?\) \| (\d+) \|"
    documented_versions = re.findall(row_pattern, read_page("reference/formats"))
    assert documented_versions == [str(resolve_name(constant_name))]
