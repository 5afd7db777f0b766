"""Small random agents that use every preference type, three state levels, and results.

The agents are deterministic, so two implementations must agree on them: indifferent operators have
distinct values, and selection is greedy.
"""

from random import Random

SETUP = """
decide indifferent-selection --epsilon-greedy
decide indifferent-selection --epsilon 0
"""
BASE_RULES = [
    "sp {level*top (state <s> ^superstate nil) --> (<s> ^level 1 ^top <s>)}",
    "sp {level*below (state <s> ^superstate <u>) (<u> ^level {<n> < 3} ^top <t>)"
    " --> (<s> ^level (+ <n> 1) ^top <t>)}",
]
LEARNING_RULES = """
chunk always
rl --set learning on
rl --set eligibility-trace-decay-rate 0.5
sp {value :template
   (state <s> ^level <level> ^operator <o> + -^p 1) (<o> ^name <name> ^name << one two three >>)
   --> (<s> ^operator <o> = 0)}
sp {reward (state <s> ^reward-link <r> ^level <n>) --> (<r> ^reward.value <n>)}
"""
LEVELS = (1, 2, 3)
OPERATORS = ("one", "two", "three", "four")
PERSISTENT_ATTRIBUTES = ("p", "q")  # Modified by operator applications.
DERIVED_ATTRIBUTES = ("e", "f", "g")  # Each is derived only from the preceding ones.
IMPASSES = ("tie", "no-change", "no-change", "conflict", "constraint-failure")
TICK_COUNT = 6


