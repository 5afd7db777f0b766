import re
from random import Random

import pytest
from support.manual import DOCS_DIRECTORY

from cogarch import Agent, CogarchError
from cogarch.commands.context import HANDLERS
from cogarch.commands.resolution import ALIASES, DIRECTIVES, resolve_command
from cogarch.language.script import read_script
from cogarch.runtime.settings import SETTING_DEFINITIONS
from cogarch.session.commands import PROMPT_COMMANDS


def test_every_command_and_alias_has_help(counter_agent):
    overview = counter_agent.command("help").split()
    for name in [*HANDLERS, *DIRECTIVES, *ALIASES]:
        assert counter_agent.command(f"help {name}").count("\n") >= 3, name
    documented_names = [name for name, handler in HANDLERS.items() if handler.__doc__]
    assert {name.split()[0] for name in [*documented_names, *DIRECTIVES]} <= set(overview)
    assert counter_agent.command("excise --help") == counter_agent.command("help production excise")
    assert "Also typed as: p" in counter_agent.command("help print")
    assert "Example: sp {" in counter_agent.command("help sp")


def test_every_help_example_passes_validation():
    context, example_count = Agent().interpreter.context, 0
    for handler in HANDLERS.values():
        for examples in re.findall(r"Examples?: (.*)", handler.__doc__ or "", re.DOTALL):
            for example in examples.split(","):
                name, words = resolve_command(
                    context, read_script(" ".join(example.split()), "help").statements[0].words
                )
                next(HANDLERS[name](context, words))
                example_count += 1
    assert example_count > 30


def test_reference_lists_every_command_alias_and_setting():
    text = "".join(page.read_text("utf-8") for page in DOCS_DIRECTORY.glob("reference/*.md"))
    documented_names = [name for name, handler in HANDLERS.items() if handler.__doc__]
    names = [*documented_names, *DIRECTIVES, *PROMPT_COMMANDS, *ALIASES]
    names += [
        name for name in SETTING_DEFINITIONS if name.split()[0] not in ("smem", "epmem", "wma")
    ]
    assert [name for name in names if not re.search(f"`{re.escape(name)}[ `]", text)] == []


def test_aliases_and_abbreviations_resolve(counter_agent):
    counter_agent.command("alias top print <ts>")
    assert counter_agent.command("top") == counter_agent.command("pri s1")
    counter_agent.command("unalias top")
    with pytest.raises(CogarchError, match="could be"):
        counter_agent.command("pr s1")


def test_random_arguments_raise_only_cogarch_errors(jugs_agent):
    random = Random(3)
    words = """s1 o2 <o> s1.io ^name ^ * 0 1 -1 99999999999999999999999 ² 1.5 |a| | ( ) (s1 (* *)
        {} "" -- - --all -d -n -r --depth --force --set on water-jugs*finish impasse é""".split()
    for name in [*HANDLERS, *DIRECTIVES]:
        if name == "run":
            continue
        agent = jugs_agent.fork()
        for _ in range(25):
            line = " ".join([name, *random.choices(words, k=random.randint(0, 3))])
            try:
                agent.command(line)
            except CogarchError as error:
                assert str(error), line
