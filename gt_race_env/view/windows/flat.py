"""The view from above, in a window."""

from gt_race_env.view.drawing.picture import VIEW_DEPTH, Painter
from gt_race_env.view.recording.frames import Meeting, Moment
from gt_race_env.view.windows.live import DRIVING_KEYS, WATCHING_KEYS, LiveView, connect_display

WINDOW_SIZE = (960, 720)  # pixels
DRIVING_DEPTH = 150.0  # m in view, enough to brake for a corner


class FlatWindow(LiveView):
    def __init__(self, driving: bool = False) -> None:
        super().__init__(driving)
        self._pygame = connect_display()
        self._window = self._pygame.Window(f"gt-race  |  {DRIVING_KEYS if driving else WATCHING_KEYS}", WINDOW_SIZE)

    def _prepare(self, meeting: Meeting) -> None:
        self._painter = Painter(meeting, WINDOW_SIZE, DRIVING_DEPTH if self._driving else VIEW_DEPTH)

    def _draw(self, moment: Moment) -> None:
        picture = self._pygame.image.frombuffer(self._painter.draw(moment, self.followed), WINDOW_SIZE, "RGB")
        self._window.get_surface().blit(picture, (0, 0))
        self._window.flip()

    def _key_changes(self) -> list[tuple[str, bool]]:
        pygame, changes = self._pygame, []
        for event in pygame.event.get():
            if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                changes.append(("q", True))
            elif event.type in (pygame.KEYDOWN, pygame.KEYUP):
                changes.append((pygame.key.name(event.key), event.type == pygame.KEYDOWN))
        return changes

    def _destroy(self) -> None:
        self._window.destroy()
