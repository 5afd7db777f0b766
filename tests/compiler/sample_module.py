"""Uses each construct that the translator supports. The tests run it compiled and uncompiled."""

from typing import Final

from cogarch.kernel.base.allocators import (
    NULL,
    Array,
    ArrayPool,
    Int32,
    IntrusiveList,
    Pool,
    Record,
    UInt8,
    never_raises,
)

SENTINEL: Final = -1


class Cell(Record):
    value: int
    narrow: Int32
    byte: UInt8
    weight: float
    is_marked: bool
    next: Cell
    previous: Cell


CELLS = IntrusiveList(Cell, "next", "previous")


class Buffer[Item]:
    def __init__(self) -> None:
        self.arrays = ArrayPool[Item]()
        self.items: Array[Item] = self.arrays.allocate_array(4)

    def set_item(self, index: int, item: Item) -> None:
        self.items[index] = item


@never_raises
def sum_values(cell: Cell) -> int:
    total = 0
    while cell:
        total += cell.value
        cell = cell.next
    return total


class Hook:
    def transform_value(self, cell: Cell) -> int:
        return cell.value


class DoublingHook(Hook):
    def transform_value(self, cell: Cell) -> int:
        return 2 * cell.value


class CellList:
    def __init__(self) -> None:
        self.pool = Pool(Cell)
        self.head: Cell = NULL

    def add_value(self, value: int) -> None:
        cell = self.pool.allocate_record()
        cell.value = value
        self.head = CELLS.insert_item(self.head, cell)

    def find_cell(self, value: int) -> Cell:
        cell = self.head
        while cell and cell.value != value:
            cell = cell.next
        return cell

    def remove_value(self, value: int) -> None:
        cell = self.find_cell(value)
        if cell:
            self.head = CELLS.remove_item(self.head, cell)
            self.pool.free_record(cell)

    def list_values(self) -> list[int]:
        values = []
        cell = self.head
        while cell:
            values.append(cell.value)
            cell = cell.next
        return values

    def get_total(self) -> int:
        return sum_values(self.head)

    def read_reused_record(self) -> tuple[int, int, int, float, bool]:
        cell = self.pool.allocate_record()
        cell.value = cell.narrow = cell.byte = 7
        cell.weight = 0.5
        cell.is_marked = True
        self.pool.free_record(cell)
        cell = self.pool.allocate_record()
        return cell.value, cell.narrow, cell.byte, cell.weight, cell.is_marked

    def read_through_buffers(self, weight: float) -> tuple[int, float]:
        cells, weights = Buffer[Cell](), Buffer[float]()
        cells.set_item(3, self.head)
        weights.set_item(0, weight)
        return cells.items[3].value, weights.items[0]

    def apply_hook(self, hook: Hook) -> int:
        return hook.transform_value(self.head)

    def return_none(self, cell: Cell, callback: object) -> None:
        callback()

    def return_int(self, cell: Cell, callback: object) -> int:
        callback()
        return SENTINEL

    def return_bool(self, cell: Cell, callback: object) -> bool:
        callback()
        return True

    def return_float(self, cell: Cell, callback: object) -> float:
        callback()
        return -1.0

    def return_record(self, cell: Cell, callback: object) -> Cell:
        callback()
        return NULL

    def call_c_function(self, return_type: str, callback: object) -> object:
        if return_type == "int":
            return self.return_int(NULL, callback)
        if return_type == "bool":
            return self.return_bool(NULL, callback)
        if return_type == "float":
            return self.return_float(NULL, callback)
        if return_type == "record":
            return self.return_record(NULL, callback) is NULL
        self.return_none(NULL, callback)
        return None
