"""The fast path for simple commands agrees with the full script parser."""

from random import Random

from cogarch.language.command_lexer import split_simple_command
from cogarch.language.script import read_script

FRAGMENTS = ["smem", "sp", "run", " ", " ", " ", "--add", " {", "}", "(<x> ^a 1.5)", *'\n;#|"\\{é']


def test_split_simple_command_matches_read_script():
    generator, simple_command_count = Random(1), 0
    for _ in range(20_000):
        text = "".join([generator.choice(FRAGMENTS[:3]), *generator.choices(FRAGMENTS, k=4)])
        for command_text in text, text + "}":
            if words := split_simple_command(command_text):
                script = read_script(command_text, "")
                assert [list(command.words) for command in script.statements] == [words]
                assert not script.problems
                simple_command_count += 1
    assert simple_command_count > 200
