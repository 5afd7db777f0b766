"""Script parsing: command words, gp expansion, encodings and error recovery."""

from pathlib import Path

import pytest

from cogarch.errors import SourceLocation
from cogarch.language.model import Call, Rule
from cogarch.language.printing import format_condition
from cogarch.language.script import Command, Script, read_file, read_script

VALID_RULE = "sp {good (state <s> ^a b) --> (write |ok|)}"


def parse_script(text: str) -> Script:
    return read_script(text, "a.soar")


def get_rules(script: Script) -> list[Rule]:
    return [statement for statement in script.statements if isinstance(statement, Rule)]


def get_error_lines(script: Script) -> list[int]:
    return [problem.place.line for problem in script.problems]


@pytest.mark.parametrize(
    ("text", "expected_commands"),
    [
        ("", []),
        ("run 1; stats\n\n  print s1 # note; run", [("run", "1"), ("stats",), ("print", "s1")]),
        ("run 5# note", [("run", "5")]),
        ("run \\\n  5\r\nstats", [("run", "5"), ("stats",)]),
        ('echo "a;\n\\"b\\"\\t" ""', [("echo", 'a;\n"b"\t', "")]),
        ("smem --add {(<a> ^b {|}|})\n# }\n}", [("smem", "--add", "(<a> ^b {|}|})\n# }\n")]),
        ("wm add I2 ^|a b| |two; #words|", [("wm", "add", "I2", "^|a b|", "|two; #words|")]),
        ("echo a|b\necho c|d", [("echo", "a|b"), ("echo", "c|d")]),
        (r"source rules\new\top.soar", [("source", r"rules\new\top.soar")]),
        ('pushd "my rules\\new\\"\npopd', [("pushd", "my rules\\new\\"), ("popd",)]),
        (r'output log "C:\new\t.txt"', [("output", "log", r"C:\new\t.txt")]),
        (r"source my\ file.soar", [("source", "my file.soar")]),
    ],
)
def test_commands_are_split_into_words(text: str, expected_commands: list[tuple[str, ...]]) -> None:
    script = parse_script(text)
    assert not script.problems
    commands = [statement for statement in script.statements if isinstance(statement, Command)]
    assert [command.words for command in commands] == expected_commands


def test_statements_preserve_order_and_locations() -> None:
    script = parse_script(f"srand 1\n{VALID_RULE} ;# note\n  run")
    assert [type(statement) for statement in script.statements] == [Command, Rule, Command]
    problem = script.create_problem(script.statements[2].place, "Unknown.")
    assert str(problem) == "a.soar:3:3: Unknown.\n      run\n      ^"


def test_brackets_in_comments_and_strings_do_not_terminate_rule() -> None:
    script = parse_script('sp {r "a } |" (state <s> ^a |}|) # } | "\n--> # (\n (halt)}')
    assert len(get_rules(script)) == 1 and not script.problems


def test_string_literal_can_contain_rule_text() -> None:
    [rule] = get_rules(parse_script("sp {r (state <s> ^a) --> (write |\nsp {inner\n|)}"))
    assert rule.actions == (Call("write", ("\nsp {inner\n",)),)


def test_rule_can_be_delimited_by_double_quotes() -> None:
    [rule] = get_rules(parse_script('sp "r \\"doc\\" (state <s> ^a)\n--> (write |a\\tb|)"'))
    assert (rule.documentation, rule.actions) == ("doc", (Call("write", ("a\tb",)),))
    assert rule.actions[0].place == SourceLocation("a.soar", 2, 6)


@pytest.mark.parametrize(
    "invalid_text",
    [
        "sp {bad (state <s> ^a b --> (halt)}",
        "sp {bad (state <s> ^a b) --> (halt)",
        "sp {bad (state <s> ^a b) --> (halt)}}",
        "sp {bad (state <s> ^a b}) --> (halt)}",
        "sp {bad (state <s> ^a {b) --> (halt)}",
        "sp {bad (state <s> ^a |b) --> (halt)}",
        'sp {bad "note (state <s> ^a b) --> (halt)}',
        "sp {bad (state <s> ^a > <x>) --> (halt)}",
        "sp bad",
        "gp {bad (state <s> ^a [b c) --> (halt)}",
        "gp {bad (state <s> ^a [b c] ^) --> (halt)}",
        "smem --add {(<a> ^b c)",
        "(<s> ^a b)}",
        "run\u200b5",
    ],
)
def test_each_error_is_reported_once_and_parsing_recovers(invalid_text: str) -> None:
    script = parse_script(
        "\n".join([VALID_RULE, invalid_text, VALID_RULE, VALID_RULE.replace("^", ""), VALID_RULE])
    )
    assert get_error_lines(script) == [2, 4]
    assert [rule.name for rule in get_rules(script)].count("good") == 3


def test_commands_after_invalid_rule_are_parsed() -> None:
    script = parse_script("sp {bad}\nrun")
    assert script.statements == [Command(("run",), SourceLocation("a.soar", 2, 1))]


