"""Pick the best row of a table from a preference in plain language, and evaluate that at scale."""

from importlib import import_module
from typing import TYPE_CHECKING

from listen_async.errors import BadInput, ListenError
from listen_async.version import __version__

if TYPE_CHECKING:
    from listen_async.analysis.compare import compare
    from listen_async.analysis.inspection import inspect
    from listen_async.analysis.report import report
    from listen_async.decision.api import Session, select, select_async
    from listen_async.decision.selection import Selection
    from listen_async.llm.model import Model
    from listen_async.llm.request import Reply
    from listen_async.llm.transfer import export_cache, import_cache
    from listen_async.study.bench import bench, bench_async
    from listen_async.study.latency.api import LatencyResult, latency, latency_async
    from listen_async.study.result import BenchResult

__all__ = [
    "BadInput",
    "BenchResult",
    "LatencyResult",
    "ListenError",
    "Model",
    "Reply",
    "Selection",
    "Session",
    "__version__",
    "bench",
    "bench_async",
    "compare",
    "export_cache",
    "import_cache",
    "inspect",
    "latency",
    "latency_async",
    "report",
    "select",
    "select_async",
]

# Imported on first use, so that `--help` waits for neither numpy nor Arrow.
_HOMES = {
    "BenchResult": "study.result",
    "LatencyResult": "study.latency.api",
    "Model": "llm.model",
    "Reply": "llm.request",
    "Selection": "decision.selection",
    "Session": "decision.api",
    "bench": "study.bench",
    "bench_async": "study.bench",
    "compare": "analysis.compare",
    "export_cache": "llm.transfer",
    "import_cache": "llm.transfer",
    "inspect": "analysis.inspection",
    "latency": "study.latency.api",
    "latency_async": "study.latency.api",
    "report": "analysis.report",
    "select": "decision.api",
    "select_async": "decision.api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'listen_async' has no attribute {name!r}")
        return getattr(import_module(f"listen_async.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
