"""No stored file has an absolute path or the user's name, and rule files are still found."""

import base64
import pickle
import re
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogarch import Agent, CogarchWarning
from cogarch.cli import main
from cogarch.saving.portable_paths import encode_path, get_bundled_directory
from cogarch.world.page import replay_page
from cogarch.world.recording import Recorder, Recording
from cogarch.world.replay import replay

RELEASED_DIRECTORY = Path(__file__).parents[1] / "formats" / "released"
RULES = """source counter
rl --set learning on
sp {fail (state <s> ^count 1) --> (cmd source |missing.soar|)}
sp {value (state <s> ^operator <o> +) --> (<s> ^operator <o> = 1)}
"""


def expand_contents(data):
    """Return `data`, followed by each saved agent in it, whether in Base64 or not, decompressed."""
    for encoded_agent in re.findall(rb"Y29nYXJjaCBhZ2Vu[\w+/=]+", data):
        data += base64.b64decode(encoded_agent)
    for header in re.finditer(rb"cogarch agent \d+\n", data):
        with suppress(zlib.error):
            data += zlib.decompressobj().decompress(data[header.end() :])
    return data.decode("latin-1")


def assert_no_directory(data, tmp_path):
    """Assert that `data` has neither the user's name, `tmp_path` nor the installation directory."""
    text = expand_contents(data)
    for directory in "alice", tmp_path.name, str(get_bundled_directory().parent):
        assert directory not in text


@pytest.fixture
def rule_file(tmp_path, monkeypatch):
    """A rule file in a project of the user alice. The working directory is outside her home."""
    home = tmp_path / "alice"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(tmp_path)
    (home / "project").mkdir(parents=True)
    path = home / "project" / "main.soar"
    path.write_text(RULES)
    return path


@pytest.mark.parametrize("output_name", ["alice/project", "alice/runs", "elsewhere"])
def test_files_reveal_no_directory_and_locate_their_rules(rule_file, tmp_path, output_name):
    (output_directory := tmp_path / output_name).mkdir(exist_ok=True)
    agent = Agent(rule_file, output=len)
    agent.command(f'cd "{rule_file.parent.as_posix()}"')
    with Recorder(agent) as recorder, pytest.warns(CogarchWarning, match="missing.soar"):
        agent.run()
    agent.save(output_directory / "a.agent")
    agent.command(f'save agent "{(output_directory / "b.agent").as_posix()}"')
    recorder.recording.save(output_directory / "run.json")
    contents = [
        *((output_directory / name).read_bytes() for name in ("a.agent", "b.agent", "run.json")),
        pickle.dumps(agent),
        pickle.dumps(agent.knowledge(values=True)),
        replay_page([recorder.recording]).encode(),
    ]
    for data in contents:
        assert_no_directory(data, tmp_path)
    assert "main.soar" in expand_contents(contents[0])
    recording = Recording.load(output_directory / "run.json")
    assert (recording.files, replay(recording).departure) == ([str(rule_file)], None)
    for agent_copy in Agent.load(output_directory / "a.agent"), pickle.loads(contents[3]):
        get_rule = agent_copy.runtime.kernel.get_rule
        assert Path(get_rule("fail").place.file).samefile(rule_file)
        assert Path(get_rule("counter*finish").place.file).is_file()
    assert pickle.loads(contents[4]).rules[0].rule.place == get_rule("value").place


def test_path_that_climbs_to_the_root_is_reduced_to_its_name(rule_file, tmp_path):
    path = Path(tmp_path.anchor, "shared", "rules", "a.soar")
    assert encode_path(str(path), tmp_path) == "a.soar"


def test_study_output_reveals_no_directory(rule_file, tmp_path):
    rule_file.write_text("source urban/memory")
    map_path = shutil.copy(RELEASED_DIRECTORY / "map-1.json", rule_file.parent)
    arguments = [
        "transfer",
        "--agent",
        str(rule_file),
        "--map",
        map_path,
        "--level=0",
        "--trials=1",
        "--jobs=1",
    ]
    result = CliRunner().invoke(main, [*arguments, "--out", str(tmp_path / "results")])
    assert result.exit_code == 0, result.output
    paths = [path for path in (tmp_path / "results").rglob("*") if path.is_file()]
    assert {".html", ".json", ".csv"} <= {path.suffix for path in paths}
    for path in paths:
        assert_no_directory(path.read_bytes(), tmp_path)


def test_recording_far_from_its_rules_finds_them_in_the_working_directory(rule_file, monkeypatch):
    monkeypatch.chdir(rule_file.parent)
    with Recorder(Agent("main.soar")) as recorder:
        recorder.recording.save("../../run.json")
    assert Recording.load("../../run.json").files == [str(rule_file)]
