"""Random agents that compute an answer for each task in substates.

A program is a list of steps, each of which assigns one value to a local attribute. Local negations
only test that a value is not yet assigned, so every chunk must be correct.
"""

from random import Random

from cogarch import Stop

FIELDS = ("a", "b", "c")
BASE_RULES = """
decide indifferent-selection --epsilon-greedy
decide indifferent-selection --epsilon 0
sp {propose*solve (state <s> ^superstate nil ^task <t>) (<t> ^rank <rank> -^answer)
   --> (<s> ^operator <o> + = <rank>) (<o> ^name solve ^task <t>)}
sp {enter*solve (state <s> ^superstate.operator <o>) (<o> ^name solve ^task <t>)
   --> (<s> ^name solve ^task <t>)}
sp {finish (state <s> ^superstate nil ^task) -{(<s> ^task <t>) (<t> -^answer)} --> (halt)}
"""
SET_CALLS = ("(size {})", "(sum {})", "(product {})", "(set-count {} tag)")
NEGATED_RELATIONS = {"<": ">=", ">": "<=", "<=": ">", ">=": "<", "<>": "="}


class Program:
    """A random program.

    Each step is a list of exclusive cases: (conditions on <w> and <t>, value).
    """

    def __init__(self, seed, has_hidden_dependencies=False):
        """If `has_hidden_dependencies`, some steps depend on things that no chunk can test."""
        self.random = random = Random(seed)
        self.rules, self.step_names = [], []
        case_generators = [
            self.generate_read_cases,
            self.generate_arithmetic_cases,
            self.generate_comparison_cases,
            self.generate_comparison_cases,
            self.generate_disjunction_cases,
            self.generate_existence_cases,
        ]
        rule_generators = [self.add_elaboration_step] * 3 + [
            self.add_operator_step,
            self.add_subgoal_step,
            self.add_selection_step,
        ]
        if has_hidden_dependencies:
            case_generators += [self.generate_set_function_cases, self.generate_path_negation_cases]
            rule_generators[:0] = [self.add_item_count_step, self.add_local_set_step]
        for step_index in range(random.randint(3, 7)):
            generate_cases = (
                self.generate_read_cases if step_index < 2 else random.choice(case_generators)
            )
            add_step_rules = random.choice(rule_generators if step_index else rule_generators[:-1])
            add_step_rules(f"step-{step_index}", generate_cases())
            self.step_names.append(f"step-{step_index}")
        self.add_answer_rules()

    def __str__(self):
        return BASE_RULES + "\n".join(self.rules)

    def format_local_test(self, value_test):
        """Return a condition that applies `value_test` to the value of a random previous step."""
        return f"(<w> ^{self.random.choice(self.step_names + self.step_names[-2:])} {value_test})"

    def generate_branch_cases(self, shared_conditions, first_conditions, second_conditions):
        cases = []
        for conditions in (first_conditions, second_conditions):
            if self.random.random() < 0.3:
                cases.append((f"{shared_conditions} {conditions}", self.random.randint(0, 3)))
            else:
                cases.append(
                    (f"{shared_conditions} {conditions} {self.format_local_test('<z>')}", "<z>")
                )
        return cases

    def generate_read_cases(self):
        path = self.random.choice(["", "", "part."]) + self.random.choice(FIELDS)
        return [(f"(<t> ^{path} <x>)", "<x>")]

    def generate_arithmetic_cases(self):
        function = self.random.choice(["+", "-", "*", "min", "max"])
        operand = self.random.choice(["<y>", "<y>", "1", "(+ <y> 1)"])
        return [
            (
                f"{self.format_local_test('<x>')} {self.format_local_test('<y>')}",
                f"({function} <x> {operand})",
            )
        ]

    def generate_comparison_cases(self):
        relation, negated_relation = self.random.choice(list(NEGATED_RELATIONS.items()))
        operand = self.random.choice(["<x>", "<x>", "1"])
        test_template = self.format_local_test("{}")
        first_conditions, second_conditions = (
            test_template.format(f"{relation} {operand}"),
            test_template.format(f"{negated_relation} {operand}"),
        )
        return self.generate_branch_cases(
            self.format_local_test("<x>"), first_conditions, second_conditions
        )

    def generate_disjunction_cases(self):
        test_template = self.format_local_test("{}")
        return self.generate_branch_cases(
            "", test_template.format("<< 0 2 >>"), test_template.format("{ <> 0 <> 2 }")
        )

    def generate_existence_cases(self):
        shared_conditions, existence_test = self.random.choice(
            [
                ("", "(<t> ^flag yes)"),
                ("", "(<t> ^part <p>) (<p> ^a <n> ^b > <n>)"),
                (self.format_local_test("<x>"), "(<t> ^tag <x>)"),
                (self.format_local_test("<x>"), "(<t> ^part.c > <x>)"),
            ]
        )
        return self.generate_branch_cases(
            shared_conditions, existence_test, f"-{{{existence_test}}}"
        )

    def generate_set_function_cases(self):
        call = self.random.choice(SET_CALLS).format("<t>")
        return [("", self.random.choice([call, f"(+ {call} 1)"]))]

    def generate_path_negation_cases(self):
        """Return cases whose negation reaches the task through a link of the substate."""
        test = self.random.choice(
            ["^task.flag yes", "^task.tag 1", "^superstate.operator.task.tag"]
        )
        return self.generate_branch_cases("", f"(<w> {test})", f"(<w> -{test})")

    def add_local_set_step(self, step, _):
        """Add a subgoal that copies the task's tags to a local object, and aggregates them."""
        self.add_proposal_rule(step)
        state = f"(state <s> ^superstate <w>) (<w> ^operator.name {step} ^task <t>)"
        self.add_rule(f"create*{step}", state, "(<s> ^set <set>)")
        self.add_rule(
            f"copy*{step}", f"{state} (<s> ^set <set>) (<t> ^tag <x>)", "(<set> ^tag <x>)"
        )
        self.add_rule(f"propose*sum*{step}", state, "(<s> ^operator <o> +)")
        self.add_rule(
            f"return*{step}",
            f"{state} (<s> ^operator ^set <set>)",
            f"(<w> ^{step} {self.random.choice(SET_CALLS).format('<set>')})",
        )

    def add_item_count_step(self, step, _):
        """Add a tie of two operators and one more for each tag, whose substate counts them."""
        actions = f"(<w> ^operator <o> +) (<o> ^name {step})"
        for test in ("^rank", "^part", "^tag"):
            conditions = f"{self.format_precondition(step)} (<w> ^task <t>) (<t> {test})"
            self.add_rule(f"propose*{step}", conditions, actions)
        count_attribute = self.random.choice(["item-count", "non-numeric-count"])
        self.add_rule(
            f"count*{step}",
            f"(state <s> ^superstate <w> ^item.name {step} ^{count_attribute} <x>)",
            f"(<w> ^count*{step} <x>)",
        )
        counted = f"(state <w> ^count*{step} <x> ^operator <o> +) (<o> ^name {step})"
        self.add_rule(f"prefer*{step}", counted, "(<w> ^operator <o> =)")
        application_conditions = f"(state <w> ^operator.name {step} ^count*{step} <x>)"
        self.add_rule(f"apply*{step}", application_conditions, f"(<w> ^{step} <x>)")

    def add_rule(self, name, conditions, actions):
        self.rules.append(f"sp {{{name}*{len(self.rules)} {conditions} --> {actions}}}")

    def add_elaboration_step(self, step, cases):
        state = "(state <w> ^name solve ^task <t>)"
        for conditions, value in cases:
            self.add_rule(step, f"{state} {conditions}", f"(<w> ^{step} {value})")

    def format_precondition(self, step):
        """Return a condition that enables `step` only after all previous steps."""
        previous_step_tests = "".join(f" ^{step_name}" for step_name in self.step_names)
        return f"(state <w> ^name solve{previous_step_tests} -^{step})"

    def add_proposal_rule(self, step):
        self.add_rule(
            f"propose*{step}",
            self.format_precondition(step),
            f"(<w> ^operator <o> +) (<o> ^name {step})",
        )

    def add_operator_step(self, step, cases):
        self.add_proposal_rule(step)
        state_conditions = f"(state <w> ^operator.name {step} ^task <t>)"
        for conditions, value in cases:
            self.add_rule(
                f"apply*{step}", f"{state_conditions} {conditions}", f"(<w> ^{step} {value})"
            )

    def add_subgoal_step(self, step, cases):
        self.add_proposal_rule(step)
        state_conditions = f"(state <s> ^superstate <w>) (<w> ^operator.name {step} ^task <t>)"
        for conditions, value in cases:
            self.add_rule(
                f"find*{step}", f"{state_conditions} {conditions}", f"(<s> ^found {value})"
            )
        self.add_rule(
            f"return*{step}", f"{state_conditions} (<s> ^found <x>)", f"(<w> ^{step} <x>)"
        )

    def add_selection_step(self, step, _):
        """Add two operators for `step`, with preferences that may come from a tie substate."""
        for side in ("left", "right"):
            actions = f"(<w> ^operator <o> +) (<o> ^name {step} ^side {side} ^value <x>)"
            self.add_rule(
                f"propose*{step}",
                f"{self.format_precondition(step)} {self.format_local_test('<x>')}",
                actions,
            )
        proposal_conditions = "(state <w> ^operator <o> + ^operator <r> +)"
        if self.random.random() < 0.5:
            proposal_conditions = "(state <s> ^superstate <w> ^item <o> ^item <r>)"
        for (conditions, _), side in zip(
            self.generate_comparison_cases(), ("left", "right"), strict=True
        ):
            all_conditions = (
                f"{proposal_conditions} (<o> ^name {step} ^side {side}) (<r> ^side <> {side})"
                f" {conditions}"
            )
            preference = self.random.choice(["<o> >", "<o> > <r>", "<r> -", "<r> <", "<r> < <o>"])
            self.add_rule(f"prefer*{step}", all_conditions, f"(<w> ^operator {preference})")
        application_conditions = f"(state <w> ^operator <o>) (<o> ^name {step} ^value <x>)"
        self.add_rule(f"apply*{step}", application_conditions, f"(<w> ^{step} <x>)")

    def add_answer_rules(self):
        state_conditions = (
            f"(state <w> ^name solve ^task <t> ^{self.step_names[-1]} <x>)"
            f" {self.format_local_test('<y>')}"
        )
        if self.random.random() < 0.5:
            self.add_rule(
                "answer", state_conditions, "(<t> ^answer <new>) (<new> ^first <x> ^second <y>)"
            )
        else:
            self.add_rule(
                "draft", state_conditions, "(<w> ^draft <new>) (<new> ^first <x> ^more.second <y>)"
            )
            self.add_rule("answer", "(state <w> ^draft <d> ^task <t>)", "(<t> ^answer <d>)")


def generate_task_rule(seed, task_count):
    """Return a rule that adds `task_count` tasks.

    The value range is small, to cause coincidences.
    """
    random, actions = Random(seed), []

    def generate_fields():
        return " ".join(f"^{field} {random.randint(0, 2)}" for field in FIELDS)

    for rank in range(task_count):
        tags = " ".join(f"^tag {tag}" for tag in random.sample(range(4), random.randint(0, 2)))
        flag = random.choice(["", "^flag yes"])
        actions.append(f"(<s> ^task <t{rank}>) (<p{rank}> {generate_fields()})")
        actions.append(
            f"(<t{rank}> ^rank {rank} ^part <p{rank}> {generate_fields()} {tags} {flag})"
        )
    return f"sp {{tasks (state <s> ^superstate nil) --> {' '.join(actions)}}}"


def solve_tasks(agent, task_rule):
    """Run `agent` on `task_rule` until it halts. Return its answers and its impasse count."""
    agent.reset()
    agent.add_rules(task_rule)
    assert agent.run(2000).reason == Stop.HALTED
    answers = {
        task["rank"]: {str(sorted(answer.to_dict().items())) for answer in task.all("answer")}
        for task in agent.state.all("task")
    }
    return answers, agent.statistics.impasses
