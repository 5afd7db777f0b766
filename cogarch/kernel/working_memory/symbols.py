"""The symbol table: interns one agent's constants, identifiers and variables."""

import math
from typing import Any

from cogarch.errors import ActionError, StaleError
from cogarch.kernel.base.allocators import NULL, Pool, never_raises
from cogarch.kernel.base.containers import (
    HASH_MASK,
    HashTable,
    Stack,
    combine_hashes,
    compute_locality_hash,
)
from cogarch.kernel.base.input_values import normalize_constant
from cogarch.kernel.base.limits import (
    BIG_INTEGER_LIMIT,
    INTEGER_LIMIT,
    MAX_TEXT_LENGTH,
    MAX_TOTAL_TEXT_LENGTH,
)
from cogarch.kernel.base.records import (
    BIG_INTEGER,
    FLOAT,
    IDENTIFIER,
    INTEGER,
    STRING,
    UNREACHABLE_LEVEL,
    VARIABLE,
    Symbol,
)
from cogarch.kernel.base.values import Identifier
from cogarch.language.limits import MAX_INTEGER_DIGITS

SET_LETTER, SET_NUMBER, SET_EPOCH = [
    vars(Identifier)[name].__set__ for name in Identifier.__slots__
]


class SymbolTable:
    """Owns the Symbol records.

    The `intern_*` and `create_*` methods return a new reference, which the caller must release. The
    `find_*` and `get_*` methods return a borrowed reference.
    """

    def __init__(self) -> None:
        self.pool = Pool(Symbol)
        self.table = HashTable[Symbol]()
        # Strings and big integers, indexed by Symbol.integer.
        self.boxed_values: list[Any] = []
        self.free_box_indexes = Stack[int]()
        self.variables = Stack[Symbol]()
        self.identifier_counters = Stack[int]()  # Last identifier number assigned, per letter.
        self.identifier_counters.fill_items(128, 0)
        self.total_text_length = 0
        self.last_serial = 0
        self.next_mark = 1
        self.epoch = 0
        # Matches any symbol in a slot key.
        self.wildcard: Symbol = self.create_symbol(VARIABLE, 0, -1)
        self.operator: Symbol = self.intern_value("operator")
        self.name: Symbol = self.intern_value("name")

    def create_symbol(self, kind: int, hash_code: int, integer: int) -> Symbol:
        """Allocate a symbol of `kind` with one reference, and insert it under `hash_code`."""
        symbol = self.pool.allocate_record()
        self.last_serial += 1
        symbol.serial = self.last_serial
        symbol.serial_hash = compute_locality_hash(0, self.last_serial)
        symbol.kind = kind
        symbol.hash = hash_code
        symbol.integer = integer
        symbol.reference_count = 1
        symbol.fanout = symbol.state_fanout = 1
        self.table.insert_item(symbol)
        return symbol

    def release_symbol(self, symbol: Symbol) -> None:
        """Release one reference to `symbol`, and free it if that was the last."""
        symbol.reference_count -= 1
        if not symbol.reference_count:
            self.free_symbol(symbol)

    def free_symbol(self, symbol: Symbol) -> None:
        """Remove `symbol` from the table and free it, with its boxed value if it has one."""
        self.table.remove_item(symbol)
        if symbol.kind == STRING or symbol.kind == BIG_INTEGER:
            self.total_text_length -= estimate_text_length(
                symbol.kind, self.boxed_values[symbol.integer]
            )
            self.boxed_values[symbol.integer] = None
            self.free_box_indexes.push(symbol.integer)
        self.pool.free_record(symbol)

    @never_raises
    def reserve_marks(self, count: int) -> int:
        """Reserve `count` consecutive marks above all marks in use, and return the first.

        A traversal can store an index in a `mark` field as an offset from the returned value.
        """
        self.next_mark += count
        return self.next_mark - count

    def intern_integer(self, value: int) -> Symbol:
        """Return a new reference to the symbol for the 64-bit integer `value`."""
        if value >= INTEGER_LIMIT or value <= -INTEGER_LIMIT:
            return self.intern_boxed_value(BIG_INTEGER, value)
        hash_code = compute_locality_hash(0, value)
        symbol = self.table.get_bucket_head(hash_code)
        while symbol:
            if symbol.integer == value and symbol.kind == INTEGER:
                return add_reference(symbol)
            symbol = symbol.next_in_bucket
        return self.create_symbol(INTEGER, hash_code, value)

    def intern_float(self, value: float) -> Symbol:
        """Return a new reference to the symbol for the finite float `value`."""
        hash_code: int = hash(value)
        hash_code = combine_hashes(hash_code >> 31 & HASH_MASK, hash_code & HASH_MASK)
        symbol = self.table.get_bucket_head(hash_code)
        while symbol:
            if symbol.kind == FLOAT and symbol.float_value == value:
                return add_reference(symbol)
            symbol = symbol.next_in_bucket
        symbol = self.create_symbol(FLOAT, hash_code, 0)
        symbol.float_value = value if value else 0.0  # Normalize -0.0 to 0.0.
        return symbol

    def intern_boxed_value(self, kind: int, value: Any) -> Symbol:
        """Return a new reference to the symbol for `value`, whose `kind` is STRING or BIG_INTEGER.

        Raise ActionError if the boxed values would exceed MAX_TOTAL_TEXT_LENGTH characters.
        """
        hash_code: int = hash(value)
        hash_code &= HASH_MASK
        symbol = self.table.get_bucket_head(hash_code)
        while symbol:
            if symbol.hash == hash_code and symbol.kind == kind:
                if self.boxed_values[symbol.integer] == value:
                    return add_reference(symbol)
            symbol = symbol.next_in_bucket
        length = estimate_text_length(kind, value)
        if self.total_text_length + length > MAX_TOTAL_TEXT_LENGTH:
            raise ActionError(
                f"an agent's strings and long integers may have {MAX_TOTAL_TEXT_LENGTH:,}"
                f" characters in total, not {self.total_text_length + length:,}"
            )
        self.total_text_length += length
        if not self.free_box_indexes.size:
            self.free_box_indexes.push(len(self.boxed_values))
            self.boxed_values.append(None)
        index = self.free_box_indexes.pop()
        self.boxed_values[index] = value
        return self.create_symbol(kind, hash_code, index)

    def create_identifier(self, letter: int) -> Symbol:
        """Create an identifier with the next unused number for the character code `letter`."""
        self.identifier_counters.items[letter] += 1
        return self.create_numbered_identifier(letter, self.identifier_counters.items[letter])

    def create_numbered_identifier(self, letter: int, number: int) -> Symbol:
        """Create an unreachable identifier named by `letter` and `number`."""
        symbol = self.create_symbol(IDENTIFIER, compute_locality_hash(letter, number), number)
        symbol.letter = letter
        symbol.level = UNREACHABLE_LEVEL
        symbol.last_reachable_level = UNREACHABLE_LEVEL
        return symbol

    def find_identifier(self, letter: int, number: int) -> Symbol:
        """Return a borrowed reference to the identifier named by `letter` and `number`, or NULL."""
        symbol = self.table.get_bucket_head(compute_locality_hash(letter, number))
        while symbol:
            if symbol.kind == IDENTIFIER and symbol.integer == number and symbol.letter == letter:
                break
            symbol = symbol.next_in_bucket
        return symbol

    def resolve_identifier(self, handle: Identifier) -> Symbol:
        """Return a borrowed reference to the identifier for `handle`, or raise StaleError."""
        symbol = self.find_identifier(ord(handle.letter), handle.number)
        if not symbol or handle.epoch != self.epoch or symbol.level > symbol.last_reachable_level:
            raise StaleError(f"{handle} has left working memory.")
        return symbol

    def get_variable(self, index: int) -> Symbol:
        """Return the variable with `index`. Variables are never freed, so no release is needed."""
        while self.variables.size <= index:
            number = self.variables.size
            self.variables.push(self.create_symbol(VARIABLE, combine_hashes(number, 1), number))
        return self.variables.items[index]

    def reset_identifier_counters(self) -> None:
        """Restart identifier numbering, and increment `epoch` to invalidate existing handles."""
        self.identifier_counters.fill_items(128, 0)
        self.epoch += 1

    def intern_value(self, value: Any) -> Symbol:
        """Return a new reference to the symbol for the Python `value`.

        Raise ActionError if `value` has an unsupported type or exceeds a limit.
        """
        if type(value) is str:
            if len(value) > MAX_TEXT_LENGTH:
                raise ActionError(
                    f"a string may have at most {MAX_TEXT_LENGTH:,} characters, not {len(value):,}"
                )
            return self.intern_boxed_value(STRING, value)
        if type(value) is int:
            if -INTEGER_LIMIT < value < INTEGER_LIMIT:
                return self.intern_integer(value)
            if abs(value) >= BIG_INTEGER_LIMIT:
                raise ActionError(f"an integer may have at most {MAX_INTEGER_DIGITS:,} digits")
            return self.intern_boxed_value(BIG_INTEGER, value)
        if type(value) is float:
            if not math.isfinite(value):
                raise ActionError(f"{value} is not a finite number")
            return self.intern_float(value)
        if type(value) is Identifier:
            return add_reference(self.resolve_identifier(value))
        return self.intern_value(normalize_constant(value))

    def find_symbol(self, value: object) -> Symbol:
        """Return a borrowed reference to the symbol for `value`, or NULL if there is none."""
        symbol = self.intern_value(value)
        is_referenced = symbol.reference_count > 1
        self.release_symbol(symbol)
        return symbol if is_referenced else NULL

    def is_interned(self, value: object) -> bool:
        return self.find_symbol(value) is not NULL

    def get_value(self, symbol: Symbol) -> Any:
        """Return the Python value of `symbol`: a constant or an Identifier handle."""
        if symbol.kind == INTEGER:
            return symbol.integer
        if symbol.kind == FLOAT:
            return symbol.float_value
        if symbol.kind == IDENTIFIER:
            # Bypass the frozen dataclass constructor, which is five times slower.
            handle = object.__new__(Identifier)
            SET_LETTER(handle, chr(symbol.letter))
            SET_NUMBER(handle, symbol.integer)
            SET_EPOCH(handle, self.epoch)
            return handle
        return self.boxed_values[symbol.integer]

    def convert_to_float(self, symbol: Symbol) -> float:
        """Return the value of the numeric `symbol` as a float, clamped to the finite range."""
        if symbol.kind == INTEGER:
            return float(symbol.integer)
        if symbol.kind == FLOAT:
            return symbol.float_value
        return float(max(-1e308, min(1e308, self.boxed_values[symbol.integer])))


@never_raises
def add_reference(symbol: Symbol) -> Symbol:
    """Increment the reference count of `symbol` and return it."""
    symbol.reference_count += 1
    return symbol


def estimate_text_length(kind: int, value: Any) -> int:
    """Return the length of the string `value`, or the approximate digit count of a big integer."""
    length: int = len(value) if kind == STRING else value.bit_length() * 3 // 10
    return length