class RandomAgent:
    """The rules of one random agent. The caller adds ^tick 1, ^tick 2, ... to its input link."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.rules = list(BASE_RULES)
        self.rule_count = 0
        for level in LEVELS:
            for name in self.random.sample(OPERATORS, self.random.randint(2, 4)):
                self.add_proposal_rule(level, name)
                for _ in range(self.random.choice([0, 1, 1, 2])):
                    self.add_application_rule(level, name)
            for _ in range(self.random.randint(2, 6)):
                self.add_preference_rule(level)
            for _ in range(self.random.randint(1, 4)):
                self.add_elaboration_rule(level)
            for _ in range(self.random.randint(1, 3) if level > 1 else 0):
                self.add_result_preference_rule(level)

    def __str__(self):
        return "\n".join(self.rules)

    def add_rule(self, kind, level, conditions, actions):
        self.rule_count += 1
        state = f"(state <s> ^level {level})"
        for name, path in (("<u>", "superstate"), ("<t>", "top")):
            if name in conditions + actions:
                state += f" (<s> ^{path} {name})"
        self.rules.append(f"sp {{{kind}*{self.rule_count} {state} {conditions} --> {actions}}}")

    def choose_state_variable(self, level):
        return self.random.choice(["<s>", "<u>", "<t>"][:level])

    def generate_conditions(self, level, max_count, derived_attributes=DERIVED_ATTRIBUTES):
        return " ".join(
            self.generate_condition(level, derived_attributes)
            for _ in range(self.random.randint(0, max_count))
        )

    def generate_condition(self, level, derived_attributes):
        random, state = self.random, self.choose_state_variable(level)
        sample, sign = random.random(), random.choice(["", "-", "-"])
        if sample < 0.2:
            return f"({state} ^top <top>) (<top> {sign}^io.input-link.tick {self.choose_tick()})"
        if sample < 0.3 and level > 1:
            return f"(<s> ^impasse {random.choice(IMPASSES)})"
        if sample < 0.4:
            return f"({state} -^box.size {self.choose_value()})"
        if sample < 0.45:
            return f"-{{({state} ^p <any>) ({state} -^q <any>)}}"
        return (
            f"({state} {sign}^{random.choice(PERSISTENT_ATTRIBUTES + derived_attributes)}"
            f" {self.choose_value()})"
        )

    def choose_tick(self):
        return self.random.randint(1, TICK_COUNT)

    def choose_value(self):
        return self.random.randint(0, 1)

    def choose_numeric_preference(self):
        return self.random.randint(1, 10**9)

    def add_proposal_rule(self, level, name):
        random = self.random
        conditions = self.generate_conditions(level, 2)
        if level == 1:
            conditions += f" (<s> -^io.input-link.tick {random.randint(2, TICK_COUNT + 2)})"
        preferences = "+" if random.random() < 0.6 else f"+ = {self.choose_numeric_preference()}"
        self.add_rule(
            "propose", level, conditions, f"(<s> ^operator <o> {preferences}) (<o> ^name {name})"
        )

    def generate_preference(self, state_variable, proposal_template):
        """Return the conditions and actions of one operator preference on `state_variable`.

        `proposal_template` is the format string of a condition that binds an operator.
        """
        first_operator, second_operator = self.random.sample(OPERATORS, 2)
        conditions = f"{proposal_template.format('<a>')} (<a> ^name {first_operator})"
        sign = self.random.choice([*"><><-~!=", "> <b>", "> <b>", "< <b>", "= <b>"])
        actions = f"({state_variable} ^operator <a> {sign})"
        if "<b>" in sign:
            conditions += f" {proposal_template.format('<b>')} (<b> ^name {second_operator})"
        if sign == "= <b>":
            actions += f" ({state_variable} ^operator <b> = {self.choose_numeric_preference()})"
        # At most one operator may have the default value 0.
        if sign.startswith("=") and first_operator != OPERATORS[0]:
            actions += f" ({state_variable} ^operator <a> = {self.choose_numeric_preference()})"
        elif sign == "> <b>" and self.random.random() < 0.3:
            actions += f" ({state_variable} ^operator <b> > <a>)"
        return conditions, actions

    def add_preference_rule(self, level):
        conditions, actions = self.generate_preference("<s>", "(<s> ^operator {} +)")
        self.add_rule(
            "prefer", level, f"{conditions} {self.generate_conditions(level, 1)}", actions
        )

    def add_result_preference_rule(self, level):
        conditions, actions = self.generate_preference("<u>", "(<s> ^item {})")
        self.add_rule(
            "return-preference",
            level,
            f"{conditions} {self.generate_conditions(level, 1)}",
            actions,
        )

    def add_elaboration_rule(self, level):
        random = self.random
        rank = random.randrange(len(DERIVED_ATTRIBUTES))
        conditions, state_variable, attribute = (
            self.generate_conditions(level, 2, DERIVED_ATTRIBUTES[:rank]),
            self.choose_state_variable(level),
            DERIVED_ATTRIBUTES[rank],
        )
        sample = random.random()
        if sample < 0.5:
            actions = f"({state_variable} ^{attribute} {self.choose_value()})"
        elif sample < 0.7:
            conditions += (
                f" ({self.choose_state_variable(level)}"
                f" ^{random.choice(PERSISTENT_ATTRIBUTES + DERIVED_ATTRIBUTES[:rank])} <x>)"
            )
            actions = f"({state_variable} ^{attribute} {random.choice(['<x>', '(- 1 <x>)'])})"
        elif sample < 0.8:
            actions = f"({state_variable} ^{attribute} {self.choose_value()} -)"
        elif sample < 0.9:
            actions = (
                f"({state_variable} ^note <new>) (<new> ^about {self.choose_value()} ^self <new>)"
            )
        else:
            conditions += (
                f" ({self.choose_state_variable(level)} ^{random.choice(['box', 'note'])} <x>)"
            )
            actions = f"({state_variable} ^seen <x>)"
        self.add_rule("elaborate", level, conditions, actions)

    def add_application_rule(self, level, name):
        random = self.random
        conditions = f"(<s> ^operator <o>) (<o> ^name {name}) {self.generate_conditions(level, 1)}"
        state_variable, attribute, value = (
            self.choose_state_variable(level),
            random.choice(PERSISTENT_ATTRIBUTES),
            self.choose_value(),
        )
        sample = random.random()
        if sample < 0.4:
            actions = f"({state_variable} ^{attribute} {value})"
        elif sample < 0.65:
            actions = f"({state_variable} ^{attribute} {value} ^{attribute} {1 - value} -)"
        elif sample < 0.8:
            actions = f"({state_variable} ^box <new>) (<new> ^size {value})"
        elif sample < 0.9:
            conditions += f" ({state_variable} ^box <x>)"
            actions = random.choice([f"({state_variable} ^box <x> -)", f"(<x> ^size {value})"])
        else:
            conditions += " (<s> ^box <x>)"
            actions = f"({state_variable} ^box <x>)"
        self.add_rule("apply", level, conditions, actions)


def iter_run_commands(decision_count=20):
    """Yield the commands that run an agent for `decision_count` decisions, one at a time."""
    for decision in range(1, decision_count + 1):
        if decision % 3 == 0:
            yield f"wm add I2 ^tick {decision // 3}"
        yield "run 5 --phase" if decision > 1 else "run 7 --phase"
