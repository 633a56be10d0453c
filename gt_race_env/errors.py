"""The error for a user's mistake."""


class RaceError(ValueError):
    """A mistake in an option, an action or a file. The message names the cause.

    The command line prints it without a traceback. Any other exception is a bug, and keeps its traceback.
    """
