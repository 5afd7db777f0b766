"""Conversion of node coordinates in any coordinate reference system (CRS) to metres."""

import math
from ast import literal_eval
from statistics import fmean

lazy import pyproj

from cogarch.domains.urban import validation
from cogarch.domains.urban.maps import MapError, Point

METRES_PER_DEGREE = 111_195.0
# A projection with a larger relative scale error, such as Web Mercator, is replaced.
MAX_SCALE_ERROR = 0.01


def convert_to_metres(coordinates: dict[str, Point], crs_text: str) -> dict[str, Point]:
    """Return the (easting, northing) `coordinates`, which are in the CRS `crs_text`, in metres."""
    crs = parse_crs(crs_text)
    if crs.is_projected and not preserves_distances(crs, next(iter(coordinates.values()))):
        projection = pyproj.Proj(crs)
        return project_to_metres(
            {node: projection(x, y, inverse=True) for node, (x, y) in coordinates.items()}
        )
    # In radians for a geographic CRS, whose unit may be the grad, and otherwise in metres.
    unit = crs.axis_info[0].unit_conversion_factor
    scale = math.degrees(unit) if crs.is_geographic else unit
    scaled = {node: (x * scale, y * scale) for node, (x, y) in coordinates.items()}
    return project_to_metres(scaled) if crs.is_geographic else scaled


def parse_crs(text: str) -> pyproj.CRS:
    """Return the horizontal CRS in `text`: a code, a name, WKT, or PROJ parameters."""
    try:
        # OSMnx before 1.0 wrote a Python dict, or +init=CODE, which pyproj deprecates.
        definition = literal_eval(text) if text.startswith("{'") else text.removeprefix("+init=")
        if isinstance(definition, dict):
            definition = definition.get("init", definition)
        elif definition.upper() == "CRS84":
            definition = "OGC:CRS84"
        elif text.startswith("+init="):
            definition = definition.split()[0]
        crs = pyproj.CRS(definition)
    except pyproj.exceptions.CRSError, ValueError, SyntaxError, IndexError:
        crs = None
    if crs is None or not (crs.is_geographic or crs.is_projected or crs.is_engineering):
        raise MapError(
            "The graph's crs must be a geographic or projected coordinate reference system, such"
            f" as epsg:4326, not {text!r:.80}. Remove it if x and y are metres."
        )
    return crs


def preserves_distances(crs: pyproj.CRS, point: Point) -> bool:
    """Return whether the scale error of the projected `crs` at `point` is negligible."""
    try:
        projection = pyproj.Proj(crs)
        longitude, latitude = projection(*point, inverse=True, errcheck=True)
        factors = projection.get_factors(longitude, latitude, errcheck=True)
    except pyproj.exceptions.ProjError as error:
        raise MapError(f"The position {point} is invalid in the graph's crs: {error}.") from None
    scales = factors.tissot_semimajor, factors.tissot_semiminor
    return all(abs(scale - 1) <= MAX_SCALE_ERROR for scale in scales)


def project_to_metres(coordinates: dict[str, Point]) -> dict[str, Point]:
    """Project (longitude, latitude) `coordinates` equirectangularly, which suffices for a city."""
    for node, (_, latitude) in coordinates.items():
        if abs(latitude) > 90:
            raise validation.make_value_error(
                f"The latitude of node {node}", "from -90 to 90 degrees", latitude
            )
    meridian = next(iter(coordinates.values()))[0]
    mean_latitude = fmean(latitude for _, latitude in coordinates.values())
    metres_per_longitude_degree = METRES_PER_DEGREE * math.cos(math.radians(mean_latitude))
    return {
        node: (
            math.remainder(longitude - meridian, 360) * metres_per_longitude_degree,
            (latitude - mean_latitude) * METRES_PER_DEGREE,
        )
        for node, (longitude, latitude) in coordinates.items()
    }
