"""Wire formats: how each API spells a request, a reply and a stream. There is no I/O here."""

from listen_async.llm.wire import anthropic, ollama, openai, responses
from listen_async.llm.wire.base import SEED, TAIL, NoReply, Settings, Stream, Wire

__all__ = ["SEED", "TAIL", "WIRES", "NoReply", "Settings", "Stream", "Wire"]

WIRES = {
    "openai": openai.WIRE,
    "responses": responses.WIRE,
    "anthropic": anthropic.WIRE,
    "ollama": ollama.WIRE,
}
