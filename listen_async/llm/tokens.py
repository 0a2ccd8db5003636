"""Estimates a call's tokens from earlier calls, and notices a prompt that the server cut short."""

from msgspec import Struct, field

from listen_async.llm.request import Reply, Request

PROMPT_CUT = "prompt cut"  # the `finish` of a reply to a prompt that was not read in full
# Recent versions of Ollama cut a prompt to half of the context, and two or three tokens more.
# This maps the count of tokens that it then reports to the size of its context.
_HALVES = {2**n + kept: 2 ** (n + 1) for n in range(10, 21) for kept in (2, 3)}
# Other servers cut it to the context, which is usually a power of two, or to one token less.
_CUT_LENGTHS = {2**n - spare for n in range(8, 21) for spare in (0, 1)} | _HALVES.keys()


class TokenStats(Struct):
    """Totals over the calls for one kind of question. The cache stores them under `name`."""

    calls: int = 0
    guessed_tokens: float = 0.0  # of the prompts, by `Request.guessed_tokens`
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    longest: int = 0  # the output tokens of the longest reply
    lowest_ratio: float = field(default=1.0, name="leanest")  # of input tokens to guessed tokens
    # The input tokens and the characters of the first prompt that may or may not have been cut.
    first_suspect: tuple[int, int] | None = field(default=None, name="doubted")

    def add(self, guess: float, reply: Reply) -> None:
        """Count a reply, unless its prompt may have been cut, which would skew the ratio."""
        read, written = reply.input_tokens, reply.output_tokens or 0
        if read and read not in _CUT_LENGTHS:
            if read / guess < self.lowest_ratio or not self.calls:
                self.lowest_ratio = read / guess
            if written > self.longest:
                self.longest = written
            self.calls += 1
            self.guessed_tokens += guess
            self.input_tokens += read
            self.output_tokens += written
            self.seconds += reply.latency_s or 0

    def expect(self, guess: float, answer_tokens: int) -> tuple[float, float]:
        """The likely input and output tokens of a call whose prompt has about `guess` tokens."""
        if not self.calls:
            return guess, answer_tokens / 4
        return guess * self.input_tokens / self.guessed_tokens, self.output_tokens / self.calls

    def shows_cut(self, request: Request, context: int | None) -> bool:
        """Like `is_cut`, but it also uses earlier calls and the lengths that servers cut to."""
        read, guess = request.reply and request.reply.input_tokens, request.guessed_tokens
        if not read:
            return False
        if read == context or is_cut(request):
            return True
        if read in _HALVES and not self.calls:
            # The tokenizer is unknown, and some take a token for each digit.
            digits = sum(map(str.isdigit, request.prompt))
            if guess + digits * 2 / 3 >= 0.85 * _HALVES[read]:
                return True
        # A count that is no usual length of a cut is suspect only once the ratio is well known.
        least_share = 0.85 if read in _CUT_LENGTHS else 0.7 if self.calls >= 8 else 0
        if read >= least_share * self.lowest_ratio * guess:
            return False
        length = len(request.prompt)
        if self.calls or read < 0.85 * length / 4:
            return True
        # An efficient tokenizer could give this count once, but not for prompts of two lengths.
        self.first_suspect = self.first_suspect or (read, length)
        return read == self.first_suspect[0] and abs(length - self.first_suspect[1]) > 8


def is_cut(request: Request) -> bool:
    """Whether a reply's usage shows that much of the prompt was dropped.

    Tokenizers differ by up to two to one on digits, so the count must be far below both our guess
    and a quarter of the prompt's characters.
    """
    reply = request.reply
    if reply is None or not (read := reply.input_tokens):
        return False
    return reply.finish == PROMPT_CUT or (
        read < 0.7 * request.guessed_tokens
        and read < 0.7 * (len(request.template.head) + len(request.tail)) / 4
    )


def cut_error(request: Request) -> str:
    read, guess = request.reply and request.reply.input_tokens, request.guessed_tokens
    return (
        f"The provider read only {read} of the prompt's {guess:.0f} or so tokens, so its context "
        f"size seems to be {_HALVES.get(read or 0, read)}. Raise that on the server, or give it "
        "with --context."
    )
