"""What an engine raises when the fault is in its input. The message says what to do."""


class EngineError(Exception):
    """Base of the errors below."""


class UnknownEngineError(EngineError):
    """No installed engine has that name."""


class MissingLibraryError(EngineError):
    """A library that this one job needs cannot be loaded."""


class InvalidOptionsError(EngineError):
    """An option is unknown or has a bad value."""


class UnusableSamplesError(EngineError):
    """Nothing can be learned from the samples."""


class UnusableCloudError(EngineError):
    """A cloud cannot show the part at all, as when it is in another unit."""


class InvalidStateError(EngineError):
    """A state is not one that this engine's `learn` could have returned."""


class InvalidPipelineError(EngineError):
    """A step of a pipeline is not valid, or does not fit its input."""
