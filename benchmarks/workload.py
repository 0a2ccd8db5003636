"""The sweep that the HTTP benchmarks run, through our command line and through the bare loop."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import CLI, ROOT, Run, plain_env, run, scratch
from tests.provider import Provider

EXAM = ROOT.parent / "shared/paper/configs/exam.yml"
TABLE, SCENARIO = (
    ("exam", f"{EXAM}:REGISTRAR") if EXAM.exists() else ("deliveries", "deliveries:soft")
)
CALLS_PER_REPLICATE = 25
CONCURRENCY = 256

# Limits that are never reached, so that their headers are sent and read.
ROOMY = {"rpm": 10**8, "tpm": 10**12}
FLAT_OUT = ("--rpm", ROOMY["rpm"], "--concurrency", CONCURRENCY)


def sweep(
    url: str | None,
    calls: int,
    folder: Path,
    *options: object,
    algorithm: str = "tournament",
    scenario: str = SCENARIO,
    check: bool = True,
) -> Run:
    """Run about `calls` calls, priced, into a new run folder. The cache is `folder`'s."""
    return run(
        *(CLI, "bench", "--scenario", scenario, "--algorithm", algorithm, "--batch-size", 32),
        *("--replicates", calls // CALLS_PER_REPLICATE, "--iterations", CALLS_PER_REPLICATE),
        *("--model", "custom/judge", "--price", "0.15,0.6", "--json"),
        *("--out", Path(tempfile.mkdtemp(dir=folder)) / "run"),
        *(("--base-url", url, "--cache", folder / "cache.db") if url else ()),
        *options,
        env=plain_env(folder),
        check=check,
    )


def sample_body(path: Path, algorithm: str = "tournament") -> Path:
    """Save the sweep's request of median size, for other clients to send its like."""
    with Provider() as provider, scratch() as folder:
        sweep(provider.url, CALLS_PER_REPLICATE, folder, algorithm=algorithm)
    requests = sorted(provider.requests, key=lambda request: len(request.prompt))
    median = requests[len(requests) // 2]
    body = median.body | {"messages": [{"role": "user", "content": median.prompt}]}
    path.write_text(json.dumps(body))
    return path


def bare(url: str, body: Path, calls: int, concurrency: int = CONCURRENCY) -> Run:
    script = ROOT / "benchmarks/bare.py"
    done = run(sys.executable, "-P", script, url, body, calls, concurrency)
    expect("answers from the bare loop", done.json, calls)
    return done


def expect(what: str, found: int, wanted: int) -> None:
    """A figure from a run that did other work than planned would mislead."""
    if found != wanted:
        raise SystemExit(f"Expected {wanted:,} {what}, and counted {found:,}.")


def busy_s(stats: dict) -> float:
    """From the provider's first request to its last reply."""
    return stats["last_reply"] - stats["first_request"]
