import pytest

from cogarch.session.completion import find_completions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("why", ["why", "why-not", "whynot"]),
        ("step; unb", ["unbreak"]),
        ("help relo", ["reload"]),
        ("production fi", ["find", "firing-counts"]),
        ("print --de", ["--defaults", "--depth"]),
        ("rl --set learning-", ["learning-policy", "learning-rate"]),
        ("why-not water-jugs*f", ["water-jugs*finish"]),
        ("excise water-jugs*apply*f", ["water-jugs*apply*fill"]),
        ("print o", ["O2", "O3"]),
        ("print s1.io.", ["s1.io.input-link", "s1.io.output-link"]),
        ("why s2 ^", ["^contents", "^room", "^volume"]),
        ("query (<s> ^jug.v", ["^jug.volume"]),
        ("sp {r (state <s> ^io <io>)\n(<io> -^inp", ["-^input-link"]),
        ("sp {r (state <s> ^litr", ["^litres"]),
        ("break operator p", ["pour"]),
        ("break impasse t", ["tie"]),
        ("source wa", ["walker.soar", "water-jugs"]),
        ("source nowhere/", []),
        ("print x9.", []),
        ("nonsense x", []),
    ],
)
def test_completions(make_repl, text, expected):
    repl = make_repl("water-jugs")
    repl("run 2")
    assert find_completions(repl.session.target.context, text)[1] == expected
