"""Random uses of the public API and of the commands, with live and stale handles."""

import copy
import pickle
from random import Random

from cogarch import Agent, Object
from cogarch.kernel.base.values import Identifier

ATTRIBUTES = """
    p q e box sub seen operator superstate io input-link output-link reward-link smem epmem command
    result item name type tick top level present-id query
""".split()
# Each field is replaced by the result of the `choose_` method of that name.
COMMANDS = """
    print {id} | print --depth 3 --internal {id} | print --tree --depth 2 {id} | print {timetag}
    print (* ^{attribute} *) | print (* ^* {id}) | print --stack | print --gds | print @ | print @1
    print --justifications | print --full {rule} | print --rl | print --chunks --full | tree {id}
    preferences | preferences {id} {attribute} --wmes | preferences {id} operator --names
    preferences {id} --object | preferences {id} | query ({id} ^<a> <v>)
    query (state <s> ^sub <x>) (<x> ^operator <o> +) | why | why impasse | why operator | why {id}
    why --depth 4 {timetag} | why {id} ^{attribute} | why {rule} | why-not {rule}
    why-not {rule} {id} | explain chunk | explain list-chunks | explain all {flag}
    explain formation | decide predict | decide select {id} | decide srand 1 | stats | production
    production matches | production matches --wmes | production matches {rule} --wmes
    production firing-counts | production find (<s> ^{attribute} <v>) | production profile
    production memory-usage | production break {rule} | production break --clear {rule}
    production watch {rule} | production excise {rule} | production excise --chunks
    production excise --rl | production optimize-attribute p 3 | chunk stats | chunk always
    chunk never | chunk only | chunk singleton state {attribute} any | chunk add-osk {flag}
    chunk add-ltm-links {flag} | chunk bottom-only {flag} | learn --on | rl --stats
    rl --set learning {flag} | rl --set learning-policy q-learning | soar init | soar stop
    soar stop-phase {phase} | soar wait-snc {flag} | soar max-goal-depth {count}
    soar max-elaborations {count} | soar max-matches {limit} | soar max-elements {limit}
    soar max-matches 100000; soar max-elements 1000 | run {count} | run {count} --phase
    run {count} --elaboration | run 1 --output | trace {count} | trace --learning 2 --rl --wma
    trace --smem --epmem | wm add {id} ^{attribute} {value} | wm add {id} ^{attribute} *
    wm remove {timetag} | wm remove {pattern} | why {pattern} | wm watch --add-filter {id} * *
    wm watch --reset-filter | wma --set activation {flag} | wma --set forgetting {flag} | wma
    wma --history {timetag} | wma --stats | smem | smem --set learning {flag} | smem --stats
    smem --add {{(<x> ^size 1 ^next <y>) (<y> ^size 0)}} | smem --remove {{(@1 ^size)}} force
    smem --query {{(<c> ^size 1)}} | smem --history @1 | smem --clear | smem --init | smem --commit
    smem --set spreading {flag} | smem --set activation-mode base-level
    smem --set spreading-wma-source {flag} | smem --export {path} --force
    smem --backup {path} --force | epmem | epmem --set learning {flag} | epmem --init
    epmem --print {count} | epmem --stats | epmem --set force remember
    epmem --set exclusions {attribute} | epmem --set phase selection | epmem --backup {path} --force
    save agent --force {path} | save agent --force {path}.soar | save chunks --force {path}.soar
    load file {path}.soar | output command-to-file --append {path}.txt print {id}
    output print-depth {count} | output enabled on | output log | debug time print {id} | echo text
    help print | aliases | alias show print {id} | show | pwd | ls | visualize | svs --disable
    decide indifferent-selection --boltzmann | decide indifferent-selection --last | {rule_text}
    echo loading; {rule_text}; production excise {rule}; print {id}; run 1; print {id}
"""
COMMAND_TEMPLATES = [
    template.strip() for line in COMMANDS.strip().splitlines() for template in line.split(" | ")
]


