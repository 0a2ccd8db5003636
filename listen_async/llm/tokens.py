"""What a model's calls have measured so far, to estimate the next ones."""

from msgspec import Struct

from listen_async.llm.request import Reply, Request

PROMPT_CUT = "prompt cut"  # a reply's `finish`
# Recent versions of Ollama cut a prompt to half of the context, and two or three tokens more.
_HALVES = {2**n + kept: 2 ** (n + 1) for n in range(10, 21) for kept in (2, 3)}
_CONTEXT_SIZES = {2**n - spare for n in range(8, 21) for spare in (0, 1)} | _HALVES.keys()


class TokenStats(Struct):
    """Sums over one kind of question."""

    calls: int = 0
    guessed_tokens: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    longest: int = 0  # reply, in tokens
    leanest: float = 1.0  # the fewest tokens read for one guessed
    doubted: tuple[int, int] | None = None  # a first count that may be a cut, and its characters

    def add(self, guess: float, reply: Reply) -> None:
        if reply.input_tokens and reply.input_tokens not in _CONTEXT_SIZES:
            ratio = reply.input_tokens / guess
            if ratio < self.leanest or not self.calls:
                self.leanest = ratio
            self.calls += 1
            self.guessed_tokens += guess
            self.input_tokens += reply.input_tokens
            self.output_tokens += reply.output_tokens or 0
            self.longest = max(self.longest, reply.output_tokens or 0)
            self.seconds += reply.latency_s or 0

    def expect(self, guess: float, answer_tokens: int) -> tuple[float, float]:
        """Tokens in and out, for a prompt that we guess has so many."""
        if not self.calls:
            return guess, answer_tokens / 4
        return guess * self.input_tokens / self.guessed_tokens, self.output_tokens / self.calls

    def shows_cut(self, request: Request, guess: float, context: int | None) -> bool:
        """As `is_cut`, but sharper for knowing the tokenizer and the usual context sizes."""
        read = request.reply and request.reply.input_tokens
        if not read:
            return False
        if read == context or is_cut(request):
            return True
        if read in _HALVES and not self.calls:
            # The tokenizer is unknown, and some take a token for each digit.
            digits = sum(map(str.isdigit, request.prompt))
            if guess + digits * 2 / 3 >= 0.85 * _HALVES[read]:
                return True
        usual, length = read in _CONTEXT_SIZES, len(request.template.head) + len(request.tail)
        if read >= (0.85 if usual else 0.7 * (self.calls >= 8)) * self.leanest * guess:
            return False
        if self.calls or read < 0.85 * length / 4:
            return True
        # A lean tokenizer could give this count by chance, but not for prompts of two lengths.
        self.doubted = self.doubted or (read, length)
        return read == self.doubted[0] and abs(length - self.doubted[1]) > 8


def is_cut(request: Request) -> bool:
    """Whether a reply's usage shows that much of the prompt was dropped.

    Tokenizers differ by up to two to one on digits, so it has to be far below both our measures.
    """
    if not (request.reply and (read := request.reply.input_tokens)):
        return False
    template, tail = request.template, request.tail
    short = read < 0.7 * (len(template.head) + len(tail)) / 4 and read < 0.7 * template.guess(tail)
    return short or request.reply.finish == PROMPT_CUT


def cut_error(request: Request) -> str:
    read, guess = request.reply and request.reply.input_tokens, request.template.guess(request.tail)
    return (
        f"The provider read only {read} of the prompt's {guess:.0f} or so tokens, so its context "
        f"size seems to be {_HALVES.get(read or 0, read)}. Raise that on the server, or give it "
        "with --context."
    )
