import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cogarch import Agent, CogarchError

COUNTER_RULES = """
smem --enable
smem --set activation-mode base-level
smem --add {(@start ^odd |a {b| 1.0 100000000000000000000 ^to @7 (0.25) <x> (0.75))}
sp {begin (state <s> ^superstate nil -^n) --> (<s> ^operator.name begin)}
sp {apply*begin (state <s> ^operator.name begin) --> (<s> ^n 0)}
sp {step (state <s> ^n <n>) --> (<s> ^operator.n <n>)}
sp {withdraw (state <s> ^operator.n ^smem.command <c>) (<c> ^<a> <old>) --> (<c> ^<a> <old> -)}
sp {store (state <s> ^operator.n <n> ^smem.command <c>)
    --> (<s> ^n <n> - (+ <n> 1)) (<c> ^store <x>) (<x> ^n <n> ^double (* 2 <n>))}
"""


def create_persistent_agent(path="facts.db"):
    """Return an agent whose semantic memory uses the database at `path`."""
    agent = Agent(seed=1)
    agent.settings["smem path"] = path
    return agent


def run_counter(agent, decisions=5):
    """Load COUNTER_RULES into `agent`, run `decisions` decisions and return `agent`."""
    agent.add_rules(COUNTER_RULES)
    agent.run(decisions)
    return agent


def get_semantic_tables(agent):
    return agent.runtime.memories.semantic.take_snapshot()["tables"]


