"""Counts the kernel records that remain after teardown, to detect leaks."""


def count_records_after_teardown(agent):
    """Excise all rules of `agent`, reset it, and return its live record counts."""
    agent.excise(*agent.rules)
    agent.reset()
    return agent.runtime.kernel.count_live_records()
