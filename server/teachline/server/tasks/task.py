"""What the kinds of search share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from teachline.engines.contract import Task as TaskName
from teachline.server import fields
from teachline.server.errors import ServiceError
from teachline.server.tasks.inputs import PICTURE, Input
from teachline.v1.classify_pb2 import ClassifyRequest, ClassifyResponse
from teachline.v1.find3d_pb2 import Find3DRequest, Find3DResponse
from teachline.v1.frame_pb2 import FrameInfo
from teachline.v1.read_pb2 import ReadRequest, ReadResponse
from teachline.v1.regress_pb2 import RegressRequest, RegressResponse
from teachline.v1.search_pb2 import FindRequest, FindResponse

LONGEST_REQUEST_ID = 256
Request = FindRequest | ReadRequest | ClassifyRequest | RegressRequest | Find3DRequest
Response = FindResponse | ReadResponse | ClassifyResponse | RegressResponse | Find3DResponse
RequestT = TypeVar("RequestT", bound=Request)
ResponseT = TypeVar("ResponseT", bound=Response)
# Runs a model on what a task's input gives, and returns what then writes the response.
Question = Callable[[Any, Any], Callable[[], ResponseT]]


@dataclass(frozen=True)
class Task(Generic[RequestT, ResponseT]):
    """`name` is that of the model's method. `question` checks a request, given its deadline."""

    name: TaskName
    response_type: Callable[..., ResponseT]
    question: Callable[[RequestT, float], Question[ResponseT]]
    input: Input = PICTURE

    def refusal(
        self, request: RequestT, error: ServiceError, frame_id: int, frame: FrameInfo | None
    ) -> ResponseT:
        """Return the stream item that says why a frame has no result."""
        return self.response_type(
            request_id=request.request_id[:LONGEST_REQUEST_ID],
            frame_id=frame.id if frame else frame_id,
            frame=frame,
            error=error.as_item(),
        )


def query_fields(request: Request, deadline: float) -> dict[str, Any]:
    """Check the fields that every request has, and return those of `Query`."""
    fields.text(request.request_id, "request_id", LONGEST_REQUEST_ID)
    overrides = fields.parameters(request.parameters)
    if request.HasField("min_score"):
        overrides["min_score"] = fields.number(request.min_score, "min_score", 0, 1)
    return {
        "max_results": None if isinstance(request, RegressRequest) else request.max_results or None,
        "region": fields.region(request.region) if request.HasField("region") else None,
        "overrides": overrides,
        "deadline": deadline,
    }
