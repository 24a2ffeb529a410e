"""Turns any exception in a servicer into a gRPC status, in one place."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, NoReturn

import grpc

from teachline.server.errors import explain

Context = grpc.aio.ServicerContext[Any, Any]
REASON_KEY = "teachline-reason"
# The initial metadata of a stream that now gets each frame of its source. A refusal lacks it.
WATCHING = (("teachline-watching", "1"),)


class ErrorBoundary(grpc.aio.ServerInterceptor):
    """Wraps Teachline's own methods: coroutines, or async generators where responses stream."""

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        """Return the method's handler, guarded."""
        handler = await continuation(handler_call_details)
        if handler is None or not handler_call_details.method.startswith("/teachline."):
            return handler
        request_kind = "stream" if handler.request_streaming else "unary"
        response_kind = "stream" if handler.response_streaming else "unary"
        kind = f"{request_kind}_{response_kind}"
        guard = _guard_stream if handler.response_streaming else _guard_call
        return handler._replace(**{kind: guard(getattr(handler, kind))})


def _guard_call(method: Callable[[Any, Context], Awaitable[Any]]) -> Any:
    async def guarded(request: Any, context: Context) -> Any:
        try:
            return await method(request, context)
        except Exception as error:
            await drain(request)
            await _abort(context, error)

    return guarded


def _guard_stream(method: Callable[[Any, Context], AsyncGenerator[Any, None]]) -> Any:
    async def guarded(request: Any, context: Context) -> None:
        try:
            # Closing it at once frees its place and its frames, should the caller hang up.
            async with aclosing(method(request, context)) as responses:
                async for response in responses:
                    if not await _is_sent(response, context):
                        return
        except Exception as error:
            await _abort(context, error)

    return guarded


async def _is_sent(response: Any, context: Context) -> bool:
    try:
        await context.write(response)
    except grpc.aio.InternalError:
        # This is how gRPC says that the caller hung up during the write.
        return False
    return True


async def drain(request: object) -> None:
    """Let a client finish writing before an error, or one with asyncio would lose the message."""
    if isinstance(request, AsyncIterator):
        async for _ in request:
            pass


async def _abort(context: Context, error: Exception) -> NoReturn:
    failure = explain(error)
    await context.abort(failure.code, str(failure), ((REASON_KEY, str(failure.reason)),))
