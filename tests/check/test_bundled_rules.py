"""The bundled agents have no findings, and the checker detects most typos injected into them."""

import re
import shutil
import warnings
from pathlib import Path
from random import Random

import pytest

from benchmarks import typos
from cogarch.check import check
from cogarch.saving.portable_paths import get_bundled_directory
from cogarch.world import load_world

RULE_FILES = sorted(get_bundled_directory().rglob("*.soar"))
SOURCED_NAMES = re.findall(
    r"^source (\S+)", "\n".join(file.read_text("utf-8") for file in RULE_FILES), re.MULTILINE
)
AGENT_FILES = [
    file for file in RULE_FILES if file.stem not in {Path(name).stem for name in SOURCED_NAMES}
]


@pytest.mark.parametrize("file", AGENT_FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_bundled_agent_has_no_findings(file):
    for name in {None, typos.find_world_name(file)}:
        world = name and load_world(name, **typos.find_world_options(file))
        assert "\n".join(map(str, check(file, world=world))) == ""


def test_most_random_typos_are_reported_at_their_line(tmp_path):
    path = Path(shutil.copy(get_bundled_directory() / "blocks.soar", tmp_path))
    random = Random(0)
    with warnings.catch_warnings(action="ignore"):
        baseline = typos.BaselineAgent(typos.AgentSpec(path), tmp_path)
        trials = [baseline.run_trial(random) for _ in range(40)]
    assert sum(trial.detected_by is not None for trial in trials) >= 34
    assert path.read_bytes() == (get_bundled_directory() / "blocks.soar").read_bytes()
