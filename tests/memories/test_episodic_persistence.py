import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from memories.episodic_counter import COUNTER_RULES, create_counter_agent, get_episode_counts

from cogarch import Agent, CogarchError


def create_persistent_agent(decisions=0, database_path="life.db"):
    """Return a counter agent that records to `database_path`, after `decisions` decisions."""
    return create_counter_agent(decisions, f"epmem --set path {database_path}\n")


def create_database_file(decisions=4):
    """Record `decisions` decisions in life.db and close it."""
    create_persistent_agent(decisions).command("epmem --close")


def test_reopened_database_appends_episodes():
    create_database_file()
    agent = create_persistent_agent(3)
    assert get_episode_counts(agent) == [1, 2, 3, 1, 2]
    agent.command("epmem --close; init-soar; epmem --init; run 2")
    assert get_episode_counts(agent) == [1, 2, 3, 1, 2, 1]


def test_setting_path_persists_episodes_without_explicit_close():
    program = f"""
import os, cogarch
agent = cogarch.Agent()
agent.add_rules({COUNTER_RULES!r})
agent.run(3)
agent.settings["epmem path"] = "life.db"
agent.run(3)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert get_episode_counts(create_persistent_agent()) == [1, 2, 3, 4, 5]


def test_process_killed_during_write_preserves_last_commit():
    program = f"""
import cogarch
from cogarch.memories.episodic import persistence
agent = cogarch.Agent()
agent.add_rules({COUNTER_RULES!r} + "epmem --set path life.db")
agent.run(51)
write_episodes = persistence.write_episodes
def write_and_wait(connection, *arguments):
    connection.execute("PRAGMA cache_size = 1")  # Spill the uncommitted pages to disk.
    write_episodes(connection, *arguments)
    print(flush=True)
    input()
persistence.write_episodes = write_and_wait
agent.run(5000)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        assert process.stdout.readline()
        process.kill()
    assert get_episode_counts(create_persistent_agent(2)) == [*range(1, 51), 1]


def test_only_trusted_commands_can_erase_database(capsys):
    create_database_file()
    agent = create_counter_agent(
        0, "epmem --set append off\nepmem --set path life.db\nepmem --init\n"
    )
    assert "append` is unchanged" in capsys.readouterr().out
    assert len(agent.episodic) == 3
    agent.command("epmem --set path other.db; epmem --set append off")
    with pytest.raises(CogarchError, match="would erase"):
        agent.add_rules("epmem --set path life.db")
    agent.command("epmem --set path life.db; run 2; epmem --close")
    assert get_episode_counts(create_persistent_agent()) == [1]


@pytest.mark.parametrize(
    "arguments", ["--set path ../x.db", "--set path .profile", "--backup --force a.db", "-b x.py"]
)
def test_rule_file_cannot_write_to_arbitrary_paths(arguments):
    with pytest.raises(CogarchError, match="A rule file"):
        Agent().add_rules(f"epmem {arguments}")


def test_non_database_file_is_rejected_and_not_modified(tmp_path):
    (tmp_path / "notes.db").write_text("my notes")
    agent = create_counter_agent(3)
    with pytest.raises(CogarchError, match=r"notes\.db"):
        agent.command("epmem --set path notes.db")
    agent.run(1)
    assert (get_episode_counts(agent), agent.settings["epmem path"]) == ([1, 2, 3], "")
    assert (tmp_path / "notes.db").read_text() == "my notes"


def test_conflicting_memory_and_file_require_explicit_resolution():
    create_database_file()
    agent = Agent()
    agent.episodic.add({"count": 99})
    agent.command("epmem --set path life.db")
    with pytest.raises(CogarchError, match="--init"):
        agent.episodic.record()
    agent.command("epmem --set database memory")
    assert get_episode_counts(agent) == [99]
    agent.command("epmem --set database file; epmem --init")
    assert get_episode_counts(agent) == [1, 2, 3]


def test_copied_agent_does_not_write_to_original_database():
    agent = create_persistent_agent(3)
    agent.save("saved.agent")
    copies = [agent.fork(), pickle.loads(pickle.dumps(agent)), Agent.load("saved.agent")]
    for copy in copies:
        copy.run(2)
        assert get_episode_counts(copy) == [1, 2, 3, 4]
    agent.command("epmem --close")
    assert get_episode_counts(agent) == [1, 2]
    agent.command("epmem --close")
    copies[2].command("epmem --set path life.db; epmem --close")
    assert get_episode_counts(agent) == [1, 2, 3, 4]


def test_backup_preserves_every_constant_type():
    agent, episode = Agent(), {"n": [1, 2.5, 10**40, "1", "\udc80"], 3.5: {7: ""}}
    agent.episodic.add(episode)
    agent.command("epmem --backup copy.db")
    with pytest.raises(CogarchError, match="exists"):
        agent.episodic.backup("copy.db")
    assert create_persistent_agent(database_path="copy.db").episodic[1] == episode


@pytest.mark.parametrize(
    "corrupting_sql",
    [
        "DELETE FROM edges WHERE edge = 2",
        "DELETE FROM episodes WHERE episode = 2",
        "UPDATE edges SET node = 999",
        "UPDATE edges SET child = 1000000000 WHERE child = 1",
        "UPDATE edges SET value = NULL",
        "UPDATE edges SET value = 9e999 WHERE value = 1",
        "UPDATE edges SET attribute = NULL",
        "UPDATE episodes SET changes = '[100000]'",
        "UPDATE episodes SET changes = '[-1]'",
        "UPDATE episodes SET changes = '[1, 1]'",
        "UPDATE episodes SET changes = '[1], [2]'",
        "UPDATE episodes SET changes = '[0.5]'",
        "UPDATE episodes SET changes = '{}'",
        "UPDATE episodes SET changes = NULL",
        f"UPDATE episodes SET changes = '{'[' * 5000}'",
        "DROP TABLE edges",
    ],
    ids=lambda corrupting_sql: corrupting_sql[:50],
)
def test_damaged_database_is_rejected(corrupting_sql):
    create_database_file()
    with closing(sqlite3.connect("life.db")) as connection, connection:
        connection.execute(corrupting_sql)
    with pytest.raises(CogarchError, match=r"life\.db is damaged"):
        Agent().command("epmem --set path life.db")
