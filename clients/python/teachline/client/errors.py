"""The one exception that the client raises."""

import enum

import grpc

from teachline.v1 import error_pb2


class Reason(enum.IntEnum):
    """Why something failed; error.proto explains each."""

    # The failure did not come from Teachline, as when the server cannot be reached, or its
    # reason is newer than this client.
    UNSPECIFIED = error_pb2.ERROR_REASON_UNSPECIFIED
    INTERNAL = error_pb2.ERROR_REASON_INTERNAL
    INVALID_FIELD = error_pb2.ERROR_REASON_INVALID_FIELD
    INVALID_PARAMETER = error_pb2.ERROR_REASON_INVALID_PARAMETER
    INVALID_IMAGE = error_pb2.ERROR_REASON_INVALID_IMAGE
    IMAGE_TOO_LARGE = error_pb2.ERROR_REASON_IMAGE_TOO_LARGE
    NOT_FOUND = error_pb2.ERROR_REASON_NOT_FOUND
    ALREADY_EXISTS = error_pb2.ERROR_REASON_ALREADY_EXISTS
    IN_USE = error_pb2.ERROR_REASON_IN_USE
    UNUSABLE_SAMPLES = error_pb2.ERROR_REASON_UNUSABLE_SAMPLES
    UNSUPPORTED_TASK = error_pb2.ERROR_REASON_UNSUPPORTED_TASK
    INVALID_CLASSIFIER = error_pb2.ERROR_REASON_INVALID_CLASSIFIER
    NO_VERSION = error_pb2.ERROR_REASON_NO_VERSION
    BUSY = error_pb2.ERROR_REASON_BUSY
    NO_ROOM = error_pb2.ERROR_REASON_NO_ROOM
    DEADLINE = error_pb2.ERROR_REASON_DEADLINE
    FRAME_DROPPED = error_pb2.ERROR_REASON_FRAME_DROPPED
    JOB_INTERRUPTED = error_pb2.ERROR_REASON_JOB_INTERRUPTED
    STOPPING = error_pb2.ERROR_REASON_STOPPING
    POOR_MATCH = error_pb2.ERROR_REASON_POOR_MATCH
    INVALID_PIPELINE = error_pb2.ERROR_REASON_INVALID_PIPELINE
    NOT_ALLOWED = error_pb2.ERROR_REASON_NOT_ALLOWED
    FRAME_EXPIRED = error_pb2.ERROR_REASON_FRAME_EXPIRED
    FRAME_INCOMPLETE = error_pb2.ERROR_REASON_FRAME_INCOMPLETE
    NO_FRAME = error_pb2.ERROR_REASON_NO_FRAME
    SOURCE_LOST = error_pb2.ERROR_REASON_SOURCE_LOST
    SOURCE_STOPPED = error_pb2.ERROR_REASON_SOURCE_STOPPED
    SOURCE_FAILED = error_pb2.ERROR_REASON_SOURCE_FAILED
    INVALID_CLOUD = error_pb2.ERROR_REASON_INVALID_CLOUD
    UNUSABLE_CLOUD = error_pb2.ERROR_REASON_UNUSABLE_CLOUD
    INVALID_MESH = error_pb2.ERROR_REASON_INVALID_MESH
    MESH_TOO_LARGE = error_pb2.ERROR_REASON_MESH_TOO_LARGE
    MISSING_LIBRARY = error_pb2.ERROR_REASON_MISSING_LIBRARY
    NO_TRUTH = error_pb2.ERROR_REASON_NO_TRUTH
    TOO_FEW_PICTURES = error_pb2.ERROR_REASON_TOO_FEW_PICTURES

    @classmethod
    def _missing_(cls, value: object) -> "Reason":
        return cls.UNSPECIFIED


_CODES = {code.value[0]: code for code in grpc.StatusCode}


class TeachlineError(Exception):
    """A failed call, frame or job. The message is for people; `reason` is for programs."""

    def __init__(
        self,
        message: str,
        reason: Reason = Reason.INVALID_FIELD,
        code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.code = code

    @classmethod
    def from_item(cls, item: error_pb2.Error) -> "TeachlineError":
        """Convert the failure of a frame or a job."""
        return cls(
            item.message, Reason(item.reason), _CODES.get(item.code, grpc.StatusCode.UNKNOWN)
        )

    @classmethod
    def from_call(cls, error: grpc.RpcError, address: str) -> "TeachlineError":
        """Convert the failure of a call."""
        code, message = error.code(), error.details() or ""
        trailer = dict(tuple(error.trailing_metadata() or ()))  # type: ignore[arg-type, var-annotated]
        reason = Reason(int(trailer.get("teachline-reason", 0)))
        if reason != Reason.UNSPECIFIED:
            return cls(message, reason, code)
        # This is how grpc.aio reports a write to a connection that has gone.
        if code == grpc.StatusCode.UNAVAILABLE or message == "Internal error from Core":
            code = grpc.StatusCode.UNAVAILABLE
            message = f"Cannot reach a Teachline server at {address}: {message}"
        elif code == grpc.StatusCode.RESOURCE_EXHAUSTED and message.startswith("SERVER: Received"):
            reason = Reason.IMAGE_TOO_LARGE
            message = f"The image is over the server's max_image_pixels. {message}"
        elif code == grpc.StatusCode.DEADLINE_EXCEEDED:
            reason = Reason.DEADLINE
        return cls(message, reason, code)

    def as_item(self) -> error_pb2.Error:
        """Undo `from_item`."""
        reason = error_pb2.ErrorReason.ValueType(self.reason)
        return error_pb2.Error(code=self.code.value[0], reason=reason, message=str(self))
