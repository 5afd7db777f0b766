"""Injects random typos into working agents, and counts how many are traced to their line.

    python benchmarks/typos.py                     # the bundled agents
    python benchmarks/typos.py DIRECTORY           # also the agents there, with false positives
    python benchmarks/typos.py DIRECTORY --typos 0 # only the false positives

A trial samples an agent, then one of its attributes, values and variables, then a typo. It is a
hit if `check` reports a new finding on that line or, if `check` reports nothing new, if the agent
gets stuck and the explanation's first suspect is that line.
"""

import argparse
import re
import shutil
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from cogarch import Agent, CogarchError, Stop, events
from cogarch.check import Finding, check
from cogarch.check.program import ParsedRule, Program
from cogarch.explain.impasses import explain_root_impasse
from cogarch.language.lexer import classify_lexeme, tokenize_span
from cogarch.saving.portable_paths import get_bundled_directory
from cogarch.world import Connection, list_bundled_worlds, load_world

MAX_DECISIONS, MAX_FIRINGS = 400, 30_000  # Per run.
MIN_FIRED_RULES = 5  # Excludes files that test a single feature.
VERDICT_FUNCTIONS = ("succeeded", "failed")  # Soar's test agents call one of these to finish.
FAILED_ACTION = object()
KEYBOARD_ROWS = ("1234567890-", "qwertyuiop", "asdfghjkl", "zxcvbnm")


class AgentSpec(NamedTuple):
    """An agent's rule file, and the name of its world, if any."""

    path: Path
    world: str | None = None


class TypoSite(NamedTuple):
    """A token into which a typo can be injected."""

    file: Path
    line: int
    column: int
    text: str
    kind: str  # "attribute", "value", "number" or "variable"
    variable_counts: Counter[str]  # Occurrences of each variable in the token's rule.


class Selection(NamedTuple):
    """The event log entry for an operator selection."""

    name: object


class Trial(NamedTuple):
    """The outcome of one injected typo."""

    agent_spec: AgentSpec
    site: TypoSite
    typo: str
    detected_by: str | None
    finding_count: int
    changes_run: bool  # Whether the run differs from the run without the typo.


def find_world_name(path: Path) -> str | None:
    """Return the world named by the usage comment in `path` or by its directory, or None."""
    usage = re.search(r"--world ([\w:./-]*\w)", path.read_text("utf-8"))
    directory = path.parent.name
    return usage[1] if usage else directory if directory in list_bundled_worlds() else None


def find_world_options(path: Path) -> dict[str, int]:
    """Return the integer option after the world in the usage comment in `path`, if any."""
    pairs = re.findall(r"--world \S+ -o (\w+)=(\d+)", path.read_text("utf-8"))
    return {name: int(value) for name, value in pairs}


def check_agent(agent_spec: AgentSpec) -> list[Finding]:
    return check(agent_spec.path, world=agent_spec.world, functions=VERDICT_FUNCTIONS)


def run_agent(agent_spec: AgentSpec) -> tuple[Agent, Stop, list[object]]:
    """Run `agent_spec` within the limits. Return the agent, the stop reason and the event log."""
    event_log: list[object] = []
    agent = Agent(seed=1, output=event_log.append)

    def record_verdict(verdict: str, *_: object) -> None:
        event_log.append(verdict)
        agent.stop()

    for verdict in VERDICT_FUNCTIONS:
        agent.register(verdict, partial(record_verdict, verdict))
    agent.source(agent_spec.path)
    agent.seed(1)
    agent.listen(lambda selected: event_log.append(Selection(selected.name)), events.Selected)
    agent.listen(lambda impasse: event_log.append(impasse.impasse), events.Impasse)
    runner = Connection(agent, load_world(agent_spec.world), seed=1) if agent_spec.world else agent
    # Run one elaboration cycle at a time, because a typo that breaks a join can cause unbounded
    # growth of working memory.
    while True:
        result, statistics = runner.run(elaborations=1), agent.statistics
        event_log += [FAILED_ACTION] * len(result.errors)
        exceeds_limits = statistics.decisions >= MAX_DECISIONS or statistics.firings > MAX_FIRINGS
        episode = runner.episode if isinstance(runner, Connection) else None
        has_episode_ended = episode and episode.ending
        if result.reason is not Stop.LIMIT or exceeds_limits or has_episode_ended:
            return agent, result.reason, event_log


