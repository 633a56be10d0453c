"""Finding the passes in a recorded race."""

import itertools

import numpy as np

from gt_race_env.race.state import RUNNING
from gt_race_env.view.recording import Recording
from gt_race_env.view.recording.file_format import Event

_NEAR = 50.0  # m; two cars that swap over from further apart are half a lap from each other


def find_passes(recording: Recording) -> list[Event]:
    """Return each time that `car` went from wholly behind `other` on the road to wholly ahead, neither being a ghost.

    A pass is timed where the two were last level.

    Args:
        recording: The race, from `load_recording`.
    """
    frames, entrants, lap = recording.frames, recording.meeting.entrants, recording.meeting.track.length
    progress = frames["progress"].T.copy()
    solid = ((frames["status"] == RUNNING) & (frames["ghost"] == 0)).T.copy()
    passes = []
    for one, other in itertools.combinations(range(len(entrants)), 2):
        lead = progress[one] - progress[other]
        lead -= lap * np.rint(lead / lap)
        clear = np.flatnonzero(np.abs(lead) > (entrants[one].length + entrants[other].length) / 2)
        for swap in np.flatnonzero(np.diff(lead[clear] > 0)):
            move = slice(clear[swap], clear[swap + 1] + 1)
            if solid[[one, other], move].all() and np.abs(lead[move]).max() < _NEAR:
                ahead = lead[move] > 0
                level = move.start + np.flatnonzero(ahead != ahead[-1])[-1]
                time = recording.times[level] + recording.step * lead[level] / (lead[level] - lead[level + 1])
                winner, loser = (one, other) if ahead[-1] else (other, one)
                passes.append(Event(float(time), "pass", winner, loser, 0.0, True))
    return sorted(passes, key=lambda event: event.time)
