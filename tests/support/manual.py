"""Reads the pages of the manual, and runs their code blocks in order.

    ```soar title="a.soar"    is appended to that file, as is ```python with a title
    ```diff title="a.soar"    replaces its - lines with its + lines in that file
    ```console                runs each `$ cogarch ...`, with the text after `cogarch> ` as input
    ```pycon                  runs as a doctest
    ```python                 runs, and must print the ```text block that follows it, or else
                              start with the comments on its `print(...)  # ...` lines

In expected output, a line of `...` matches any lines. After a message is reworded, this command
rewrites the outdated console blocks:  python tests/support/manual.py docs/tutorial.md
"""

import doctest
import io
import re
import shlex
import sys
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from click.testing import CliRunner

from cogarch.cli import main

ROOT_DIRECTORY = Path(__file__).parents[2]
DOCS_DIRECTORY = ROOT_DIRECTORY / "docs"
CODE_BLOCK_PATTERN = re.compile(r'^```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
REPL_INPUT_PATTERN = re.compile(r"^(?:cogarch> |     \.\.\. )(.*\n)", re.MULTILINE)
PRINT_COMMENT_PATTERN = re.compile(r"^print\(.*\) +# (.*\n)", re.MULTILINE)
WILDCARD_LINE = "...\n"


class CodeBlock(NamedTuple):
    language: str
    file_name: str
    text: str


class ExampleResult(NamedTuple):
    expected: str
    actual: str

    def is_match(self):
        """Return whether `actual` equals `expected`, in which `...` matches any lines."""
        lines = (line.rstrip() + "\n" for line in self.expected.splitlines())
        patterns = ("(?:.*\n)*" if line == WILDCARD_LINE else re.escape(line) for line in lines)
        return re.fullmatch("".join(patterns), self.actual) is not None


def read_page(page_name):
    """Return the text of `page_name`, a path under docs/ without the .md suffix."""
    return (DOCS_DIRECTORY / f"{page_name}.md").read_text("utf-8")


def parse_code_blocks(page_text):
    """Return the code blocks in `page_text` that have a language tag."""
    return [CodeBlock(*groups) for groups in CODE_BLOCK_PATTERN.findall(page_text) if groups[0]]


def read_code_blocks(page_name, *languages):
    """Return the code blocks of `page_name` whose tag is one of `languages`."""
    blocks = parse_code_blocks(read_page(page_name))
    return [block for block in blocks if block.language in languages]


@contextmanager
def enter_example_directory():
    """Change to an empty directory on `sys.path`. On exit, unload the modules imported from it."""
    with (
        TemporaryDirectory() as directory,
        chdir(directory),
        patch.object(sys, "path", [directory, *sys.path]),
    ):
        try:
            yield
        finally:
            for module_path in Path().glob("*.py"):
                sys.modules.pop(module_path.stem, None)


def apply_diff(path, diff):
    """Replace the - lines of `diff` with its + lines in the file at `path`."""
    old_text, new_text = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in prefixes)
        for prefixes in (" -", " +")
    )
    text = path.read_text("utf-8")
    assert text.count(old_text) == 1, f"{path} must contain this text exactly once:\n{old_text}"
    path.write_text(text.replace(old_text, new_text), "utf-8")


def run_transcript(transcript):
    """Run the `$ cogarch` command on the first line of `transcript`, with its REPL input."""
    command_line = transcript.splitlines()[0]
    _, program, *arguments = shlex.split(command_line)
    assert program == "cogarch", f"A console block can run only cogarch, not: {command_line}"
    if arguments[0] == "repl":
        arguments.append("--echo")
    repl_input = "".join(REPL_INPUT_PATTERN.findall(transcript))
    result = CliRunner().invoke(main, arguments, repl_input, catch_exceptions=False)
    lines = [command_line, *result.output.rstrip().splitlines()]
    return ExampleResult(transcript, "".join(line.rstrip() + "\n" for line in lines))


def run_doctest(source, namespace):
    """Run `source` as a doctest in `namespace`. If it fails, `actual` is doctest's report."""
    test = doctest.DocTestParser().get_doctest(source, {}, "example", None, 0)
    test.globs = namespace
    failures = []
    doctest.DocTestRunner(verbose=False).run(test, out=failures.append, clear_globs=False)
    return ExampleResult(source, "".join(failures) or source)


def run_program(source, namespace, expected_output):
    """Run `source` in `namespace`. If `expected_output` is None, the print comments supply it."""
    if expected_output is None:
        expected_output = "".join(PRINT_COMMENT_PATTERN.findall(source)) + WILDCARD_LINE
    with redirect_stdout(io.StringIO()) as output:
        exec(source, namespace)
    return ExampleResult(expected_output, output.getvalue())


def run_code_blocks(blocks):
    """Run `blocks` in the working directory with one namespace, and return the results."""
    namespace, results, remaining_blocks = {}, [], list(blocks)
    while remaining_blocks:
        language, file_name, text = remaining_blocks.pop(0)
        if language == "diff":
            apply_diff(Path(file_name), text)
        elif file_name:
            with open(file_name, "a", encoding="utf-8") as file:
                file.write(text)
        elif language == "console":
            results += map(run_transcript, re.split(r"(?m)^(?=\$ )", text)[1:])
        elif language == "pycon":
            results.append(run_doctest(text, namespace))
        else:
            assert language == "python", f"Cannot run a {language} block without a title:\n{text}"
            has_output_block = remaining_blocks and remaining_blocks[0].language == "text"
            expected_output = remaining_blocks.pop(0).text if has_output_block else None
            results.append(run_program(text, namespace, expected_output))
    return results


def update_transcripts(page_path):
    """Rewrite the outdated console transcripts in `page_path`, and print every mismatch."""
    page_text, offset = page_path.read_text("utf-8"), 0
    with enter_example_directory():
        results = run_code_blocks(parse_code_blocks(page_text))
    for result in results:
        if not result.is_match():
            print(result.actual)
        if result.expected.startswith("$"):
            start = page_text.index(result.expected, offset)
            transcript = result.expected if result.is_match() else result.actual
            page_text = page_text[:start] + transcript + page_text[start + len(result.expected) :]
            offset = start + len(transcript)
    page_path.write_text(page_text, "utf-8")


if __name__ == "__main__":
    update_transcripts(Path(sys.argv[1]))
