"""The built-in driver's styles."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gt_race_env import checks

PACE_RANGE = (0.1, 1.0)


class Style(NamedTuple):
    """The fields are those of the DRIVER record."""

    pace: float = 1.0
    room: float = 1.15
    headway: float = 0.15
    sees_traffic: bool = True
    defends: bool = False
    gives_way: bool = True


STYLES = {
    "racer": Style(),
    "cautious": Style(room=1.5, headway=0.5),
    "aggressive": Style(room=0.35, headway=0.05),
    "defender": Style(defends=True),
    "stubborn": Style(gives_way=False),
    "blocker": Style(room=0.35, headway=0.05, defends=True, gives_way=False),
    "follower": Style(sees_traffic=False),
}

TRAINING_POPULATION = tuple(
    STYLES[style]._replace(pace=pace) for style in ("racer", "cautious", "follower") for pace in (0.85, 0.9, 0.95, 1.0)
)


def read_style(description: Any) -> Style:
    """A driver from a pace, a style's name, or a dict with "style" and "pace"."""
    if not isinstance(description, Mapping):
        description = {"style" if isinstance(description, str) else "pace": description}
    checks.mapping("a bot's driver", description, ("style", "pace"))
    style = STYLES[checks.choice("driver style", description.get("style", "racer"), STYLES)]
    return style._replace(pace=checks.number("A driver's pace", description.get("pace", 1.0), *PACE_RANGE))
