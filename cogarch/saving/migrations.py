"""Upgrades the JSON object of a saved agent from each previous format to the next, in place."""

from typing import Any

from cogarch.kernel.base.snapshot_types import (
    BUILT_IN_RULE_COUNT,
    IS_PRESENT,
    IS_SELECTED,
    GoalRow,
    InstantiationRow,
    KernelSnapshot,
    RuleRow,
)

# Codes that format 2 stores.
MATCHING_STAGE, RETRACTING_STAGE, FINISHED_STAGE = 1, 2, 3
SUPPORTING_PREFERENCE_KINDS = (0, 1)  # Acceptable and require.
DECIDE_PHASE = 2
TOP_STATE_INDEX = 0
TOP_STATE_LEVEL = 1

MEMORY_LINK_NAMES = frozendict(semantic="smem", episodic="epmem")
EMPTY_RULE_BODY = ("", ((), (), ()), (), 0, False)
FORMAT_3_COUNTERS = frozendict(
    {
        "elaborations in phase": -1,
        "active level": 0,
        "applying": False,
        "paused goal": False,
        "unsettled changes": 0,
        "reached max elaborations": False,
        "chunk attempts": 0,
        "chunk attempt decision": -1,
        "last reward": 0.0,
        "last update error": 0.0,
    }
)


def upgrade_format_1(data: dict[str, Any]) -> None:
    """Upgrade `data` from format 1, which had no long-term memories and no activation."""
    data["memory"].append([])
    data["tallies"]["forgotten"] = 0
    data.update(memories={}, references=[])


def upgrade_format_2(data: dict[str, Any]) -> None:
    """Upgrade `data` from format 2, which had only the top state and named rules by name."""
    converter = Format2Converter(data)
    data["kernel"] = converter.build_kernel_snapshot()._asdict()
    data["origins"] = [
        (converter.rule_numbers[source[0]], origin)
        for source, *_, origin in data["rules"]
        if origin
    ]
    data["tallies"] = {**FORMAT_3_COUNTERS, **data["tallies"]}
    if episodic := data["memories"].get("episodic"):
        episodic.update(
            answered=[episodic["answered"]], recalled=[episodic["recalled"]], recorder=None
        )