def parse_program(path: Path) -> Program:
    program = Program(VERDICT_FUNCTIONS)
    program.add_file(str(path))
    return program


def iter_typo_sites(parsed_rule: ParsedRule) -> Iterator[TypoSite]:
    """Yield each attribute, value and variable of `parsed_rule`, except printed constants."""
    tokens, _ = tokenize_span(parsed_rule.span)
    words = {word.location: word for word in parsed_rule.terms}
    variable_counts = Counter(word.text for word in parsed_rule.terms if word.is_variable)
    open_calls: list[str] = []
    in_actions = False
    for previous_token, token in pairwise(tokens):
        in_actions |= token.type == "ARROW"
        if previous_token.type == "OPEN_PAREN":
            open_calls.append(token.text)
        elif previous_token.type == "CLOSE_PAREN":
            open_calls.pop()
        word = words.get(parsed_rule.span.get_location(token.start))
        if not (word and open_calls):
            continue
        file, line, column = word.location
        source_line = parsed_rule.script.create_problem(word.location, "").source_line
        if not source_line.startswith(token.text, column - 1):
            continue
        is_printed = in_actions and {"write", "log", "cmd", *VERDICT_FUNCTIONS} & set(open_calls)
        if word.is_variable:
            kind = "variable"
        elif previous_token.type == "OPEN_PAREN" or is_printed or not token.text.strip("|"):
            continue
        else:
            kind = "value" if isinstance(token.value, str) else "number"
            kind = "attribute" if word.is_attribute else kind
        yield TypoSite(Path(file), line, column, token.text, kind, variable_counts)


def get_adjacent_keys(character: str) -> str:
    """Return the keys adjacent to `character`. A digit gives digits, so a number stays a number."""
    key = character.lower()
    if key.isdigit():
        return "".join(str((int(key) + offset) % 10) for offset in (-1, 1))
    for row, keys in enumerate(KEYBOARD_ROWS):
        if (column := keys.find(key)) >= 0:
            rows = KEYBOARD_ROWS[max(row - 1, 1) : row + 2]
            nearby_keys = "".join(keys[max(column - 1, 0) : column + 2] for keys in rows)
            return nearby_keys.replace(key, "") or "_"
    return "-"


def generate_typo(text: str, rng: Random) -> str:
    """Return `text` with one character deleted, doubled, inserted, replaced, swapped or recased."""
    match = re.fullmatch(r"([<|]?)(.+?)([>|]?)", text, re.DOTALL)
    assert match, "text must not be empty"
    opening, word, closing = match.groups()
    while True:
        index = rng.randrange(len(word))
        prefix, key, suffix = word[:index], word[index], word[index + 1 :]
        adjacent_key = rng.choice(get_adjacent_keys(key))
        swapped = suffix[:1] + key + suffix[1:]
        variants = [
            suffix,
            key + key + suffix,
            key + adjacent_key + suffix,
            adjacent_key + suffix,
            swapped,
        ]
        typo = prefix + rng.choice([*variants, key.swapcase() + suffix])
        if typo and typo != word:
            return opening + typo + closing


def is_equivalent(site: TypoSite, typo: str) -> bool:
    """Return whether `typo` keeps the meaning of `site`: 00 for 0, or a renamed unused variable."""
    if site.kind == "number":
        return repr(classify_lexeme(typo)) == repr(classify_lexeme(site.text))
    return (
        site.kind == "variable"
        and site.variable_counts[site.text] == 1
        and typo not in site.variable_counts
    )


@contextmanager
def inject_typo(site: TypoSite, typo: str) -> Iterator[None]:
    """Replace the token at `site` with `typo` in its file, for the duration of the `with` block."""
    original = site.file.read_bytes()
    lines = original.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").split("\n")
    line, index = lines[site.line - 1], site.column - 1
    lines[site.line - 1] = line[:index] + typo + line[index + len(site.text) :]
    site.file.write_bytes("\n".join(lines).encode("utf-8", "surrogateescape"))
    try:
        yield
    finally:
        site.file.write_bytes(original)