def test_unterminated_string_is_reported_at_its_start() -> None:
    script = parse_script("sp {r (state <s> ^a)\n--> (write |one\n)\n(write |two|)}")
    assert get_error_lines(script) == [2]


def test_gp_varies_its_first_list_fastest() -> None:
    generated_rules = get_rules(parse_script("gp {g (state <s> ^[a b] [1 # note\n |x ]|]) -->}"))
    assert [(rule.name, format_condition(rule.conditions[0])) for rule in generated_rules] == [
        ("g*1", "(state <s> ^a 1)"),
        ("g*2", "(state <s> ^b 1)"),
        ("g*3", "(state <s> ^a |x ]|)"),
        ("g*4", "(state <s> ^b |x ]|)"),
    ]


def test_gp_value_can_contain_escaped_spaces() -> None:
    generated_rules = get_rules(parse_script(r"gp {g (state <s> ^a) --> [(halt) (<s>\ ^b\ c)]}"))
    assert [len(rule.actions) for rule in generated_rules] == [1, 1]


def test_error_in_gp_value_is_located_in_its_list() -> None:
    [problem] = parse_script("gp {g (state <s> ^a [one\n  b.c]) -->}").problems
    assert problem.place == SourceLocation("a.soar", 2, 4)


@pytest.mark.parametrize("values", ["[]", "[a [b]]", "a]"])
def test_gp_rejects_malformed_list(values: str) -> None:
    assert get_error_lines(parse_script(f"gp {{g (state <s> ^a {values}) -->}}")) == [1]


def test_gp_rejects_excess_rule_count_before_expansion() -> None:
    oversized_gp = "gp {g (state <s> ^a" + " [1 2 3]" * 100 + ") -->}"
    assert "soar max-gp" in parse_script(oversized_gp).problems[0].message
    assert "characters" in parse_script("soar max-gp 0\n" + oversized_gp).problems[0].message


@pytest.mark.parametrize("command", ["soar max-gp", "gp-max"])
def test_preceding_command_sets_gp_limit(command: str) -> None:
    three_rule_gp = "gp {g (state <s> ^a [1 2 3]) -->}"
    script = read_script(f"{three_rule_gp}\n{command} 3\n{three_rule_gp}", "a.soar", max_gp=2)
    assert (get_error_lines(script), len(get_rules(script))) == ([1], 3)


def write_and_parse(directory: Path, data: bytes) -> Script:
    """Write `data` to a rule file in `directory`, and parse that file."""
    path = directory / "a.soar"
    path.write_bytes(data)
    return read_file(path)


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_line_endings_and_byte_order_mark_do_not_affect_parsing(
    tmp_path: Path, encoding: str, line_ending: str
) -> None:
    text = "sp {r # note\n(state <s> ^größe) --> (write |a\nb|)}\n"
    script = write_and_parse(tmp_path, text.replace("\n", line_ending).encode(encoding))
    assert script.statements == parse_script(text).statements != []


def test_invalid_utf_8_is_accepted_in_comments(tmp_path: Path) -> None:
    script = write_and_parse(
        tmp_path, "# café\nsp {r # é\n(state <s> ^a) -->}\nrun # é".encode("latin-1")
    )
    assert len(script.statements) == 2 and not script.problems


@pytest.mark.parametrize(
    "text", [VALID_RULE.replace("ok", "é"), VALID_RULE.replace("^a", "^é"), "echo é"]
)
def test_invalid_utf_8_is_rejected_outside_comments(tmp_path: Path, text: str) -> None:
    [problem] = write_and_parse(tmp_path, f"\n{text}".encode("latin-1")).problems
    assert problem.place[1:] == (2, text.index("é") + 1)
    assert b"0xE9 is not valid UTF-8" in str(problem).encode()


def test_utf_16_is_rejected_with_one_error(tmp_path: Path) -> None:
    [problem] = write_and_parse(tmp_path, VALID_RULE.encode("utf-16")).problems
    assert "Save it as UTF-8" in problem.message


def test_rtf_file_is_rejected_with_specific_error(tmp_path: Path) -> None:
    [problem] = write_and_parse(tmp_path, rb"{\rtf1\ansi sp \{good\}}").problems
    assert "plain text" in problem.message


@pytest.mark.parametrize("space", ["\u00a0", "\u2003", "\u202f", "\u3000", " \ufeff"])
def test_unicode_spaces_separate_words_and_are_preserved_in_strings(space: str) -> None:
    script = parse_script(f" {VALID_RULE}\n run 5\n".replace(" ", space))
    assert get_rules(script) == get_rules(parse_script(VALID_RULE))
    assert script.statements[1].words == ("run", "5")
    [rule] = get_rules(parse_script(VALID_RULE.replace("ok", space)))
    assert rule.actions == (Call("write", (space,)),)