class Format2Converter:
    """Builds the kernel tables of format 3 from `data`, the JSON object of a format 2 file."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        (
            self.symbols,
            self.wmes,
            self.instantiations,
            self.negations,
            self.preferences,
            self.identifier_counters,
            _,
            self.lti_links,
        ) = data["memory"]
        link_names = [MEMORY_LINK_NAMES[name] for name in data["memories"]]
        source_names = [source[0] for source, *_ in data["rules"]]
        self.rule_names = ["justification", *link_names, *source_names]
        self.reserved_numbers = {name: number for number, name in enumerate(link_names, 1)}
        self.rule_numbers = {
            name: number for number, name in enumerate(source_names, len(link_names) + 1)
        }
        self.rule_indexes = {
            name: index for index, name in enumerate(source_names, BUILT_IN_RULE_COUNT)
        }
        self.rules = [self.build_rule_row(*row) for row in data["rules"]]

    def build_kernel_snapshot(self) -> KernelSnapshot:
        # Format 3 groups preferences by instantiation, and lists the order of assertion separately.
        row_order = sorted(
            range(len(self.preferences)), key=lambda row: (self.preferences[row][1], -row)
        )
        preference_indexes = {row: index for index, row in enumerate(row_order)}
        instantiations = self.build_instantiation_rows()
        proposal = preference_indexes.get(self.find_proposal_row(), -1)
        return KernelSnapshot(
            epoch=0,
            identifier_counters=self.identifier_counters,
            symbols=self.symbols,
            identifiers=[
                (symbol, number, TOP_STATE_LEVEL, 0, -1, []) for symbol, number in self.lti_links
            ],
            wmes=[self.build_wme_row(*row) for row in self.wmes],
            watched_identifiers=[],
            changed_wmes=[],
            rule_names=self.rule_names,
            reserved_rule_numbers=self.reserved_numbers,
            function_names=[],
            rules=self.rules,
            goals=[GoalRow(TOP_STATE_INDEX, 0, proposal, -1, has_changed_preferences=True)],
            highest_changed_level=TOP_STATE_LEVEL,
            instantiations=instantiations,
            has_pending_instantiations=False,
            selection_knowledge=[],
            preferences=[self.build_preference_row(*self.preferences[row]) for row in row_order],
            asserted_preferences=[preference_indexes[row] for row in range(len(row_order))],
            forced_operator=None,
            io_links=([], 0, 0),
            reinforcement=([self.build_rl_row(*self.data["experience"])], []),
            activation=self.build_activation_state(),
        )

    def build_rule_row(
        self, source: Any, firing_count: int, has_interrupt: bool, rl_value: Any, _: object
    ) -> RuleRow:
        name, flags = source[0], source[4]
        kind = max({"chunk", "default", "template"}.intersection(flags), default="user")
        number = self.rule_numbers[name]
        return RuleRow(number, kind, source, None, firing_count, has_interrupt, rl_value)

    def add_unregistered_rule(self, negations: Any) -> int:
        """Add a rule that has only `negations`, which may be None, and return its index."""
        source: Any = ["", negations, [], "", [], None] if negations else None
        self.rules.append(RuleRow(0, "", source, EMPTY_RULE_BODY, 0, False, None))
        return BUILT_IN_RULE_COUNT + len(self.rules) - 1

    def build_wme_row(
        self, identifier: int, attribute: int, value: int, timetag: int, flags: int, creator: str
    ) -> Any:
        creator_number = self.reserved_numbers.get(creator) or self.rule_numbers.get(creator, 0)
        flags |= IS_PRESENT if timetag else 0
        return identifier, attribute, value, timetag, flags, 0, creator_number, 0

    def build_instantiation_rows(self) -> list[InstantiationRow]:
        """Return the instantiations. One without a match is to retract, unless it is finished."""
        empty_rule = self.add_unregistered_rule(None)
        negation_rules = {
            index: self.add_unregistered_rule(negations) for index, negations in self.negations
        }
        rows = []
        for index, (name, stage, is_o_supported, wmes) in enumerate(self.instantiations):
            is_matching = stage == MATCHING_STAGE and wmes and -1 not in wmes
            if not is_matching and not (stage == FINISHED_STAGE and is_o_supported):
                stage = RETRACTING_STAGE
            has_sources = is_matching and self.data["settings"].get("wma activation")
            rows.append(
                InstantiationRow(
                    rule=self.rule_indexes[name] if name else empty_rule,
                    stage=stage,
                    is_o_supported=is_o_supported,
                    level=TOP_STATE_LEVEL,
                    wmes=wmes if is_matching else [],
                    sources=[-1] * len(wmes) if has_sources else None,
                    negation_rule=negation_rules.get(index, -1),
                    blocks_chunking=not name,
                    order=self.rule_numbers.get(name, 0),
                )
            )
        return rows

    def build_preference_row(self, wme: int, instantiation: int, kind: int, referent: int) -> Any:
        return instantiation, wme, kind, referent, -1, False, False, False, False

    def find_proposal_row(self) -> int:
        """Return the row of the newest preference that proposes the selected operator, or -1.

        There is none if only a substate was proposing the operator.
        """
        selected_wmes = [row[:3] for row in self.wmes if row[4] & IS_SELECTED]
        proposal_rows = [
            index
            for index, (wme, _, kind, _) in enumerate(self.preferences)
            if kind in SUPPORTING_PREFERENCE_KINDS and self.wmes[wme][:3] in selected_wmes
        ]
        return max(proposal_rows, default=-1)

    def build_rl_row(self, previous_names: list[str], traces: Any, *counters: object) -> Any:
        """Return the top state's RL data, without the rules that have been excised."""
        indexes = self.rule_indexes
        return (
            [indexes[name] for name in previous_names if name in indexes],
            [(indexes[name], trace) for name, trace in traces if name in indexes],
            *counters,
        )

    def build_activation_state(self) -> Any:
        """Return the reference histories, each due for a decay check in the current cycle."""
        counters = self.data["tallies"]
        cycle = counters["decisions"] + (counters["phase"] <= DECIDE_PHASE)
        wme_indexes = {row[3]: index for index, row in enumerate(self.wmes)}  # By timetag.
        return cycle, [
            (wme_indexes[row[0]], cycle, row)
            for row in self.data["references"]
            if row[0] in wme_indexes
        ]


MIGRATIONS = frozendict({1: upgrade_format_1, 2: upgrade_format_2})  # By the version they read.
