"""Who waits for which frame of a source: grabs, and triggers that a grab may ask for later."""

import asyncio
import time
from dataclasses import dataclass, field

from teachline.server.errors import ServiceError, busy, not_found
from teachline.server.sources.frames import SourceFrame

KEPT_TRIGGERS = 64


@dataclass(eq=False)
class Wait:
    """Wants the frame of a software trigger, or else the first one captured from now on."""

    fired_id: int = 0
    since: float = field(default_factory=time.monotonic)
    # A frame's id, so that no frame is kept beyond the budget, or why there is none.
    outcome: "asyncio.Future[int | ServiceError]" = field(default_factory=asyncio.Future)

    async def frame_id(self) -> int:
        """Wait for the outcome. Others may be waiting too."""
        outcome = await asyncio.shield(self.outcome)
        if isinstance(outcome, ServiceError):
            raise outcome.again()
        return outcome


class Waits:
    """For the event loop's thread only."""

    def __init__(self) -> None:
        self._open = set[Wait]()
        self._triggers: dict[int, Wait] = {}
        self.latest_trigger: Wait | None = None
        self._is_claimed = True

    def add_trigger(self, trigger_id: int, *, fired: bool) -> None:
        """Record a trigger. One that fired nothing only marks the time."""
        if len(self._triggers) == KEPT_TRIGGERS:
            oldest_id, oldest = next(iter(self._triggers.items()))
            refusal = busy(f"{KEPT_TRIGGERS} triggers wait for their frames; trigger more slowly.")
            if oldest.fired_id and oldest in self._open:
                raise refusal
            self._settle([self._triggers.pop(oldest_id)], refusal)
        wait = self.add(Wait(trigger_id if fired else 0))
        self._triggers[trigger_id] = self.latest_trigger = wait
        self._is_claimed = False

    def add(self, wait: Wait) -> Wait:
        """Begin to wait."""
        self._open.add(wait)
        return wait

    def discard(self, wait: Wait) -> None:
        """Stop waiting."""
        self._open.discard(wait)

    def claim(self, trigger_id: int) -> Wait:
        """Return the wait of a trigger, for a grab."""
        if trigger_id not in self._triggers:
            raise not_found(f"Trigger {trigger_id} is none of the source's last {KEPT_TRIGGERS}.")
        self._is_claimed |= self._triggers[trigger_id] is self.latest_trigger
        return self._triggers[trigger_id]

    def claim_latest(self) -> Wait | None:
        """Return the wait of the latest trigger, unless a grab has had it."""
        was_claimed, self._is_claimed = self._is_claimed, True
        return None if was_claimed else self.latest_trigger

    def deliver(self, frame: SourceFrame) -> None:
        """Give a frame to all who wait for it."""

        def wants(wait: Wait) -> bool:
            if wait.fired_id:
                return wait.fired_id == frame.info.trigger_id
            return frame.captured >= wait.since

        self._settle([wait for wait in self._open if wants(wait)], frame.info.id)

    def miss(self, trigger_id: int, error: ServiceError) -> None:
        """Fail those who would else take the next part's frame for a missing one."""
        self._settle([wait for wait in self._open if wait.fired_id in (0, trigger_id)], error)

    def fail_all(self, error: ServiceError) -> None:
        """End every wait, and offer no earlier trigger's frame to the next grab."""
        self._settle(list(self._open), error)
        self._is_claimed = True

    def _settle(self, waits: list[Wait], outcome: int | ServiceError) -> None:
        # A grab that was already waiting takes the trigger's frame, which no later one may get.
        grabs = set(waits).difference(self._triggers.values()) if waits else None
        self._is_claimed |= bool(grabs) and self.latest_trigger in waits
        for wait in self._open.intersection(waits):
            self._open.remove(wait)
            wait.outcome.set_result(outcome)
