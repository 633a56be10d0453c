"""The places on a circuit at which scenarios start."""

from gt_race_env.track.ribbon import Track

_CHICANE_LENGTH = 150.0  # m between its two apexes, at most


def straight_start(track: Track) -> float:
    """Where the longest straight begins."""
    straights = [((after.start - corner.end) % track.length, corner.end) for corner, after in _consecutive(track)]
    return float(max(straights, default=(0.0, 0.0))[1])


def chicane_entry(track: Track) -> float:
    """The first apex of the tightest left-right pair or, on a circuit without one, of the tightest corner."""
    pairs = [
        (min(abs(first.curvature), abs(second.curvature)), first.apex)
        for first, second in _consecutive(track)
        if first.curvature * second.curvature < 0 and (second.apex - first.apex) % track.length < _CHICANE_LENGTH
    ]
    singles = [(abs(corner.curvature), corner.apex) for corner in track.corners]
    return float(max(pairs or singles, default=(0.0, 0.0))[1])


def _consecutive(track: Track) -> zip:
    return zip(track.corners, track.corners[1:] + track.corners[:1], strict=True)