class BaselineAgent:
    """An agent's findings and run without typos. Modifies only files in `temporary_directory`."""

    def __init__(self, agent_spec: AgentSpec, temporary_directory: Path) -> None:
        self.agent_spec = agent_spec
        self.baseline_findings = {
            (finding.place[:2], finding.code) for finding in check_agent(agent_spec)
        }
        agent, self.stop_reason, self.event_log = run_agent(agent_spec)
        fired = {name for name, count in agent.firing_counts().items() if count}
        failed = self.stop_reason is Stop.STUCK or FAILED_ACTION in self.event_log
        self.is_working = len(fired) >= MIN_FIRED_RULES and not failed
        parsed_rules = parse_program(agent_spec.path).rules.values()
        # The rules that one gp command generates share a location.
        rules_by_location = {parsed_rule.location: parsed_rule for parsed_rule in parsed_rules}
        self.sites = [
            site
            for parsed_rule in rules_by_location.values()
            # Skip unused rules, such as parts of a library.
            if parsed_rule.rule.name in fired
            for site in iter_typo_sites(parsed_rule)
            if site.file.resolve().is_relative_to(temporary_directory)
        ]

    def run_trial(self, rng: Random) -> Trial:
        """Inject one typo chosen with `rng`, and return whether and how it was detected."""
        while is_equivalent(site := rng.choice(self.sites), typo := generate_typo(site.text, rng)):
            pass
        expected_location = (str(site.file), site.line)
        with inject_typo(site, typo):
            new_findings = [
                finding
                for finding in check_agent(self.agent_spec)
                if (finding.place[:2], finding.code) not in self.baseline_findings
            ]
            locations = [finding.place[:2] for finding in new_findings]
            detected_by = "check" if expected_location in locations else None
            try:
                agent, stop_reason, event_log = run_agent(self.agent_spec)
            except CogarchError:
                return Trial(self.agent_spec, site, typo, detected_by, len(new_findings), True)
        if not new_findings and stop_reason is Stop.STUCK:
            explanation = explain_root_impasse(agent.runtime.kernel)
            suspects = explanation.suspects if explanation else ()
            if suspects and suspects[0].place[:2] == expected_location:
                detected_by = "stuck run"
        changes_run = (stop_reason, event_log) != (self.stop_reason, self.event_log)
        return Trial(self.agent_spec, site, typo, detected_by, len(new_findings), changes_run)


def find_agent_files(directory: Path) -> list[Path]:
    """Return the rule files in `directory` that no other file sources and no project contains."""
    programs = {path: parse_program(path) for path in sorted(directory.rglob("*.soar"))}
    sourced_paths = {
        Path(file).resolve()
        for path, program in programs.items()
        for file in program.scripts
        if Path(file).resolve() != path
    }
    project_directories = {
        sourced_path.parent
        for sourced_path in sourced_paths
        if sourced_path.parent.with_suffix(".soar").exists()
    }
    return [
        path
        for path, program in programs.items()
        if path not in sourced_paths
        and project_directories.isdisjoint(path.parents)
        and program.rules
    ]


def find_false_positives(path: Path, findings: list[Finding]) -> list[Finding]:
    """Return the `findings` that a run of the working agent `path` refutes, and misspellings."""
    agent, _, event_log = run_agent(AgentSpec(path))
    firing_counts = agent.firing_counts()
    selected_names = [event.name for event in event_log if isinstance(event, Selection)]

    def is_false_positive(finding: Finding) -> bool:
        # A later selection shows that the operator was applied.
        if finding.code == "operator-never-applied":
            return any(f"operator {name}," in finding.message for name in selected_names[:-1])
        if "never" in finding.code:
            return finding.rule is not None and firing_counts.get(finding.rule, 0) > 0
        return finding.code.startswith("misspelt")

    return [finding for finding in findings if is_false_positive(finding)]


