"""Maps records to their indexes in a snapshot, and validates the values that a snapshot holds."""

import math
from typing import Any

from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import Rule, Symbol, Wme
from cogarch.kernel.base.snapshot_types import MAX_COUNTER_VALUE


class SnapshotTables:
    """The symbols, WMEs and rules of one snapshot, by index.

    A writer calls the `register_*` methods, which store `base_mark` plus the index in the record's
    mark. A reader pushes the records itself, and calls the `get_*` methods with untrusted indexes.
    """

    def __init__(self, base_mark: int) -> None:
        self.base_mark = base_mark
        self.symbols = Stack[Symbol]()
        self.wmes = Stack[Wme]()
        self.rules = Stack[Rule]()

    def register_symbol(self, symbol: Symbol) -> int:
        """Return the index of `symbol`, adding it if it has none, or -1 for NULL."""
        if not symbol:
            return -1
        if symbol.mark < self.base_mark:
            symbol.mark = self.base_mark + self.symbols.size
            self.symbols.push(symbol)
        return symbol.mark - self.base_mark

    def register_wme(self, wme: Wme) -> int:
        """Return the index of `wme`, adding it and its symbols if it has none."""
        if wme.mark < self.base_mark:
            wme.mark = self.base_mark + self.wmes.size
            self.wmes.push(wme)
            self.register_symbol(wme.id)
            self.register_symbol(wme.attribute)
            self.register_symbol(wme.value)
        return wme.mark - self.base_mark

    def register_rule(self, rule: Rule) -> int:
        """Return the index of `rule`, adding it if it has none, or -1 for NULL."""
        if not rule:
            return -1
        if rule.mark < self.base_mark:
            rule.mark = self.base_mark + self.rules.size
            self.rules.push(rule)
        return rule.mark - self.base_mark

    def get_symbol(self, index: Any) -> Symbol:
        """Return the symbol at `index`. Raise ValueError if there is none."""
        return self.symbols.items[require_index(index, self.symbols.size)]

    def get_wme(self, index: Any) -> Wme:
        """Return the WME at `index`. Raise ValueError if there is none."""
        return self.wmes.items[require_index(index, self.wmes.size)]

    def get_rule(self, index: Any) -> Rule:
        """Return the rule at `index`. Raise ValueError if there is none."""
        return self.rules.items[require_index(index, self.rules.size)]


def require_consistent(is_consistent: bool, requirement: str) -> None:
    """Raise ValueError with `requirement` unless `is_consistent` is true."""
    if not is_consistent:
        raise ValueError(requirement)


def require_integer(value: Any, minimum: int, limit: int) -> int:
    """Return `value`. Raise ValueError unless it is an int with `minimum` <= `value` < `limit`."""
    if type(value) is int:
        integer: int = value
        if minimum <= integer < limit:
            return integer
    raise ValueError(f"expected an integer from {minimum} to {limit - 1}, got {value!r:.40}")


def require_index(value: Any, size: int) -> int:
    """Return `value`. Raise ValueError unless it is an index into a table of `size` rows."""
    return require_integer(value, 0, size)


def require_count(value: Any) -> int:
    """Return `value`. Raise ValueError unless it is a valid value of a counter."""
    return require_integer(value, 0, MAX_COUNTER_VALUE)


def require_float(value: Any) -> float:
    """Return `value`. Raise ValueError unless it is a float other than NaN."""
    if type(value) is not float or math.isnan(value):
        raise ValueError(f"expected a float, got {value!r:.40}")
    return value
