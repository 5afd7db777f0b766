"""Random valid and corrupted input produces output or an error message, never a traceback."""

import re
from collections import defaultdict
from pathlib import Path
from random import Random

import pytest
from lark import Lark

from cogarch import language
from cogarch.commands.handlers.help import get_help_text
from cogarch.commands.resolution import ALIASES, list_command_names
from cogarch.runtime.runtime import Runtime
from cogarch.session.completion import find_completions

TERMINALS = {
    "CONSTANT": "a b name operator superstate nil io 0 1 -2 1.0 1e308 |x| || é write concat * size",
    "VARIABLE": "<s> <s> <s> <s> <o> <x>",
    **{"QUOTED": '"note"', "STATE": "state", "ARROW": "-->", "CARET": "^", "DOT": "."},
    **{"COMMA": ",", "PLUS": "+", "MINUS": "-", "OPEN_PAREN": "(", "CLOSE_PAREN": ")", "AT": "@"},
    **{"OPEN_BRACE": "{", "CLOSE_BRACE": "}", "OPEN_DISJUNCTION": "<<", "CLOSE_DISJUNCTION": ">>"},
    **{"RELATION": "<> <= >= <=> !@", "RELATION_OR_PREFERENCE": "< > =", "DOLLAR": "$"},
    **{"LTI_TEST": "@+ @-", "REQUIRE_OR_PROHIBIT": "! ~"},
}
# No argument is a path outside the temporary directory.
ARGUMENTS = """
    s1 s2 o1 o2 i2 l1 <s> <o> <ss> <ts> s1.io s1.operator.name ^name ^io name io * 0 1 2 3 7
    -1 99999999999999999999999 ² 1.5 1e999 nan |a| || | ( ) (s1 (* *) + {} "" -- - on off é @ @1
    r r1 r2 operator impasse walker.soar new.soar new.agent new.db new.txt path learning file
    (<s> (<x> <x>) <y>) -^a {(<a> ^b c)} {(@1 ^b)} print stats trace""".split()
CORRUPTIONS = [*"(){}[]^|\"<>-+.,;#@!=&'\n\t\0\x1b“\u00a0\udce9", "-->", "sp {", "gp {", "9" * 5000]
LONG_ARGUMENT = "x" * 300


def load_productions():
    """Return the expansions of each nonterminal in the rule grammar."""
    text = Path(language.__file__).with_name("grammar.lark").read_text("utf-8")
    table = defaultdict(list)
    for rule in Lark(text, parser="lalr", lexer="basic", start="rule").rules:
        table[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    return table


PRODUCTIONS = load_productions()


def derive_sentence(symbol, rng, depth=0):
    """Return a random derivation of `symbol`. Recursion becomes less likely as `depth` grows."""
    if symbol in TERMINALS:
        return rng.choice(TERMINALS[symbol].split())
    expansions = PRODUCTIONS[symbol]
    if rng.random() < depth / 6:
        expansions = [
            expansion
            for expansion in expansions
            if symbol not in expansion and "call" not in expansion
        ]
        expansions = [min(expansions or PRODUCTIONS[symbol], key=len)] if depth > 8 else expansions
    expansion = rng.choice(expansions or PRODUCTIONS[symbol])
    return " ".join(derive_sentence(child, rng, depth + 1) for child in expansion)


def generate_rule(rng):
    tests = " ".join(derive_sentence("attribute", rng, 2) for _ in range(rng.randint(0, 2)))
    extra_condition = derive_sentence("condition", rng) if rng.random() < 0.3 else ""
    actions = derive_sentence("actions", rng) if rng.random() < 0.3 else ""
    assignment = derive_sentence("assignment", rng, 3)
    body = f"(state <s> ^type <x> {tests}) {extra_condition} --> (<s> {assignment}) {actions}"
    return f"sp {{r{rng.randint(1, 2)} {body}}}"


def generate_command(context, rng):
    name = rng.choice([*list_command_names(context, at_prompt=True), *ALIASES])
    text = "" if name in ALIASES else get_help_text(context, name)
    if (examples := re.findall(r"Examples?: (.*)", text, re.DOTALL)) and rng.random() < 0.4:
        return " ".join(rng.choice(examples[0].split(",")).split())
    options = re.findall(r"--[a-z-]+", text) or ["-d", "-a", "--set"]
    option_arguments = [rng.choice(options)] * (rng.random() < 0.5)
    return " ".join(
        [name, *option_arguments, *rng.choices([*ARGUMENTS, LONG_ARGUMENT], k=rng.randint(0, 3))]
    )


def corrupt_text(text, rng):
    """Return `text` with a random insertion, deletion or replacement."""
    index = rng.randrange(len(text) + 1)
    return text[:index] + rng.choice(["", *CORRUPTIONS]) + text[index + rng.choice([0, 0, 1, 5]) :]


def run_fuzzer(driver, seed, line_count):
    """Execute `line_count` random lines in `driver`, and return the number that succeeded."""
    rng = Random(seed)
    for _ in range(line_count):
        context = driver.session.target.context
        sample = rng.random()
        if sample < 0.25:
            line = generate_rule(rng)
        else:
            line = "step" if sample < 0.3 else generate_command(context, rng)
        if sample > 0.9:
            line = f"{rng.choice(['why-not', 'matches', 'print'])} r1; why; why-not r2"
        if rng.random() < 0.2:
            line = corrupt_text(line, rng)
        find_completions(context, line[: rng.randrange(len(line) + 1)])
        # These commands are slow, and have their own tests.
        if not line.startswith(("draw", "visualize", "check")):
            driver.session.has_quit = False
            assert "Traceback" not in (output := driver(line)), f"{seed}: {line!r}\n{output}"
    driver.session.has_quit = False
    context.aliases.clear()
    driver("output enabled on; excise --all; init; source counter; run")
    assert driver.agent.state["count"] == 10, seed
    return line_count - driver.repl.failure_count


def limit_run_length(run_method):
    """Return a wrapper of `run_method` that limits its count to 20."""
    return lambda self, unit, count: run_method(self, unit, 20 if count is None else min(count, 20))


@pytest.mark.parametrize("seed", range(6))
def test_random_input_causes_no_traceback_and_agent_stays_usable(make_repl, seed, monkeypatch):
    monkeypatch.setattr(Runtime, "run", limit_run_length(Runtime.run))
    assert run_fuzzer(make_repl(["blocks", "water-jugs", "counter"][seed % 3]), seed, 250) > 40