def report_false_positives(paths: list[Path], verbose: bool) -> None:
    """Print the finding and false positive rates for `paths`, and each finding if `verbose`."""
    results = {path: check_agent(AgentSpec(path)) for path in paths}
    loadable = {
        path: agent_findings
        for path, agent_findings in results.items()
        if all(finding.severity != "error" for finding in agent_findings)
    }
    rule_locations = {
        parsed_rule.location
        for path in loadable
        for parsed_rule in parse_program(path).rules.values()
    }
    false_by_agent = {
        path: find_false_positives(path, agent_findings)
        for path, agent_findings in loadable.items()
        if agent_findings
    }
    findings = {
        finding.place: finding for agent_findings in loadable.values() for finding in agent_findings
    }
    false_positives = {
        finding.place: finding
        for agent_findings in false_by_agent.values()
        for finding in agent_findings
    }
    print(f"{len(loadable)} of {len(paths)} agents load, with {len(rule_locations)} rules.")
    for label, by_agent, distinct in (
        ("findings", loadable, findings),
        ("false", false_by_agent, false_positives),
    ):
        rate = 100 * len(distinct) / max(len(rule_locations), 1)
        agent_count = sum(map(bool, by_agent.values()))
        print(f"{len(distinct)} {label} ({rate:.1f} per 100 rules), in {agent_count} agents:")
        for code, count in Counter(finding.code for finding in distinct.values()).most_common():
            print(f"  {count:4} {code}")
    for location, finding in findings.items() if verbose else ():
        print("FALSE " * (location in false_positives) + str(finding))


def format_hit_rate(trials: list[Trial]) -> str:
    hit_count = sum(bool(trial.detected_by) for trial in trials)
    return f"{hit_count} of {len(trials)} ({hit_count / max(len(trials), 1):.1%})"


def report_trials(trials: list[Trial], verbose: bool) -> None:
    """Print the hit rates of `trials` by detector and token kind, and each miss if `verbose`."""
    agent_count = len({trial.agent_spec for trial in trials})
    print(f"Right line for {format_hit_rate(trials)} typos in {agent_count} agents:")
    detector_counts = Counter(trial.detected_by for trial in trials if trial.detected_by)
    for detector, count in detector_counts.most_common():
        print(f"  by {detector}: {count}")
    for kind in ("attribute", "value", "number", "variable"):
        kind_trials = [trial for trial in trials if trial.site.kind == kind]
        print(f"  in {kind}s: {format_hit_rate(kind_trials)}")
    effective_trials = [trial for trial in trials if trial.changes_run]
    print(f"  of those that change the run: {format_hit_rate(effective_trials)}")
    counts = [trial.finding_count for trial in trials if trial.detected_by == "check"]
    print(f"  new findings for each hit: {sum(counts) / max(len(counts), 1):.2f}")
    for _, site, typo, detected_by, finding_count, changes_run in trials if verbose else ():
        if not detected_by:
            line = site.file.read_text("utf-8", "replace").split("\n")[site.line - 1].strip()
            effect = "changes the run" if changes_run else "same run"
            location = f"{site.file.name}:{site.line}"
            print(f"{location}: {site.text} -> {typo} ({effect}, {finding_count})")
            print(f"    {line}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", nargs="?", type=Path, help="more agents; not modified")
    parser.add_argument("--typos", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="REGEX", help="filter on agent paths")
    parser.add_argument("--verbose", action="store_true", help="list misses and false positives")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory_name:
        temporary_directory = Path(directory_name).resolve()
        bundled_directory = shutil.copytree(
            get_bundled_directory(), temporary_directory / "bundled"
        )
        agent_specs = [
            AgentSpec(path, find_world_name(path))
            for path in find_agent_files(bundled_directory)
            if "searchers" not in find_world_options(path)  # A trial runs one agent.
        ]
        if options.directory:
            paths = find_agent_files(
                shutil.copytree(options.directory, temporary_directory / "directory")
            )
            paths = [path for path in paths if re.search(options.only, str(path))]
            report_false_positives(paths, options.verbose)
            agent_specs += map(AgentSpec, paths)
        baselines = []
        for agent_spec in agent_specs if options.typos else ():
            try:
                if re.search(options.only, str(agent_spec.path)):
                    baselines.append(BaselineAgent(agent_spec, temporary_directory))
            except CogarchError:
                continue  # Skip an agent that does not load.
        baselines = [baseline for baseline in baselines if baseline.is_working and baseline.sites]
        if baselines:
            rng = Random(options.seed)
            trials = [rng.choice(baselines).run_trial(rng) for _ in range(options.typos)]
            report_trials(trials, options.verbose)


if __name__ == "__main__":
    main()
