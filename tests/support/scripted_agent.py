"""Helpers that define a small agent inline and record its decisions and output."""

import re

from cogarch import Agent, events

TOP_STATE = "(state <s> ^superstate nil)"
FIRST_SUBSTATE = "(state <s> ^superstate <top>) (<top> ^superstate nil)"


class ScriptedAgent(Agent):
    """An Agent built from `lines`.

    Each is a command, or a rule as "[name: ]conditions --> actions".
    """

    def __init__(self, *lines, seed=0):
        self.output_chunks = []
        super().__init__(seed=seed, output=self.output_chunks.append)
        self.rule_count = 0
        self.decision_log = []
        self.listen(lambda event: self.decision_log.append(event.name), events.Selected)
        self.listen(
            lambda event: self.decision_log.append(f"{event.attribute} {event.impasse}"),
            events.Impasse,
        )
        self.add_lines(*lines)

    def add_lines(self, *lines):
        self.add_rules("\n".join(map(self.expand_line, lines)))
        return self

    def expand_line(self, line):
        """Wrap `line` in `sp {...}` if it is a rule. Return a command unchanged."""
        if "-->" not in line:
            return line
        self.rule_count += 1
        name, body = re.fullmatch(r"(?:([\w*-]+): )?(.*)", line, re.S).groups()
        return f"sp {{{name or f'rule-{self.rule_count}'} {body}}}"

    def run_cycles(self, cycle_count):
        """Run `cycle_count` complete cycles, so that the last operator is applied. Return self."""
        self.settings["soar stop-phase"] = "input"
        self.run(cycle_count)
        return self

    @property
    def output_text(self):
        return "".join(self.output_chunks)


def format_proposal(name, conditions=TOP_STATE, preferences="+"):
    """Return a rule that proposes the operator `name` with `preferences` when `conditions`
    match.
    """
    return f"{conditions} --> (<s> ^operator <o> {preferences}) (<o> ^name {name})"


def format_selected_test(name):
    """Return conditions that bind <o> to the selected operator `name`."""
    return f"(state <s> ^operator <o>) (<o> ^name {name})"


def format_proposed_test(*names):
    """Return conditions that bind <name> to the proposed operator of each name in `names`."""
    return " ".join(f"(state <s> ^operator <{name}> +) (<{name}> ^name {name})" for name in names)


def raise_fanout_estimate(agent, attribute, value_count):
    """Raise the planner's fanout estimate for `attribute` with `value_count` temporary values."""
    agent.output_link.add("temporary", {attribute: list(range(1000, 1000 + value_count))})
    agent.output_link.remove("temporary")
