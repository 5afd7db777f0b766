"""Several searchers in the urban world."""

from benchmarks.multi_agent import count_search_steps
from cogarch import Agent
from cogarch.domains.urban import make_world
from cogarch.world import MultiAgentConnection


def test_searchers_that_talk_find_the_flag_sooner():
    talking_steps, silent_steps = (
        sum(count_search_steps(agent, seed) for seed in range(12))
        for agent in (Agent("urban/talking"), Agent("urban/exploring"))
    )
    assert talking_steps < silent_steps


def test_a_message_reaches_only_the_others_in_the_next_step():
    world = make_world(searchers=2)
    world.reset(0)
    world.say("searcher-1", "hello")
    assert world.perceive_agent("searcher-2")["message"] == []
    world.tick()
    expected = [{"from": "searcher-1", "content": "hello"}]
    assert world.perceive_agent("searcher-2")["message"] == expected
    assert world.perceive_agent("searcher-1")["message"] == []
    world.tick()
    assert world.perceive_agent("searcher-2")["message"] == []


def test_talking_searchers_survey_every_reachable_area_around_barricades():
    def collect_visited_areas(rules, count):
        world = make_world(level=2, mission="survey", searchers=count)
        agents = {name: Agent(rules, seed=seed) for seed, name in enumerate(world.agent_names)}
        episodes = MultiAgentConnection(agents, world, seed=0).run_episode(max_decisions=5000)
        assert {episode.outcome for episode in episodes.values()} == {"finished"}
        return {area for searcher in world.searchers.values() for area in searcher.path}

    assert collect_visited_areas("urban/talking", 3) == collect_visited_areas("urban/exploring", 1)
