"""The public API: `Agent`, and views of its working, semantic and episodic memory."""

from cogarch.agent.agent import Agent, FilePath, issue_warnings
from cogarch.agent.rule_values import RuleValue

__all__ = ["Agent", "FilePath", "RuleValue", "issue_warnings"]
