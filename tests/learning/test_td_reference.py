"""Compares Sarsa and Watkins's Q-learning with a tabular reference implementation."""

from collections import defaultdict
from random import Random

import pytest

from cogarch import Agent, events

LEARNING_RATE, DISCOUNT, POSITION_COUNT = 0.3, 0.9, 4
MOVES = {"left": -1, "right": 1, "stay": 0}
RANDOM_WALK_RULES = f"""
rl --set learning on
rl --set learning-rate {LEARNING_RATE}
rl --set discount-rate {DISCOUNT}
rl --set eligibility-trace-tolerance 0
decide indifferent-selection --epsilon-greedy
decide indifferent-selection --epsilon 0.5
sp {{propose (state <s> ^io.input-link <in>) (<in> ^step ^move <move> ^position < {POSITION_COUNT})
   --> (<s> ^operator <o> +) (<o> ^name <move>)}}
sp {{apply (state <s> ^operator.name <move>) --> (take <move>)}}
sp {{reward (state <s> ^reward-link <r> ^io.input-link.reward <x>) --> (<r> ^reward.value <x>)}}
sp {{finish (state <s> ^io.input-link.position {POSITION_COUNT}) --> (halt)}}
"""
RL_RULE_TEMPLATE = """\
sp {{{position}*{move} (state <s> ^io.input-link.position {position} ^operator <o> +)
   (<o> ^name {move}) --> (<s> ^operator <o> = {value!r})}}"""


class RandomWalk:
    """A linear chain of positions with random rewards. An episode ends past the last position."""

    def __init__(self, seed, policy, trace_decay):
        self.random = Random(seed)
        self.initial_values = {
            (position, move): self.random.uniform(-1, 1)
            for position in range(POSITION_COUNT)
            for move in MOVES
        }
        self.agent = agent = Agent(seed=seed, functions={"take": self.apply_move})
        agent.add_rules(RANDOM_WALK_RULES)
        for (position, move), value in self.initial_values.items():
            agent.add_rules(RL_RULE_TEMPLATE.format(position=position, move=move, value=value))
        agent.settings["rl learning-policy"] = policy
        agent.settings["rl eligibility-trace-decay-rate"] = trace_decay
        agent.on_input(self.update_input)

    def apply_move(self, move):
        self.steps.append((self.position, move, self.random.uniform(-1, 0.5)))
        self.position = max(0, self.position + MOVES[move])

    def update_input(self):
        input_link = self.agent.input_link
        reward = self.steps[-1][2] if self.steps else 0
        for name, value in (
            ("step", len(self.steps)),
            ("position", self.position),
            ("reward", reward),
        ):
            if input_link.get(name) != value:
                input_link.remove(name)
                input_link.add(name, value)

    def run_episode(self):
        """Run one episode. Return its steps, and (rule name, new value) for each update."""
        self.position, self.steps = 0, []
        self.agent.reset()
        self.agent.input_link.add("move", list(MOVES))
        with self.agent.trace(events.ValueUpdated) as updates:
            assert self.agent.run(5000).reason == "halted"
        return self.steps, [(update.rule, update.after) for update in updates]


def iter_reference_updates(table, steps, off_policy, trace_decay):
    """Update `table` for `steps` with accumulating traces. Yield each (rule name, value)."""
    traces = defaultdict(float)
    for (position, move, reward), next_step in zip(steps, [*steps[1:], None], strict=True):
        next_value = max_next_value = 0.0
        if next_step:
            next_value = table[next_step[:2]]
            max_next_value = max(table[next_step[0], next_move] for next_move in MOVES)
        td_error = (
            reward
            + DISCOUNT * (max_next_value if off_policy else next_value)
            - table[position, move]
        )
        traces[position, move] += 1
        for state_action, trace in traces.items():
            table[state_action] += LEARNING_RATE * td_error * trace
            yield "{}*{}".format(*state_action), table[state_action]
        if not trace_decay or (off_policy and next_value != max_next_value):
            traces.clear()
        for state_action in traces:
            traces[state_action] *= DISCOUNT * trace_decay


@pytest.mark.parametrize("trace_decay", [0, 0.7])
@pytest.mark.parametrize("policy", ["sarsa", "q-learning"])
@pytest.mark.parametrize("seed", range(2))
def test_updates_match_tabular_reference(seed, policy, trace_decay):
    walk = RandomWalk(seed, policy, trace_decay)
    table = dict(walk.initial_values)
    for _ in range(4):
        steps, updates = walk.run_episode()
        expected = list(iter_reference_updates(table, steps, policy == "q-learning", trace_decay))
        assert len(updates) >= len(steps) >= POSITION_COUNT
        assert [name for name, _ in updates] == [name for name, _ in expected]
        assert [value for _, value in updates] == pytest.approx(
            [value for _, value in expected], abs=1e-9
        )
