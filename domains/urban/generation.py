"""Seeded random generation of maps."""

import math
from itertools import accumulate
from random import Random

from networkx.utils import UnionFind

from cogarch.common.integers import normalize_integer_arguments
from cogarch.domains.urban.maps import MAX_AREAS, Area, AreaId, Gateway, Map, MapError

MIN_AREAS = 16  # A smaller map cannot support all three levels.
SIDE_LENGTH_RANGE = (4.0, 12.0)  # In metres.
LOOPS_PER_AREA = 0.1


@normalize_integer_arguments
def generate_map(areas: int, seed: int = 0) -> Map:
    """Generate an irregular grid of `areas` rooms from `seed`.

    The rooms are connected by a random spanning tree, plus `LOOPS_PER_AREA` gateways per room.
    """
    if not MIN_AREAS <= areas <= MAX_AREAS:
        raise MapError(
            f"A generated map must have from {MIN_AREAS} to {MAX_AREAS:,} areas, not {areas}."
        )
    generator = Random(f"map {seed}")
    row_count = math.isqrt(areas)
    xs = generate_wall_coordinates(math.ceil(areas / row_count), generator)
    ys = generate_wall_coordinates(row_count, generator)
    rooms, gateways = [], []
    for area_id in range(areas):
        column, row = divmod(area_id, row_count)
        left, right, bottom, top = xs[column], xs[column + 1], ys[row], ys[row + 1]
        rooms.append(Area(area_id, ((left, bottom), (right, bottom), (right, top), (left, top))))
        if row:
            gateways.append(Gateway((area_id - 1, area_id), (round((left + right) / 2, 3), bottom)))
        if column:
            gateways.append(
                Gateway((area_id - row_count, area_id), (left, round((bottom + top) / 2, 3)))
            )
    generator.shuffle(gateways)
    components: UnionFind[AreaId] = UnionFind()
    tree_gateways, unused_gateways = [], []
    for gateway in gateways:
        first_id, second_id = gateway.between
        if components[first_id] == components[second_id]:
            unused_gateways.append(gateway)
        else:
            components.union(first_id, second_id)
            tree_gateways.append(gateway)
    loop_gateways = generator.sample(unused_gateways, round(areas * LOOPS_PER_AREA))
    return Map(rooms, sorted(tree_gateways + loop_gateways))


def generate_wall_coordinates(room_count: int, generator: Random) -> list[float]:
    """Return the `room_count + 1` wall coordinates along one axis, starting at 0."""
    side_lengths = (generator.uniform(*SIDE_LENGTH_RANGE) for _ in range(room_count))
    return [round(coordinate, 3) for coordinate in accumulate(side_lengths, initial=0.0)]
