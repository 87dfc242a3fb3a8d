"""Picks the ways that vehicles drive on near some lines, and reads from their tags which way they may go."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
import shapely

from intakt.packs.roads.lums.earth import Floats

_CLASSES = ("motorway", "trunk", "primary", "secondary", "tertiary")
DRIVEN = (*_CLASSES, *(f"{name}_link" for name in _CLASSES), "unclassified", "residential", "living_street", "service")
DRIVEN += ("road", "busway")
_PIECE = 20_000
_DEGREE = 110_000  # metres, and never fewer along a meridian
_TAGS = pl.Struct(dict.fromkeys(("highway", "oneway", "junction", "area"), pl.String))


def ways_near(pieces: Iterable[pl.DataFrame], circles: Floats) -> pl.DataFrame:
    """The roads that may enter any of the circles, which are rows of longitude, latitude and radius in metres.

    Each piece has `way_id`, `wkt`, and as JSON `tags` and `nodes`. Only what is kept stays in memory: `way_id`,
    `nodes`, `wkt`, `is_motorway`, whether it may be driven `forward` and `backward`, and `is_last` if no other way
    of a motorway starts at its end.
    """
    longitude, latitude, radius = circles.T
    north = radius / _DEGREE
    east = north / np.cos(np.radians(np.minimum(np.abs(latitude) + north, 90)))
    areas = shapely.STRtree(shapely.box(longitude - east, latitude - north, longitude + east, latitude + north))
    kept, motorways = [], []
    for roads in map(_roads, _small(pieces)):
        kept.append(roads[np.unique(areas.query(_lines(roads))[0])])
        motorways.append(roads.filter("is_motorway").select("nodes", "forward", "backward"))
    return pl.concat(kept).sort("way_id").with_columns(is_last=_is_last(pl.concat(motorways)))


def _is_last(motorways: pl.DataFrame) -> pl.Expr:
    """It is judged by all the map's motorways, since the one that leads on may be far from every line."""
    nodes = pl.col("nodes")
    driven = pl.concat([motorways.filter("forward")["nodes"], motorways.filter("backward")["nodes"].list.reverse()])
    leading_on = driven.list.first()
    end = pl.when("forward").then(nodes.list.last()).otherwise(nodes.list.first())
    return pl.col("is_motorway") & ~end.is_in(leading_on.implode())


def _small(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    yield pl.DataFrame(schema=dict.fromkeys(("way_id", "tags", "nodes", "wkt"), pl.String))
    for piece in pieces:
        yield from piece.iter_slices(_PIECE)


def _roads(ways: pl.DataFrame) -> pl.DataFrame:
    highway, oneway = pl.col("highway"), pl.col("oneway").fill_null("")
    implied = highway.is_in(["motorway", "motorway_link"]) | pl.col("junction").is_in(["roundabout", "circular"])
    against = oneway.is_in(["-1", "reverse"])
    either = oneway.is_in(["no", "false", "0", "reversible", "alternating"])
    along = oneway.is_in(["yes", "true", "1"]) | (implied.fill_null(False) & ~either & ~against)
    return (
        ways.select("way_id", "nodes", "wkt", pl.col("tags").str.json_decode(_TAGS))
        .unnest("tags")
        .filter(highway.is_in(DRIVEN), pl.col("area").ne_missing("yes"), pl.col("wkt").is_not_null())
        .select(
            pl.col("way_id").cast(pl.Int64),
            pl.col("nodes").str.json_decode(pl.List(pl.Int64)),
            "wkt",
            is_motorway=highway.str.starts_with("motorway"),
            forward=~against,
            backward=~along,
        )
    )


def vertices(roads: pl.DataFrame) -> Floats:
    """The longitude and latitude of every node, way after way."""
    return np.asarray(shapely.get_coordinates(_lines(roads)))


def _lines(roads: pl.DataFrame) -> object:
    return shapely.from_wkt(roads["wkt"].to_numpy())