def test_setting_path_persists_changes_without_explicit_close():
    program = (
        "import os, cogarch; agent = cogarch.Agent(); agent.command('smem --set path facts.db');"
        f"agent.add_rules({COUNTER_RULES!r}); agent.run(5); agent.semantic.add({{'last': 1}});"
        "agent.command('smem --remove {(@start ^odd 1.0)}'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    reference_agent = run_counter(Agent())
    reference_agent.semantic.add({"last": 1})
    reference_agent.semantic.remove("start", {"odd": 1.0})
    reopened_agent = create_persistent_agent()
    reopened_agent.settings["smem activation-mode"] = "base-level"
    assert reopened_agent.command("print @") == reference_agent.command("print @")
    assert sorted(get_semantic_tables(reopened_agent)["concepts"]) == sorted(
        get_semantic_tables(reference_agent)["concepts"]
    )


def test_process_killed_during_write_preserves_last_commit():
    program = f"""
import time, cogarch
agent = cogarch.Agent()
agent.settings["smem path"] = "facts.db"
agent.add_rules({COUNTER_RULES!r})
agent.run(50)
connection = agent.runtime.memories.semantic.persistent_store.database._connection
connection.execute("PRAGMA cache_size = 1")  # Spill the uncommitted pages to disk.
def pause_during_write(statement, statements=[]):
    statements.append(statement)
    if len(statements) == 6000:
        print("writing", flush=True)
        time.sleep(60)
connection.set_trace_callback(pause_during_write)
agent.semantic.add_triples((f"new{{n}}", "text", "x" * 99) for n in range(4000))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        output_line = process.stdout.readline()
        process.kill()
    assert output_line.strip() == b"writing"
    memory = create_persistent_agent().semantic
    stored_facts = [concept.to_dict() for concept in memory.query({"n": ...})]
    assert sorted(stored_facts, key=lambda facts: facts["n"]) == [
        {"n": n, "double": 2 * n} for n in range(48)
    ]
    assert not memory.query({"text": ...})


def test_storing_existing_concept_updates_database():
    agent = create_persistent_agent()
    agent.add_rules("""smem -e
        sp {store (state <s> ^io.input-link <i> ^smem.command <c>) --> (<c> ^store <i>)}
        sp {notice (state <s> ^io.input-link.b) --> (<s> ^noticed yes)}""")
    agent.input_link.add("a", [1, 2])
    agent.run(1)
    agent.input_link.remove("a", 1)
    agent.input_link.add("b", 3)
    agent.run(1)
    agent.settings["smem database"] = "memory"
    assert (
        create_persistent_agent().semantic[1].to_dict()
        == agent.semantic[1].to_dict()
        == {"a": 2, "b": 3}
    )


def test_store_is_written_to_new_database_but_not_over_conflicting_one():
    first_agent = Agent()
    first_agent.semantic.add({"from": "first"})
    first_agent.settings["smem path"] = "facts.db"
    with pytest.raises(CogarchError, match=r"facts\.db is in use"):
        create_persistent_agent()
    first_agent.settings["smem database"] = "memory"
    second_agent = Agent()
    second_agent.semantic.add({"from": "second"})
    second_agent.settings["smem path"] = "facts.db"
    with pytest.raises(CogarchError, match="have conflicting contents"):
        second_agent.semantic.add({"more": 1})
    assert second_agent.fork().semantic[1]["from"] == "second"
    second_agent.command("smem --init")
    assert second_agent.semantic[1]["from"] == "first"


def test_only_trusted_commands_can_erase_database(tmp_path):
    create_persistent_agent().semantic.add({"saved": "yes"})
    agent = Agent(output=lambda text: None)
    agent.add_rules("smem --set append off\nsmem --set path facts.db\nsmem --init\ninit-soar")
    for arguments in "--clear", "--remove {(@1)}", "--backup facts.db", "--set path ../other.db":
        with pytest.raises(CogarchError):
            agent.add_rules(f"smem {arguments}")
    assert agent.semantic[1]["saved"] == "yes"
    agent.settings["smem database"] = "memory"
    agent = Agent()
    agent.command("smem --set append off")
    with pytest.raises(CogarchError, match="would erase"):
        agent.add_rules("smem --set path facts.db")
    agent.command("smem --set path facts.db")
    assert len(agent.semantic) == 0


def test_rejected_file_does_not_change_agent(tmp_path):
    (tmp_path / "notes.db").write_text("my notes")
    agent = create_persistent_agent()
    with pytest.raises(CogarchError, match=r"notes\.db is not a SQLite database"):
        agent.command("smem --set path notes.db")
    agent.semantic.add({"a": 1})
    assert agent.settings["smem path"] == "facts.db"
    del agent
    assert len(create_persistent_agent().semantic) == 1
    assert (tmp_path / "notes.db").read_text() == "my notes"


@pytest.mark.parametrize(
    ("corrupting_sql", "cause"),
    [
        ("UPDATE facts SET link = 999", "999"),
        ("UPDATE facts SET attribute = NULL", "a cell must be"),
        ("UPDATE facts SET attribute = 9e999", "attribute must be a string or a finite number"),
        ("UPDATE facts SET value = 9e999", r"facts\.value must be .*, not inf"),
        (f"UPDATE facts SET value = CAST('i{'f' * 4000}' AS BLOB)", "within range, not this int"),
        ("UPDATE facts SET serial = 0 WHERE serial = 1", r"serial must be an integer in \[1, "),
        ("UPDATE concepts SET recent_uses = '[99999]', activation = 1", "clock .*, not 99999"),
        ("UPDATE concepts SET last_use = 99999, activation = 1", "clock .*, not 99999"),
        ("UPDATE concepts SET activation = 9e999", "activation must be a finite number"),
        ("UPDATE concepts SET uses = -1", r"concepts\.use_count must be .*, not -1"),
        ("UPDATE concepts SET doubt = 3", "prohibition_state must be 0, 1 or 2, not 3"),
        ("UPDATE concepts SET weights = '[[7, 1.5]]'", r"weight from 0 to 1.*not \[\[7, 1.5"),
        ("UPDATE concepts SET weights = '{'", "Expecting"),
        ("UPDATE state SET clock = 'late'", r"state\.clock must be an integer .*, not 'late'"),
        ("UPDATE state SET activation_mode = 'x'", "recency, frequency or base-level, not 'x'"),
        ("UPDATE aliases SET alias = 1", "alias must be a string, not 1"),
        ("DELETE FROM state", "a row of state must have 3 values, not None"),
        ("DROP TABLE aliases", "no such table"),
    ],
    ids=lambda text: text[:40],
)
def test_damaged_database_is_rejected_with_cause(corrupting_sql, cause):
    run_counter(Agent()).semantic.backup("facts.db")
    with closing(sqlite3.connect("facts.db")) as connection:
        connection.executescript(corrupting_sql)
    with pytest.raises(CogarchError, match=rf"facts\.db is damaged \(.*{cause}"):
        create_persistent_agent()


def test_snapshot_with_unordered_fact_serials_is_rejected():
    agent = run_counter(Agent())
    snapshot = agent.runtime.memories.semantic.take_snapshot()
    snapshot["tables"]["facts"].reverse()
    with pytest.raises(CogarchError, match=r"facts\.serial must exceed"):
        agent.runtime.memories.semantic.prepare_merge(snapshot)


def save_and_load(agent):
    agent.save("a.agent")
    return Agent.load("a.agent")


@pytest.mark.parametrize(
    "copy_agent", [Agent.fork, save_and_load, lambda agent: pickle.loads(pickle.dumps(agent))]
)
def test_copied_agent_behaves_like_original_without_its_database(copy_agent):
    agent = run_counter(create_persistent_agent())
    agent_copy = copy_agent(agent)
    for current_agent in agent, agent_copy:
        current_agent.run(3)
    assert get_semantic_tables(agent_copy) == get_semantic_tables(agent)
    agent_copy.semantic.clear()
    assert agent_copy.settings["smem path"] == ""
    agent.settings["smem database"] = "memory"
    assert len(create_persistent_agent().semantic) == len(agent.semantic) > 5


def test_export_and_backup_contain_same_facts():
    agent = run_counter(Agent())
    agent.command("smem --export facts.soar")
    agent.command("smem --backup facts.db")
    for arguments in "--export facts.soar", "--backup facts.db":
        with pytest.raises(CogarchError, match="exists"):
            agent.command(f"smem {arguments}")
    for restored_agent in Agent("facts.soar"), create_persistent_agent():
        assert (
            restored_agent.command("print @start").split("[")[0].split()[1:]
            == (agent.command("print @start").split("[")[0].split()[1:])
        )
        assert len(restored_agent.semantic.triples()) == len(agent.semantic.triples())


def test_absorb_unifies_aliases_and_keeps_other_concepts_distinct():
    source_agent, target_agent = Agent(), Agent()
    source_agent.semantic.add({"near": {"name": "park"}}, to="home")
    target_agent.semantic.add({"name": "shop"})
    target_agent.semantic.add({"door": "red"}, to="home")
    target_agent.absorb(source_agent.knowledge(semantic=True))
    home = target_agent.semantic["home"]
    assert (home["door"], home["near"]["name"], target_agent.semantic[1]["name"]) == (
        "red",
        "park",
        "shop",
    )


@pytest.mark.parametrize("text", ["a\0b", "a\r\nb", "\udc80"])
def test_export_escapes_characters_that_a_rule_file_cannot_contain(text, tmp_path):
    agent = Agent()
    agent.semantic.add({"text": text})
    agent.command("smem --export facts.soar")
    loaded_agent = Agent(tmp_path / "facts.soar")
    assert loaded_agent.command("print @") == agent.command("print @")