class RandomCaller:
    """Calls `agent` at random. It retains the handles that it sees, so many become stale."""

    def __init__(self, agent, seed, directory):
        self.agent = agent
        self.random = Random(seed)
        self.directory = directory
        self.objects = list(agent.states)
        self.elements = agent.elements()
        self.rule_names = agent.rules
        self.concepts = [agent.semantic.add({"size": 1})]
        self.results = [None]
        self.calls = self.list_calls()

    def collect_handles(self, values):
        """Retain each identifier in the nested tuples and lists `values`."""
        for value in values:
            if isinstance(value, tuple | list):
                self.collect_handles(value)
            elif isinstance(value, Identifier):
                self.objects.append(Object(self.agent.runtime, value))
            elif isinstance(value, Object) and value.runtime is self.agent.runtime:  # Not a fork.
                self.objects.append(value)

    def choose_element(self):
        if self.random.random() < 0.7:
            self.elements.append(self.random.choice(self.agent.elements()))
            return self.elements[-1]
        return self.random.choice(self.elements)

    def choose_object(self):
        sample = self.random.random()
        if sample < 0.2:
            self.objects.append(self.random.choice(self.agent.states))
        elif sample < 0.35:
            elements = [element for element in self.agent.elements() if element.acceptable]
            self.collect_handles([self.random.choice(elements or self.elements)])
        elif sample < 0.6:
            self.collect_handles([self.choose_element()])
        else:
            return self.random.choice(self.objects[-self.random.choice([10, 100, 10_000]) :])
        return self.objects[-1]

    def choose_id(self):
        if self.random.random() < 0.15:
            return self.random.choice(["<s>", "<o>", "<ss>", "<so>", "<ts>", "<to>", "s1.sub"])
        return repr(self.choose_object())

    def choose_attribute(self):
        return self.random.choice(ATTRIBUTES)

    def choose_value(self):
        return self.random.choice([0, 1, "one", self.choose_object()])

    def choose_timetag(self):
        return self.choose_element().timetag

    def choose_pattern(self):
        element = self.choose_element()
        return f"{element.identifier} ^{element.attribute}"

    def choose_rule(self):
        return self.random.choice(
            self.random.choice([self.agent.rules[-4:] or ["x"], self.rule_names])
        )

    def choose_rule_text(self):
        name = self.random.choice([f"added*{self.choose_count()}", self.choose_rule()])
        return (
            f"sp {{{name} (state <s> ^{self.choose_attribute()} <v>)"
            f" --> (<s> ^{self.random.choice(['e', 'seen', 'sub'])} <v>)}}"
        )

    def choose_flag(self):
        return self.random.choice(["on", "on", "off"])

    def choose_phase(self):
        return self.random.choice(["input", "proposal", "decide", "apply", "output"])

    def choose_count(self):
        return self.random.randint(1, 5)

    def choose_limit(self):
        return self.random.randint(1000, 1500)

    def choose_path(self):
        return self.directory / "file"

    def choose_concept(self):
        self.concepts += list(self.agent.semantic)[-2:]
        return self.random.choice(self.concepts)

    def __getitem__(self, field):
        return getattr(self, f"choose_{field}")()

    def choose_command(self):
        return self.random.choice(COMMAND_TEMPLATES).format_map(self)

    def choose_call(self):
        """Return a function and the built-in exception types that its documentation names."""
        if self.random.random() < 0.5:
            line = self.choose_command()
            return lambda: self.agent.command(line), ()
        function, *error_types = self.random.choice(self.calls)
        return function, tuple(error_types)

    def list_calls(self):
        agent, semantic, episodic = self.agent, self.agent.semantic, self.agent.episodic
        choose_object, choose_attribute = self.choose_object, self.choose_attribute
        return [
            (lambda: (repr(agent), agent.statistics, agent.firing_counts(), agent.chunks),),
            (lambda: (agent.state.to_dict(), agent.graph(), dict(agent.settings)),),
            (lambda: (agent.input_link.items(), agent.output_link.items()),),
            (lambda: agent.rule(self.choose_rule()),),
            (lambda: agent.origin(self.choose_rule()),),
            (lambda: agent.excise(self.choose_rule()),),
            (lambda: agent.add_rules(self.choose_rule_text()),),
            (lambda: agent.register("unused", len),),
            (lambda: agent.set_values(dict.fromkeys(agent.values(), 0.5)),),
            (lambda: agent.activation(self.choose_element()),),
            (lambda: agent.why(),),
            (lambda: agent.why(choose_object()),),
            (lambda: agent.why(self.choose_element(), depth=4),),
            (lambda: agent.why_not(self.choose_rule(), choose_object()),),
            (lambda: agent.query("(<x> ^<a> <v>)", x=choose_object()),),
            (lambda: agent.query("(state <s> ^<a> <v>)", v=choose_object()),),
            (lambda: agent.run(phases=self.choose_count()),),
            (agent.reset,),
            (agent.stop,),
            (lambda: agent.seed(1),),
            (lambda: copy.copy(agent).run(1),),
            (lambda: pickle.dumps(agent.knowledge(chunks=True, semantic=True, episodic=True)),),
            (lambda: agent.absorb(agent.knowledge(values=True, memory=["box", "sub"])),),
            (lambda: agent.save(self.directory / "saved.agent"),),
            (lambda: agent.listen(repr)(),),
            (lambda: Agent(output=len).run(1),),
            (lambda: choose_object().to_dict(),),
            (lambda: choose_object().elements(),),
            (lambda: choose_object().all(choose_object()),),
            (lambda: choose_object()[choose_attribute()], KeyError, ValueError),
            (lambda: choose_object().add(choose_attribute(), self.choose_value()),),
            (lambda: choose_object().add(choose_object(), {"sub": choose_object()}),),
            (lambda: choose_object().remove(choose_attribute()), KeyError),
            (lambda: self.remove_element(self.choose_element()), KeyError),
            (lambda: semantic.add({"size": 0, "next": self.choose_concept()}), KeyError),
            (lambda: semantic.remove(self.choose_concept()), KeyError),
            (lambda: semantic[choose_object()].to_dict(), KeyError),
            (lambda: (semantic.query({"size": 1}), semantic.graph(), semantic.triples()),),
            (lambda: (self.choose_concept().to_dict(), self.choose_concept().activation), KeyError),
            (semantic.clear,),
            (episodic.record,),
            (episodic.clear,),
            (lambda: episodic.add(choose_object()), ValueError),
            (lambda: episodic.query(choose_object()), ValueError),
            (lambda: episodic.query({"level": 1}),),
            (lambda: (episodic[self.choose_count()], episodic.graph(1)), LookupError),
            (lambda: repr(self.random.choice(self.results)),),
        ]

    def remove_element(self, element):
        self.collect_handles([element.identifier])
        self.objects[-1].remove(element.attribute, element.value)
