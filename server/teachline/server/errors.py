"""The server's one kind of error, and the gRPC code for each of its reasons."""

import errno
import logging
import sqlite3

from grpc import StatusCode

from teachline.engines import errors as engine_errors
from teachline.server.passwords import hide_passwords
from teachline.v1 import error_pb2 as reasons

_log = logging.getLogger(__name__)

_CODES = {
    reasons.ERROR_REASON_INTERNAL: StatusCode.INTERNAL,
    reasons.ERROR_REASON_INVALID_FIELD: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_INVALID_PARAMETER: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_INVALID_IMAGE: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_IMAGE_TOO_LARGE: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_NOT_FOUND: StatusCode.NOT_FOUND,
    reasons.ERROR_REASON_ALREADY_EXISTS: StatusCode.ALREADY_EXISTS,
    reasons.ERROR_REASON_IN_USE: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_UNUSABLE_SAMPLES: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_UNSUPPORTED_TASK: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_INVALID_CLASSIFIER: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_NO_VERSION: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_BUSY: StatusCode.RESOURCE_EXHAUSTED,
    reasons.ERROR_REASON_NO_ROOM: StatusCode.RESOURCE_EXHAUSTED,
    reasons.ERROR_REASON_DEADLINE: StatusCode.DEADLINE_EXCEEDED,
    reasons.ERROR_REASON_FRAME_DROPPED: StatusCode.ABORTED,
    reasons.ERROR_REASON_JOB_INTERRUPTED: StatusCode.ABORTED,
    reasons.ERROR_REASON_STOPPING: StatusCode.UNAVAILABLE,
    reasons.ERROR_REASON_POOR_MATCH: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_INVALID_PIPELINE: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_NOT_ALLOWED: StatusCode.PERMISSION_DENIED,
    reasons.ERROR_REASON_FRAME_EXPIRED: StatusCode.NOT_FOUND,
    reasons.ERROR_REASON_FRAME_INCOMPLETE: StatusCode.DATA_LOSS,
    reasons.ERROR_REASON_NO_FRAME: StatusCode.DEADLINE_EXCEEDED,
    reasons.ERROR_REASON_SOURCE_LOST: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_SOURCE_STOPPED: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_SOURCE_FAILED: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_INVALID_CLOUD: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_UNUSABLE_CLOUD: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_INVALID_MESH: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_MESH_TOO_LARGE: StatusCode.INVALID_ARGUMENT,
    reasons.ERROR_REASON_MISSING_LIBRARY: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_NO_TRUTH: StatusCode.FAILED_PRECONDITION,
    reasons.ERROR_REASON_TOO_FEW_PICTURES: StatusCode.FAILED_PRECONDITION,
}
_ENGINE_REASONS = {
    engine_errors.UnknownEngineError: reasons.ERROR_REASON_NOT_FOUND,
    engine_errors.MissingLibraryError: reasons.ERROR_REASON_MISSING_LIBRARY,
    engine_errors.InvalidOptionsError: reasons.ERROR_REASON_INVALID_PARAMETER,
    engine_errors.UnusableSamplesError: reasons.ERROR_REASON_UNUSABLE_SAMPLES,
    engine_errors.UnusableCloudError: reasons.ERROR_REASON_UNUSABLE_CLOUD,
    engine_errors.InvalidStateError: reasons.ERROR_REASON_INVALID_CLASSIFIER,
    engine_errors.InvalidPipelineError: reasons.ERROR_REASON_INVALID_PIPELINE,
}
# A message quotes the caller's text, and travels in a header that clients cap at 8 kB.
_LONGEST_MESSAGE = 600


class ServiceError(Exception):
    """A failure that the caller is told of, with a sentence that says what to do."""

    def __init__(self, reason: reasons.ErrorReason.ValueType, message: str) -> None:
        message = hide_passwords(message)
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 2 :]}"
        super().__init__(message)
        self.reason = reason
        self.code = _CODES[reason]

    def again(self) -> "ServiceError":
        """Return a copy to raise, as a kept error would keep each caller's traceback too."""
        return ServiceError(self.reason, str(self))

    def as_item(self) -> reasons.Error:
        """Return the form that streams and jobs carry."""
        return reasons.Error(code=self.code.value[0], reason=self.reason, message=str(self))


def invalid_field(message: str) -> ServiceError:
    """Return the error for a missing or unusable field."""
    return ServiceError(reasons.ERROR_REASON_INVALID_FIELD, message)


def not_found(message: str) -> ServiceError:
    """Return the error for an unknown name or id."""
    return ServiceError(reasons.ERROR_REASON_NOT_FOUND, message)


def busy(message: str) -> ServiceError:
    """Return the error for a full queue."""
    return ServiceError(reasons.ERROR_REASON_BUSY, message)


def explain(error: BaseException) -> ServiceError:
    """Return what to tell the caller of any exception. An unexpected one is logged."""
    if isinstance(error, ServiceError):
        return error
    for kind, reason in _ENGINE_REASONS.items():
        if isinstance(error, kind):
            return ServiceError(reason, str(error))
    if isinstance(error, MemoryError):
        return ServiceError(reasons.ERROR_REASON_NO_ROOM, "The server ran out of memory.")
    if _is_disk_full(error):
        return ServiceError(
            reasons.ERROR_REASON_NO_ROOM, "The server's disk is full; free space and try again."
        )
    _log.error("Unexpected fault", exc_info=error)
    return ServiceError(
        reasons.ERROR_REASON_INTERNAL,
        f"The server met a fault ({type(error).__name__}); its log has the details.",
    )


def _is_disk_full(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        return error.sqlite_errorcode == sqlite3.SQLITE_FULL
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
