"""A range of episodes whose subsets are represented as integer bitsets.

Bit 0 is the oldest episode of the range, so `&` and `|` test a cue on all episodes at once.
"""

from bisect import bisect_right
from typing import Any, Final

# An alias, so that the compiler does not translate it to a 64-bit integer.
EpisodeSet = int
MAX_INDIVIDUAL_TOGGLES: Final = 24
ASCII_ONE: Final = 49


def make_suffix_mask(bit_index: EpisodeSet) -> EpisodeSet:
    """Return the unbounded bitset in which every bit from `bit_index` upward is set."""
    return -1 << bit_index


class EpisodeWindow:
    """The episodes from `first_time` to `last_time` inclusive, with a cache of bitsets by edge."""

    def __init__(self, toggle_times: list[list[int]], first_time: int, last_time: int) -> None:
        self.toggle_times = toggle_times
        self.first_time = first_time
        self.last_time = last_time
        self.all_episodes: EpisodeSet = ~make_suffix_mask(last_time - first_time + 1)
        self.episode_cache: dict[int, EpisodeSet] = {}

    def get_edge_episodes(self, edge_id: Any) -> EpisodeSet:
        """Return the episodes of this window that contain the edge `edge_id`."""
        episodes: EpisodeSet | None = self.episode_cache.get(edge_id)
        if episodes is not None:
            return episodes
        times: list[int] = self.toggle_times[edge_id]
        start: int = bisect_right(times, self.first_time)
        stop: int = bisect_right(times, self.last_time, start)
        episodes = self.all_episodes if start & 1 else 0
        if stop - start > MAX_INDIVIDUAL_TOGGLES:
            episodes ^= self.compute_toggle_parity(times, start, stop)
        else:
            for index in range(start, stop):
                episodes ^= make_suffix_mask(times[index] - self.first_time)
        episodes &= self.all_episodes
        self.episode_cache[edge_id] = episodes
        return episodes

    def compute_toggle_parity(self, times: list[int], start: int, stop: int) -> EpisodeSet:
        """Return the episodes at or after an odd number of `times[start:stop]`, by prefix XOR."""
        width = self.last_time - self.first_time + 1
        digits = bytearray(b"0" * width)
        for index in range(start, stop):
            time: int = times[index]
            digits[self.last_time - time] = ASCII_ONE
        bits: EpisodeSet = int(digits, 2)
        shift: int = 1
        while shift < width:
            bits ^= bits << shift
            shift *= 2
        return bits

    def encode_times(self, times: Any) -> EpisodeSet:
        """Return the bitset of those `times` that are in this window."""
        episodes: EpisodeSet = 0
        for time in times:
            if self.first_time <= time <= self.last_time:
                episodes |= -make_suffix_mask(time - self.first_time)
        return episodes


def find_last_occurrence(
    toggle_times: list[list[int]], edge_ids: list[int], time_limit: int
) -> int:
    """Return the newest time up to `time_limit` at which one of `edge_ids` is present, or 0."""
    newest_time: int = 0
    for edge_id in edge_ids:
        times: list[int] = toggle_times[edge_id]
        toggle_count: int = bisect_right(times, time_limit)
        if toggle_count & 1:
            return time_limit
        if toggle_count:
            removal_time: int = times[toggle_count - 1]
            newest_time = max(newest_time, removal_time - 1)
    return newest_time
