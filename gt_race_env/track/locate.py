"""Kernels that find a point on the ribbon and read the ribbon between its stations."""

from typing import NamedTuple

from gt_race_env.kernels.jit import Records, inline
from gt_race_env.kernels.lanes import Lanes, Vec, anywhere, clamp, floor, maximum, minimum, sqrt, vec, where, whole
from gt_race_env.kernels.maths import unit

_LONGEST_SEARCH = 64  # stations; far more than anything moves between two searches
_LEAST_STRETCH = 0.15  # keeps ratios finite near the centre of a bend


class Ribbon(NamedTuple):
    """A track as kernels see it, or the tracks of a pack of cars."""

    stations: Records
    station_count: Lanes
    spacing: Lanes  # m
    length: Lanes  # m


class Section(NamedTuple):
    """The track between two stations. The fields are a station's."""

    centre: Vec
    tangent: Vec  # horizontal
    left: Vec  # horizontal
    curvature: Lanes
    slope: Lanes
    slope_rate: Lanes
    bank: Lanes
    bank_rate: Lanes
    left_width: Lanes
    right_width: Lanes
    left_kerb: Lanes
    right_kerb: Lanes
    left_wall: Lanes
    right_wall: Lanes


@inline
def blend(start: Lanes, end: Lanes, fraction: Lanes) -> Lanes:
    return start + (end - start) * fraction


@inline
def following(ribbon: Ribbon, index: Lanes) -> Lanes:
    return where(index + 1 < ribbon.station_count, index + 1, 0)


@inline
def station_at(ribbon: Ribbon, s: Lanes) -> tuple[Lanes, Lanes]:
    """The station at or before any distance along the lap, and the fraction of the way to the next."""
    place = (s - ribbon.length * floor(s / ribbon.length)) / ribbon.spacing
    index = whole(minimum(place, ribbon.station_count - 1))
    return index, place - index


@inline
def gap_along(ribbon: Ribbon, start: Lanes, end: Lanes) -> Lanes:
    """Signed metres from one point of the lap to another, the short way round."""
    gap, half = end - start, 0.5 * ribbon.length
    return where(gap > half, gap - ribbon.length, where(gap < -half, gap + ribbon.length, gap))


@inline
def section_at(ribbon: Ribbon, index: Lanes, fraction: Lanes) -> Section:
    a, b = ribbon.stations[index], ribbon.stations[following(ribbon, index)]
    tangent_x, tangent_y = blend(a.tangent_x, b.tangent_x, fraction), blend(a.tangent_y, b.tangent_y, fraction)
    tangent = vec(tangent_x, tangent_y, 0.0) * (1.0 / sqrt(tangent_x * tangent_x + tangent_y * tangent_y))
    # The centre line bows away from the chord, sideways in a bend and upwards over a crest.
    bow = 0.5 * ribbon.spacing * fraction * (1.0 - fraction)
    centre = vec(
        blend(a.x, b.x, fraction) + bow * (a.tangent_x - b.tangent_x),
        blend(a.y, b.y, fraction) + bow * (a.tangent_y - b.tangent_y),
        blend(a.z, b.z, fraction) + bow * (a.slope - b.slope),
    )
    return Section(
        centre,
        tangent,
        vec(-tangent.y, tangent.x, 0.0),
        blend(a.curvature, b.curvature, fraction),
        blend(a.slope, b.slope, fraction),
        blend(a.slope_rate, b.slope_rate, fraction),
        blend(a.bank, b.bank, fraction),
        blend(a.bank_rate, b.bank_rate, fraction),
        blend(a.left_width, b.left_width, fraction),
        blend(a.right_width, b.right_width, fraction),
        blend(a.left_kerb, b.left_kerb, fraction),
        blend(a.right_kerb, b.right_kerb, fraction),
        blend(a.left_wall, b.left_wall, fraction),
        blend(a.right_wall, b.right_wall, fraction),
    )


@inline
def _past_station(ribbon: Ribbon, index: Lanes, point: Vec) -> Lanes:
    station = ribbon.stations[index]
    return (point.x - station.x) * station.tangent_x + (point.y - station.y) * station.tangent_y


@inline
def locate(ribbon: Ribbon, point: Vec, index: Lanes) -> tuple[Lanes, Lanes]:
    """The station and fraction abreast of a point, searching from `index` so as to stay on that stretch."""
    searches = 0
    while True:
        onward, searches = following(ribbon, index), searches + 1
        behind, ahead = _past_station(ribbon, index, point), _past_station(ribbon, onward, point)
        if searches == _LONGEST_SEARCH or not anywhere((behind < 0.0) | (ahead >= 0.0)):
            return index, clamp(behind / (behind - ahead), 0.0, 1.0)
        backward = where(index > 0, index, ribbon.station_count) - 1
        index = where(behind < 0.0, backward, where(ahead >= 0.0, onward, index))


@inline
def offset_of(section: Section, point: Vec) -> Lanes:
    return (point.x - section.centre.x) * section.left.x + (point.y - section.centre.y) * section.left.y


@inline
def stretch_at(section: Section, offset: Lanes) -> Lanes:
    """Metres travelled at this offset per metre of centre line."""
    return maximum(1.0 - section.curvature * offset, _LEAST_STRETCH)


@inline
def surface_point(section: Section, offset: Lanes) -> Vec:
    return section.centre + section.left * offset + vec(0.0, 0.0, section.bank * offset)


@inline
def surface_normal(section: Section, offset: Lanes) -> Vec:
    slope = (section.slope + section.bank_rate * offset) / stretch_at(section, offset)
    return unit(vec(0.0, 0.0, 1.0) - section.tangent * slope - section.left * section.bank)
