"""The contents of the loaded files, and the difference between two versions of them."""

from pathlib import Path
from typing import NamedTuple

from cogarch.language.model import MakeAction, Rule
from cogarch.language.printing import format_rule
from cogarch.session.history import HistoryEntry, RecordedCommand, RuleRevision

# Top-level file -> its rules and commands, including those of the files that it sources.
type Sources = dict[Path, list[Rule | RecordedCommand]]


class SourceDiff(NamedTuple):
    """The rules and commands that differ between two versions of the sources."""

    removed: list[str]
    changed: list[Rule | RuleRevision]
    added: list[Rule]
    unchanged: list[Rule]
    new_settings: list[RecordedCommand]
    deleted_settings: list[RecordedCommand]  # These remain in effect.
    # New or edited transient commands, such as `smem --add`, which `reload` does not execute.
    skipped_commands: list[RecordedCommand]

    def build_history_entries(self) -> list[HistoryEntry]:
        """Return the entries that apply this diff.

        Excisions come first, because a renamed rule would otherwise be rejected as a duplicate.
        """
        excisions = [RecordedCommand("production excise", (f"|{name}|",)) for name in self.removed]
        return [*excisions, *self.new_settings, *self.changed, *self.added]


def index_rules_by_name(sources: Sources) -> dict[str, Rule]:
    return {
        rule.name: rule
        for statements in sources.values()
        for rule in statements
        if isinstance(rule, Rule)
    }


def list_commands(sources: Sources) -> list[RecordedCommand]:
    return [
        statement
        for statements in sources.values()
        for statement in statements
        if isinstance(statement, RecordedCommand)
    ]


def list_setting_commands(sources: Sources) -> list[RecordedCommand]:
    """Return the commands in `sources` that change settings.

    Excludes commands such as `run` and `excise`, because repeating them would undo learning.
    """
    return [
        command
        for command in list_commands(sources)
        if command.is_persistent and command.name != "production excise"
    ]


def get_setting_key(command: RecordedCommand) -> tuple[str, ...]:
    """Return the words of `command` without the last one, which is the setting's value."""
    return tuple(str(command).split()[:-1])


def compare_sources(old_sources: Sources, new_sources: Sources) -> SourceDiff:
    """Return the difference from `old_sources` to `new_sources`.

    A changed rule whose referents are unchanged becomes a `RuleRevision`, which keeps its RL value.
    """
    old_rules, new_rules = index_rules_by_name(old_sources), index_rules_by_name(new_sources)
    old_settings = set(list_setting_commands(old_sources))
    new_settings = [
        command for command in list_setting_commands(new_sources) if command not in old_settings
    ]
    setting_keys = set(map(get_setting_key, list_setting_commands(new_sources)))
    deleted_settings = [
        command
        for command in list_setting_commands(old_sources)
        if get_setting_key(command) not in setting_keys
    ]
    old_commands = set(list_commands(old_sources))
    skipped_commands = [
        command
        for command in list_commands(new_sources)
        if command.is_transient and command not in old_commands
    ]
    diff = SourceDiff(
        removed=[name for name in old_rules if name not in new_rules],
        changed=[],
        added=[],
        unchanged=[],
        new_settings=new_settings,
        deleted_settings=deleted_settings,
        skipped_commands=skipped_commands,
    )
    for name, rule in new_rules.items():
        if name not in old_rules:
            diff.added.append(rule)
        # Compare the text, because `==` treats 1 and 1.0 as equal.
        elif rule is old_rules[name] or format_rule(rule) == format_rule(old_rules[name]):
            diff.unchanged.append(rule)
        elif list_referents(rule) == list_referents(old_rules[name]):
            diff.changed.append(RuleRevision(rule))
        else:
            diff.changed.append(rule)
    return diff


def list_referents(rule: Rule) -> list[object]:
    """Return the referent of each make action of `rule`: for an RL rule, its initial value."""
    return [action.referent for action in rule.actions if isinstance(action, MakeAction)]
