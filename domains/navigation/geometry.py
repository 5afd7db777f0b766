"""Sonar and collision geometry. Points and vectors are complex numbers, for speed."""

from cmath import phase
from collections.abc import Iterable
from math import asin, cos, radians, sin, sqrt

SECTOR_COUNT = 7
FIELD_OF_VIEW = radians(90)
SECTOR_WIDTH = FIELD_OF_VIEW / SECTOR_COUNT
SONAR_RANGE = 220


def compute_sonar_readings(
    offsets: Iterable[complex], heading: complex, radius: float
) -> list[float]:
    """Return the distance to the nearest disc of `radius` in each sector, from left to right.

    `offsets` are the vectors from the vehicle to the discs' centres. `heading` is a unit vector.
    """
    readings: list[float] = [SONAR_RANGE] * SECTOR_COUNT
    for offset in offsets:
        distance = abs(offset)
        if distance <= radius:
            return [0] * SECTOR_COUNT
        # Clockwise from the left edge of the field of view.
        centre_angle = FIELD_OF_VIEW / 2 + phase(heading / offset)
        angular_radius = asin(radius / distance)
        if centre_angle + angular_radius < 0 or centre_angle - angular_radius > FIELD_OF_VIEW:
            continue
        first_sector = (
            int((centre_angle - angular_radius) / SECTOR_WIDTH)
            if centre_angle > angular_radius
            else 0
        )
        last_sector = min(int((centre_angle + angular_radius) / SECTOR_WIDTH), SECTOR_COUNT - 1)
        for sector in range(first_sector, last_sector + 1):
            # The nearest point is on the sector's ray that passes closest to the disc's centre.
            angle_to_sector = abs(centre_angle - (sector + 0.5) * SECTOR_WIDTH) - SECTOR_WIDTH / 2
            if angle_to_sector <= 0:
                edge_distance = distance - radius
            else:
                lateral_distance = distance * sin(angle_to_sector)
                edge_distance = distance * cos(angle_to_sector) - sqrt(
                    abs(radius * radius - lateral_distance * lateral_distance)
                )
            if edge_distance < readings[sector]:
                readings[sector] = edge_distance
    return readings


def find_contact_fraction(offset: complex, displacement: complex, radius: float) -> float | None:
    """Return the fraction of `displacement` at which a point first touches a disc, or None.

    The disc has `radius`, and its centre is at `offset` from the point.
    """
    squared_clearance = abs(offset) ** 2 - radius**2
    if squared_clearance <= 0:
        return 0.0
    projection = (offset * displacement.conjugate()).real
    discriminant = projection**2 - abs(displacement) ** 2 * squared_clearance
    if projection <= 0 or discriminant < 0:
        return None
    fraction = squared_clearance / (projection + sqrt(discriminant))
    return fraction if fraction <= 1 else None
