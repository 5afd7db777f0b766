"""An agent that counts and records one episode per decision."""

from cogarch import Agent

COUNTER_RULES = """
epmem --enable
sp {start (state <s> ^superstate nil -^count) --> (<s> ^operator.name start)}
sp {apply*start (state <s> ^operator.name start) --> (<s> ^count 1)}
sp {count (state <s> ^superstate nil ^count <n> -^done) --> (<s> ^operator.name count)}
sp {apply*count (state <s> ^operator.name count ^count <n>) --> (<s> ^count <n> - (+ <n> 1))}
sp {parity (state <s> ^count <n>) --> (<s> ^box <b>) (<b> ^odd (mod <n> 2))}
"""


def create_counter_agent(decisions=0, rules=""):
    """Return an agent with `rules` after `decisions` decisions. Its ^count is the episode time."""
    agent = Agent()
    agent.add_rules(COUNTER_RULES + rules)
    agent.run(decisions)
    return agent


def get_episode_counts(agent):
    """Return the ^count of each episode of `agent`."""
    return [episode["count"] for episode in agent.episodic]
