"""Containers that can store records. A container owns its storage, but not its items."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, Array, ArrayPool, Keyed, Ordered, never_raises

HASH_MASK: Final = 0x7FFF_FFFF


@never_raises
def combine_hashes(first: int, second: int) -> int:
    """Combine the 31-bit hashes `first` and `second` into one 31-bit hash."""
    product = ((first * 1_000_003 + second) & HASH_MASK) * 1_640_531_527
    return (product >> 31 ^ product) & HASH_MASK


@never_raises
def compute_locality_hash(seed: int, number: int) -> int:
    """Hash `seed` with `number`, so that consecutive numbers get adjacent buckets."""
    return (
        combine_hashes(seed ^ number >> 37 & HASH_MASK, number >> 6 & HASH_MASK) + (number & 63)
    ) & HASH_MASK


class Stack[Item]:
    """A growable array with last-in, first-out access. Only `items[:size]` is valid."""

    def __init__(self) -> None:
        self.array_pool = ArrayPool[Item]()
        self.size = 0
        self.capacity = 16
        self.items: Array[Item] = self.array_pool.allocate_array(self.capacity)

    def push(self, item: Item) -> None:
        if self.size == self.capacity:
            self.double_capacity()
        self.items[self.size] = item
        self.size += 1

    @never_raises
    def pop(self) -> Item:
        self.size -= 1
        return self.items[self.size]

    def fill_items(self, size: int, item: Item) -> None:
        """Replace the contents with `size` copies of `item`."""
        self.size = 0
        while self.capacity < size:
            self.double_capacity()
        self.size = size
        items = self.items
        for index in range(size):
            items[index] = item

    def double_capacity(self) -> None:
        items = self.array_pool.allocate_array(2 * self.capacity)
        for index in range(self.size):
            items[index] = self.items[index]
        self.array_pool.free_array(self.items, self.capacity)
        self.items = items
        self.capacity *= 2


class HashTable[Item: Keyed]:
    """An intrusive hash table with separate chaining.

    Callers traverse a bucket and compare keys.
    """

    def __init__(self) -> None:
        self.array_pool = ArrayPool[Item]()
        self.size = 0
        self.capacity = 256
        self.buckets: Array[Item] = self.allocate_buckets()

    def allocate_buckets(self) -> Array[Item]:
        """Allocate an array of `capacity` empty buckets."""
        buckets = self.array_pool.allocate_array(self.capacity)
        for index in range(self.capacity):
            buckets[index] = NULL
        return buckets

    @never_raises
    def get_bucket_head(self, hash_code: int) -> Item:
        """Return the first item in the bucket for `hash_code`, or NULL."""
        return self.buckets[hash_code & (self.capacity - 1)]

    def insert_item(self, item: Item) -> None:
        """Insert `item`, whose `hash` must be set. Grow the table at its load factor limit."""
        self.size += 1
        if self.size > self.capacity or (self.capacity < 16384 and 4 * self.size > self.capacity):
            self.double_capacity()
        self.link_item(item)

    @never_raises
    def link_item(self, item: Item) -> None:
        """Prepend `item` to its bucket without updating `size`."""
        index = item.hash & (self.capacity - 1)
        item.next_in_bucket = self.buckets[index]
        self.buckets[index] = item

    @never_raises
    def remove_item(self, item: Item) -> None:
        """Remove `item`, which must be in the table."""
        self.size -= 1
        index = item.hash & (self.capacity - 1)
        previous = self.buckets[index]
        if previous is item:
            self.buckets[index] = item.next_in_bucket
            return
        while previous.next_in_bucket is not item:
            previous = previous.next_in_bucket
        previous.next_in_bucket = item.next_in_bucket

    def double_capacity(self) -> None:
        """Double the number of buckets and rehash all items."""
        old_buckets = self.buckets
        old_capacity = self.capacity
        self.capacity *= 2
        self.buckets = self.allocate_buckets()
        for index in range(old_capacity):
            item = old_buckets[index]
            while item:
                next_item = item.next_in_bucket
                self.link_item(item)
                item = next_item
        self.array_pool.free_array(old_buckets, old_capacity)


class Sorter[Item: Ordered]:
    """Sorts arrays of records that have `order` and `hash` fields."""

    def sort_items(self, items: Array[Item], size: int) -> None:
        """Sort the first `size` of `items` in place by (`order`, `hash`), using Shell sort."""
        gap: int = 1
        while gap * 9 < size:
            gap = gap * 3 + 1
        while gap:
            for start in range(gap, size):
                item = items[start]
                index = start
                while index >= gap and self.is_ordered_before(item, items[index - gap]):
                    items[index] = items[index - gap]
                    index -= gap
                items[index] = item
            gap //= 3

    @never_raises
    def is_ordered_before(self, first: Item, second: Item) -> bool:
        if first.order != second.order:
            return first.order < second.order
        return first.hash < second.hash
