from pathlib import Path

import pytest

from cogarch import LoadError
from cogarch.saving.portable_paths import get_bundled_directory


def replace_in_file(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def test_reload_keeps_learned_values_unless_edited(make_repl):
    repl = make_repl("walker.soar", world="Corridor")
    repl("episode 3")
    learned_values = repl.agent.values()
    assert all(value.updates for value in learned_values.values())
    assert repl("reload") == "Nothing was edited.\n"
    replace_in_file("walker.soar", "(<o> ^name walk) -->", "(<o> ^name walk ^steps 1) -->")
    assert repl("reload") == "Changed: value*walk\n"
    assert repl.agent.values() == learned_values
    replace_in_file(
        "walker.soar", "jump) --> (<s> ^operator <o> = 0)", "jump) --> (<s> ^operator <o> = 7)"
    )
    repl("reload")
    assert repl.agent.values() == learned_values | {"value*jump": (7, 0)}
    assert "At decision 1," in repl("goto 1")


def test_reload_applies_renames_and_settings_without_running(make_repl):
    Path("inner").mkdir()
    Path("inner/rules.soar").write_text((get_bundled_directory() / "blocks.soar").read_text())
    Path("inner/main.soar").write_text("excise --all\nsource rules.soar\nchunk always\nrun 5\n")
    repl = make_repl()
    repl("cd inner; source main.soar; cd ..")
    chunks, memory = repl.agent.chunks, repl.agent.elements()
    replace_in_file("inner/rules.soar", "sp {blocks*finish", "\n\nsp {blocks*end")
    replace_in_file("inner/main.soar", "chunk always", "chunk only")
    assert repl("reload") == "Added: blocks*end\nRemoved: blocks*finish\nSet: chunk only\n"
    assert (repl.agent.chunks, repl.agent.elements()) == (chunks, memory)
    assert chunks
    replace_in_file("inner/rules.soar", "^gripper.holds nothing", "^gripper.holds nothing ^moving")
    assert "came from the old rules" in repl("reload")


def test_reload_updates_rule_locations(make_repl):
    repl = make_repl("walker.soar")
    replace_in_file("walker.soar", "rl --set", "\n\n\nrl --set")
    assert "walker.soar:6:" in repl("reload; why-not propose")


def test_reload_of_invalid_file_changes_nothing_until_fixed(make_repl):
    repl = make_repl("walker.soar")
    rules = repl.agent.rules
    replace_in_file("walker.soar", "sp {tidy (", "sp {tidier ((")
    assert "walker.soar:8:" in repl("reload")
    assert repl.agent.rules == rules
    replace_in_file("walker.soar", "((", "(")
    assert "Added: tidier" in repl("reload")


def test_reload_retries_file_that_failed_to_load(make_repl):
    repl = make_repl()
    assert "No file has been loaded" in repl("reload")
    replace_in_file("walker.soar", "sp {tidy (", "sp {tidy ((")
    with pytest.raises(LoadError):
        repl.repl.load_files(["walker.soar"], None)
    replace_in_file("walker.soar", "((", "(")
    repl("reload")
    assert (len(repl.agent.rules), repl.agent.settings["rl learning"]) == (5, True)


def test_loaded_agent_rewinds_only_to_saved_decision(make_repl):
    make_repl("counter")("run 4; save agent four.agent")
    repl = make_repl("blocks")
    assert repl("load agent four.agent") == "Loaded 5 rules, at decision 4.\n"
    repl("run 3; back 2")
    assert repl.agent.state["count"] == 3
    assert "loaded at decision 4" in repl("goto 2")
    Path("junk.agent").write_text("junk")
    assert "not a saved agent" in repl("load agent junk.agent")
    assert repl.agent.state["count"] == 3


def test_prompt_commands_are_rejected_in_files(make_repl):
    Path("a.soar").write_text("back\n")
    assert "a.soar:1:1: back works only at the prompt" in make_repl()("source a.soar")


def test_check_reports_findings_in_loaded_files(make_repl):
    repl = make_repl("walker.soar", world="Corridor")
    assert repl("check") == "No mistakes were found.\n"
    replace_in_file("walker.soar", "input-link.time", "input-link.tiem")
    assert "walker.soar:3:" in repl("check")


def test_draw_requires_force_to_overwrite(make_repl):
    repl = make_repl("blocks")
    assert repl("run 4; draw stack goals.svg").endswith("Drew goals.svg.\n")
    assert "pick-up" in Path("goals.svg").read_text("utf-8")
    assert "--force" in repl("draw goals.svg")
    repl("draw --force --depth 1 s1.gripper goals.svg")
    assert "pick-up" not in Path("goals.svg").read_text("utf-8")


def test_reload_skips_missing_and_never_loaded_files(make_repl):
    Path("notes.txt").write_text("Buy milk")
    Path("old.soar").write_text("sp {old (state <s> ^a) --> (halt)}")
    repl = make_repl("walker.soar", "old.soar")
    repl("source notes.txt")
    Path("old.soar").unlink()
    replace_in_file("walker.soar", "sp {tidy", "sp {tidier")
    output = repl("reload")
    assert "notes.txt:1:1" in output and "old.soar no longer exists" in output
    assert {"tidier", "old"} <= set(repl.agent.rules)


def test_reload_reports_deleted_setting_as_not_undone(make_repl):
    repl = make_repl("walker.soar")
    replace_in_file("walker.soar", "learning on", "learning off")
    assert repl("reload") == "Set: rl --set learning off\n"
    replace_in_file("walker.soar", "rl --set learning off", "")
    assert "not undone: rl --set learning off" in repl("reload")


def test_rewind_preserves_updated_rule_locations(make_repl):
    repl = make_repl("walker.soar")
    repl("run 2")
    replace_in_file("walker.soar", "rl --set", "\n\n\nrl --set")
    assert "walker.soar:6:" in repl("reload; back; why-not propose")


def test_reload_reports_edited_transient_command(make_repl):
    Path("facts.soar").write_text("smem --add {(@a ^n 1)}")
    repl = make_repl("facts.soar")
    assert repl("reload") == "Nothing was edited.\n"
    Path("facts.soar").write_text("smem --add {(@a ^n 2)}")
    assert "Edited, but not executed: smem --add" in repl("reload")


def test_saved_agent_loads_with_soar_extension(make_repl):
    make_repl("counter").agent.save("saved.soar")
    assert make_repl()("load agent saved.soar") == "Loaded 5 rules, at decision 0.\n"
