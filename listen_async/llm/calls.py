"""The steps that every call takes, whether it is sent live, under load or in a batch file."""

from msgspec import Struct

from listen_async.llm.bodies import Bodies, Encoded
from listen_async.llm.budget import Budget, likely_cap
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Request
from listen_async.llm.usage import Usage

REFUSALS = (Kind.INVALID, Kind.TOO_LONG)  # the same request would be refused again


class Call(Struct, gc=False):
    """A request as it is to be sent."""

    encoded: Encoded
    body: bytes
    worst_usd: float  # the most that it can cost
    cap_lowered: bool = False


class Calls:
    """Prepares one model's calls, and charges them to the budget."""

    def __init__(self, endpoint: Endpoint, profile: Profile, budget: Budget) -> None:
        self.bodies = Bodies(endpoint, profile)
        self._endpoint, self._profile, self._budget = endpoint, profile, budget
        self._free = endpoint.provider.local and not endpoint.model.price
        self._price_factor = 1.0  # above 1 once the provider has billed more than the price says

    def prepare(self, request: Request, cap: int | None = None) -> Call:
        """`cap` lowers the output cap, and never raises it."""
        encoded = self.bodies.encoded(request, cap)
        body, price = self.bodies.body(request, encoded), self._endpoint.price
        worst = price.worst(len(body), encoded.cap) if price else 0.0  # a token is at least a byte
        return Call(encoded, body, worst * self._price_factor)

    def with_lower_cap(self, request: Request, call: Call) -> Call:
        """The call with an output cap that its reply is very likely to fit.

        A large cap reserves far more than a call costs, so a tight budget would cover few calls at
        a time. A reply that fits the lower cap is the same reply. If it is cut off, the caller must
        send the request again with the full cap.
        """
        endpoint, stats = self._endpoint, self._profile.stats(request.template.kind)
        cap = likely_cap(stats.longest)
        if not stats.calls or cap >= call.encoded.cap or endpoint.model.function:
            return call
        if request.template.sampling.reasoning_effort and endpoint.name.startswith("openrouter/"):
            return call  # there an effort is a share of the cap, so the reply would change
        lowered = self.prepare(request, cap)
        lowered.cap_lowered = True
        return lowered

    def settle(self, call: Call, usage: Usage, reply: Reply | None, fault: Fault | None) -> None:
        """Replace a sent call's reservation by its cost. With no reply and no fault, the call was
        cancelled, and the provider may still bill it."""
        if reply and self._free:
            reply.cost_usd = 0.0
        cost = usage.charge(call.worst_usd, reply, maybe_billed=not fault or fault.maybe_billed)
        self._budget.settle(call.worst_usd, cost)
        if not (reply and cost and (price := self._endpoint.price)):
            return
        if reply.cost_stated:
            listed = price.cost(reply.input_tokens or 0, reply.output_tokens or 0)
            self._price_factor = max(self._price_factor, cost / (listed or cost))
        if cost > call.worst_usd > 0:
            listed = price.worst(len(call.body), call.encoded.cap)
            self._price_factor = max(self._price_factor, 2 * cost / listed)
            usage.note(
                f"{self._endpoint.name} billed more for a call than its price and output cap "
                "allow, so later calls reserved more of the budget. Check --price."
            )

    def adapt(self, fault: Fault, request: Request, encoded: Encoded) -> bool:
        """Learn from a failed call. True if it was refused and would now be sent differently.

        Raises a fatal `Fault` if no request to the model can succeed.
        """
        if fault.kind is Kind.FATAL:
            raise fault
        return fault.kind in REFUSALS and self.bodies.adapt(fault, request, encoded)


def timed_out(seconds: float) -> Fault:
    return Fault(Kind.LATE, f"No reply within {seconds:g} s (--timeout)")


def filtered_reply(sent: str | None = None) -> Reply:
    """What stands for a prompt that the provider's filter has blocked: a refusal, at no cost."""
    return Reply("", "refusal", 0, 0, 0, 0, 0.0, sent=sent)
