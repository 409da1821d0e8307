"""Errors that a user can act on."""


class ExpertPoolError(Exception):
    """A failure whose message names the cause and what to do, so it needs no traceback."""


class InvalidRecordError(ExpertPoolError, ValueError):
    """One record cannot be used. The records around it still can."""


class UnavailableError(ExpertPoolError):
    """A store or broker cannot do the job just now. Trying again later may work."""


class EncoderError(ExpertPoolError):
    """This machine lacks the source of meaning that a model names."""
