"""The colours of the images. A paint is a row of `COLOURS`."""

import numpy as np

from gt_race_env.task.images.raster import pack_palette

_SCENERY = {
    "sky": (150, 195, 235),
    "ground": (36, 66, 44),  # beyond the walls
    "run_off": (84, 128, 72),
    "asphalt": (72, 72, 78),
    "start_line": (190, 190, 190),
    "red_kerb": (176, 56, 52),
    "white_kerb": (224, 220, 216),
    "far_kerb": (200, 138, 134),  # where the stripes are too small to draw
    "light_wall": (176, 180, 188),
    "dark_wall": (136, 140, 152),
}
SKY, GROUND, RUN_OFF, ASPHALT, START_LINE, RED_KERB, WHITE_KERB, FAR_KERB, LIGHT_WALL, DARK_WALL = range(len(_SCENERY))

# The observer has the first. The earliest differ most, from each other and from the scenery.
CAR_COLOURS = (
    *((255, 224, 0), (0, 96, 255), (255, 0, 200), (0, 240, 240), (255, 120, 0)),
    *((60, 255, 40), (140, 40, 255), (255, 0, 0), (0, 0, 0), (255, 255, 255)),
    *((0, 0, 170), (255, 150, 255), (190, 255, 130), (120, 0, 110), (0, 170, 150)),
    *((150, 100, 0), (120, 140, 255), (255, 200, 130), (100, 0, 0), (160, 190, 0)),
)
_SHADES = (1.0, 0.8, 0.6)
ROOF, END, FLANK = range(len(_SHADES))
SHADES_PER_CAR = len(_SHADES)
FIRST_CAR = len(_SCENERY)

COLOURS = np.array(
    [*_SCENERY.values(), *(np.multiply(colour, shade).round() for colour in CAR_COLOURS for shade in _SHADES)], np.uint8
)
PALETTE = pack_palette(COLOURS)
