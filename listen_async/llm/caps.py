"""The output cap of a request: enough for its thinking and answer, within the model's limits."""

import re

from listen_async.llm.endpoint import Endpoint
from listen_async.llm.profile import Profile
from listen_async.llm.providers import THINKERS
from listen_async.llm.request import Reply, Request
from listen_async.thinking import has_marks

_THINKING_TOKENS = 4096
_LONGEST_TOKENS = 16_000
_MARGIN = 1.1  # for the error in our estimate of a prompt's tokens

CAP_FIELD = re.compile(r"max_(completion_|output_|new_)?tokens|num_predict")
_TOTAL_LIMIT = re.compile(
    r"(?:Limit(?= \d+, Requested)|maximum context length is|max_model_len=(?:\w+=)?"
    r"|context limit: \d+ \+ \d+ >) ?(\d{3,9})"
)
_OUTPUT_LIMIT = re.compile(
    r"(?:less than or equal to|supports at most|max_tokens: \d+ >)\W{1,2}(\d{2,9})"
)


class Caps:
    def __init__(self, endpoint: Endpoint, profile: Profile) -> None:
        self._profile, self._refusals = profile, profile.recent_refusals()
        model, provider = endpoint.model, endpoint.provider
        self._named_a_thinker = bool(THINKERS.search(endpoint.model_id))
        self._context = endpoint.context
        known_context = model.context or (None if provider.context else endpoint.context)
        tpm = model.tpm if "cap" in provider.token_meter else None
        self._firm_total = min(filter(None, (known_context, tpm)), default=None)

    @property
    def thinks(self) -> bool:
        return self._named_a_thinker or self._profile.thinking_tokens > 0

    def cap(self, request: Request) -> int:
        template, refusals = request.template, self._refusals
        if given := template.sampling.max_tokens:
            return given
        cap = answer = template.answer_tokens
        if self.thinks or template.sampling.reasoning_effort not in (None, "none"):
            cap += self._profile.thinking_tokens or _THINKING_TOKENS
        elif not (request.cut_off or request.highest_cap or refusals.output_tokens):
            return answer
        if request.cut_off:
            # An assumed or remembered limit may be too low, and a refusal costs nothing.
            cap, total = max(cap, min(cap * 4**request.cut_off, _LONGEST_TOKENS)), self._firm_total
        else:
            total, cap = self._firm_total, min(cap, refusals.output_tokens or cap)
            if cap > answer:
                total = min(filter(None, (total, self._context, refusals.total_tokens)), default=0)
        if total and cap > answer:
            cap = min(cap, self._left_of(total, request))
        return min(cap, request.highest_cap or cap)

    def learn(self, reply: Reply) -> None:
        profile, written = self._profile, reply.output_tokens or 0
        if reply.finish == "length":
            unseen = not reply.text or written > 2 * len(reply.text) + 32
            if reply.reasoning_tokens or unseen or has_marks(reply.text):
                profile.thinking_tokens = profile.thinking_tokens or _THINKING_TOKENS
        elif reply.reasoning_tokens or (written > _THINKING_TOKENS / 2 and self.thinks):
            needed = min(1 << int(1.25 * written).bit_length(), _LONGEST_TOKENS)
            profile.thinking_tokens = max(profile.thinking_tokens, needed, _THINKING_TOKENS)

    def lower(self, complaint: str, request: Request, refused: int) -> bool:
        """Learn from an error that may be about the cap. True if a lower one is worth sending."""
        template, refusals = request.template, self._refusals
        names_cap, lower = CAP_FIELD.search(complaint), refused
        if total := _TOTAL_LIMIT.search(complaint):
            refusals.total_tokens = int(total[1])
            lower = self._left_of(refusals.total_tokens, request)
        elif names_cap and (output := _OUTPUT_LIMIT.search(complaint)):
            refusals.output_tokens = lower = int(output[1])
        elif not names_cap:
            return False
        if lower >= refused:  # no limit was stated, or the prompt is longer than we estimated
            lower = max(refused // 2, template.answer_tokens)
        if template.sampling.max_tokens or lower >= refused:
            return False
        request.highest_cap = lower
        return True

    def _left_of(self, total: float, request: Request) -> int:
        """What the prompt leaves, in steps so that few bodies need encoding."""
        template = request.template
        read, _ = self._profile.stats(template.kind).expect(request.guessed_tokens, 0)
        return max(int(total - _MARGIN * read - 32) // 64 * 64, template.answer_tokens)
