import pytest

from cogarch import Agent


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def jugs_agent():
    """A water-jugs agent with empty jugs S2 and L2, and one of two fill operators selected."""
    agent = Agent("water-jugs", seed=1, output=lambda text: None)
    agent.run(2)
    return agent


@pytest.fixture
def counter_agent():
    return Agent("counter", seed=1, output=lambda text: None)


@pytest.fixture
def blocks_agent():
    return Agent("blocks", seed=1, output=lambda text: None)
