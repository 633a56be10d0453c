"""What every window does: keep to real time, glide between steps, and answer the keyboard."""

import abc
import os
import sys
import time
from types import ModuleType

import numpy as np

from gt_race_env.extras import require
from gt_race_env.race.state import RUNNING
from gt_race_env.view.recording.frames import Meeting, Moment, between

WATCHING_KEYS = "Up/Down: another car, Left/Right: slower/faster, Space: pause, Q: close"
DRIVING_KEYS = "Up: throttle and start, Down: brake, Left/Right: steer, Space: pause, Q: close"
_FRAME_SECONDS, _PAUSED_FRAME_SECONDS = 1 / 60, 1 / 10
_RATES = (0.125, 16.0)  # the least and most race seconds per second
_LONGEST_LAG = 0.25  # s that a slow machine may catch up on
_STEER_IN, _STEER_BACK = 1.8, 4.0  # of full lock per second; a key is all or nothing, and a wheel must not be


class NoDisplayError(OSError):
    def __init__(self) -> None:
        super().__init__(
            'There is no display to open a window on. Use render_mode="rgb_array" for pictures, or record the race '
            '(record="race.gtr", or gt-race race --record race.gtr) and watch it with gt-race replay.'
        )


def connect_display() -> ModuleType:
    """Return pygame, once it has found a real screen."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise NoDisplayError
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    pygame = require("pygame", "view")
    try:
        pygame.display.init()
    except pygame.error as error:
        raise NoDisplayError from error
    if pygame.display.get_driver() in ("offscreen", "dummy"):  # what SDL falls back on
        pygame.display.quit()
        raise NoDisplayError
    return pygame


class LiveView(abc.ABC):
    """A window on a race. With `driving`, the arrow keys drive the first car, and the race waits for the throttle."""

    def __init__(self, driving: bool) -> None:
        self.closed, self.followed = False, 0
        self._driving = self._waiting = driving
        self._paused, self._rate, self._steering = False, 1.0, 0.0
        self._held: set[str] = set()
        self._latest: Moment | None = None
        self._due = self._drawn = 0.0  # by the wall clock: when `_latest` belongs on screen, and the last drawing

    def begin(self, meeting: Meeting, moment: Moment) -> None:
        """Show a race's start."""
        if not self.closed:
            self.followed = min(self.followed, len(meeting.entrants) - 1)
            self._prepare(meeting)
            self._present(moment)
            self._latest, self._due = moment, time.monotonic()

    def show(self, moment: Moment) -> None:
        """Move on to the next step, taking as long as the step does."""
        before, self._latest = self._latest or moment, moment
        duration = (moment.time - before.time) / self._rate
        self._due = max(self._due, time.monotonic() - _LONGEST_LAG) + duration
        while not self.closed and (next_drawing := self._drawn + _FRAME_SECONDS) < self._due:
            time.sleep(max(next_drawing - time.monotonic(), 0))
            left = self._due - time.monotonic()
            self._present(between(before, moment, max(1 - left / duration, 0) if duration > 0 else 1))

    def action(self, seconds: float) -> np.ndarray:
        """Return the keyboard's action for the next `seconds`."""
        wanted = ("left" in self._held) - ("right" in self._held)
        reach = seconds * (_STEER_IN if wanted * self._steering > 0 else _STEER_BACK)
        self._steering += min(max(wanted - self._steering, -reach), reach)
        return np.array([self._steering, -1 if "down" in self._held else "up" in self._held], np.float32)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._destroy()

    def _present(self, moment: Moment) -> None:
        while not self.closed:
            self._drawn = time.monotonic()
            self._draw(moment)
            for key, down in self._key_changes():
                if down:
                    self._held.add(key)
                    self._press(key, moment.cars)
                else:
                    self._held.discard(key)
            if not (self._paused or self._waiting):
                break
            time.sleep(_PAUSED_FRAME_SECONDS)
            self._due += time.monotonic() - self._drawn

    def _press(self, key: str, cars: np.ndarray) -> None:
        if key in ("q", "escape"):
            self.close()
        elif key == "space":
            self._paused = not self._paused
        elif self._driving and cars["status"][0] == RUNNING:
            self._waiting &= key != "up"
        elif key in ("up", "down"):
            order = np.argsort(cars["place"]).tolist()
            self.followed = order[(order.index(self.followed) + (1 if key == "down" else -1)) % len(order)]
        elif key in ("left", "right"):
            self._rate = float(np.clip(self._rate * (2 if key == "right" else 0.5), *_RATES))

    @abc.abstractmethod
    def _prepare(self, meeting: Meeting) -> None: ...

    @abc.abstractmethod
    def _draw(self, moment: Moment) -> None: ...

    @abc.abstractmethod
    def _key_changes(self) -> list[tuple[str, bool]]:
        """The name of each key that has moved, and whether it went down. Closing the window counts as "q"."""

    @abc.abstractmethod
    def _destroy(self) -> None: ...
