"""Helpers that the explanation tests share."""

from cogarch import Agent


def run_new_agent(rules, decision_count=1):
    """Return a new agent that has run `rules` for `decision_count` decisions."""
    agent = Agent(seed=1, output=lambda text: None)
    agent.add_rules(rules)
    agent.run(decision_count)
    return agent
