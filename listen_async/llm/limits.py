"""All the flow control of one endpoint."""

from listen_async.llm.concurrency import ConcurrencyLimit
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.rates import RateLimiter


class Limits:
    """Shared by every `Client` of an endpoint on one event loop."""

    def __init__(
        self, endpoint: Endpoint, *, part: tuple[int, int] = (0, 1), models: int = 1
    ) -> None:
        """This process is number `part[0]`, from 0, of the `part[1]` that share the limits."""
        index, count = part

        def share(total: int) -> int:
            return max(total // count + (index < total % count), 1)

        fixed = endpoint.model.concurrency
        self.rate = RateLimiter(endpoint, 1 / count)
        self.slots = ConcurrencyLimit(
            fixed and share(fixed), share(endpoint.provider.first_window), models
        )

    @property
    def concurrency(self) -> int:
        return self.slots.size
