"""Banked ovals from a seed, on which drag decides a lap."""

from random import Random

from gt_race_env.track.layout import Layout, Section, Waypoint
from gt_race_env.track.road import Labels

# Lengths are in metres.
HALF_STRAIGHT = (250.0, 550.0)
RADIUS = (180.0, 280.0)
SHORT_CHUTE = (40.0, 160.0)  # the straight between the two bends at each end
WIDTH = (14.0, 18.0)
BANKING = (9.0, 18.0)  # degrees
STRAIGHT_BANKING = 5.0
RUNOFF = 6.0


def speedway_layout(seed: int) -> Layout:
    """The circuit "speedway:SEED": four bends at the corners of a rectangle, either way round."""
    name = f"speedway:{seed}"
    random = Random(name)
    radii = [round(random.uniform(*RADIUS), 1) for _ in range(4)]
    x = round(random.uniform(*HALF_STRAIGHT) + max(radii), 1)
    y = round(random.uniform(*SHORT_CHUTE) + 2 * max(radii), 1) * random.choice((1, -1))
    bends = [
        Waypoint(*corner, radius, bank=round(random.uniform(*BANKING), 1))
        for corner, radius in zip(((x, 0.0), (x, y), (-x, y), (-x, 0.0)), radii, strict=True)
    ]
    section = Section(width=round(random.uniform(*WIDTH), 1), kerb=0.0, runoff=RUNOFF, bank=STRAIGHT_BANKING)
    return Layout([Waypoint(0.0, 0.0, z=0.0), *bends], section, Labels(name))
