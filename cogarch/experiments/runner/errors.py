"""The exception classes of the studies."""

from cogarch.errors import CogarchError


class StudyError(CogarchError, ValueError):
    """A study has invalid arguments or cannot be completed."""


class TrialError(StudyError):
    """Trials raised exceptions, and the study has no results without them."""
