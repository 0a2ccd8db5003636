"""How each client is started, and where it puts its medians. All send the same real prompts."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import ROOT, Run, plain_env, run, scratch
from listen_async.study import grid
from listen_async.study.latency.options import read_options
from listen_async.study.latency.prompts import Prompts

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"  # the peers need one, though the server counts

_LIMIT_S = 120
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
_OFFLINE["HF_HOME"] = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
_OWN_WARM_UP = 2  # requests with which `latency` begins


class Medians(NamedTuple):
    ttft_s: float
    inter_token_s: float
    latency_s: float


@dataclass(frozen=True, kw_only=True)
class Job:
    url: str
    model: str
    streams: int
    requests: int  # after the first of each stream
    ramp_s: float = 0
    batch_size: int = 32
    max_tokens: int = 100
    provider: str = "custom"
    peers: Path


Client = Callable[[Job, Path], tuple[Run, Medians]]


def measure(client: Client, job: Job) -> tuple[Run, Medians]:
    with scratch() as folder:
        return client(job, folder)


def ours(job: Job, folder: Path) -> tuple[Run, Medians]:
    url = job.url + "/v1" * (job.provider == "custom")
    done = _run(
        folder,
        *(sys.executable, "-m", "listen_async", "latency", "--json", "--seed", 0),
        *("--model", f"{job.provider}/{job.model}", "--base-url", url, "--no-structured"),
        *("--concurrency", job.streams, "--requests", job.requests, "--temperature", 0),
        *("--batch-size", job.batch_size, "--max-tokens", job.max_tokens),
        PYTHONPATH=str(ROOT),
    )
    (level,) = done.json["levels"]
    if level["failed"]:
        raise SystemExit(level["error"])
    return done, Medians(level["ttft_p50_s"], level["inter_token_p50_s"], level["latency_p50_s"])


def bare(job: Job, folder: Path) -> tuple[Run, Medians]:
    script = Path(__file__).with_name("bare.py")
    done = _run(
        folder, sys.executable, script, job.url, _prompts(job, folder), job.streams, job.ramp_s
    )
    return done, Medians(*done.json)


def aiperf(job: Job, folder: Path) -> tuple[Run, Medians]:
    ramp = ("--concurrency-ramp-duration", job.ramp_s) if job.ramp_s and job.streams > 1 else ()
    # With a ramp, a warm-up of its own would drain before the measurement and only add time.
    warm_up = 0 if job.ramp_s else job.streams
    done = _run(
        folder,
        *(job.peers / "aiperf/bin/aiperf", "profile", "--no-gpu-telemetry", "--no-server-metrics"),
        *("--url", job.url, "--model", job.model, "--endpoint-type", "chat", "--streaming"),
        *("--tokenizer", TOKENIZER, "--use-server-token-count", "--ui-type", "none"),
        *("--input-file", _prompts(job, folder), "--custom-dataset-type", "single_turn"),
        *("--dataset-sampling-strategy", "sequential", "--artifact-dir", folder / "out"),
        *("--extra-inputs", json.dumps({"temperature": 0, "max_tokens": job.max_tokens})),
        *("--concurrency", job.streams, "--request-count", job.streams + job.requests - warm_up),
        *(("--warmup-request-count", warm_up) if warm_up else ramp),
    )
    found = json.loads((folder / "out/profile_export_aiperf.json").read_text())
    names = "time_to_first_token", "inter_token_latency", "request_latency"
    return done, Medians(*(found[name]["p50"] / 1000 for name in names))


def guidellm(job: Job, folder: Path) -> tuple[Run, Medians]:
    extras = {"body": {"temperature": 0, "max_tokens": job.max_tokens}}
    settings = {
        "backend": {"kind": "openai_http", "target": job.url, "model": job.model}
        | {"validate_backend": False, "extras": extras},
        "profile": {"kind": "concurrent", "streams": job.streams, "rampup_duration": job.ramp_s}
        | ({} if job.ramp_s else {"warmup": {"value": job.streams, "mode": "requests"}}),
        "constraint": {"kind": "max_requests", "count": job.streams + job.requests},
        "tokenizer": {"kind": "huggingface_auto", "model": TOKENIZER},
        "data": {"kind": "json_file", "path": str(_prompts(job, folder))},
        "output": {"kind": "json", "path": str(folder / "out.json")},
    }
    flags = (word for name, value in settings.items() for word in (f"--{name}", json.dumps(value)))
    done = _run(folder, job.peers / "guidellm/bin/guidellm", "run", "--disable-console", *flags)
    found = json.loads((folder / "out.json").read_text())["benchmarks"][0]["metrics"]
    names = "time_to_first_token_ms", "inter_token_latency_ms", "request_latency"
    ttft_ms, gap_ms, latency_s = (found[name]["successful"]["median"] for name in names)
    return done, Medians(ttft_ms / 1000, gap_ms / 1000, latency_s)


def _prompts(job: Job, folder: Path) -> Path:
    _, options = read_options({"models": "custom/any", "seed": 0, "batch_size": job.batch_size})
    prompts = islice(Prompts().of(grid.cells(options)), _OWN_WARM_UP, None)
    lines = (json.dumps({"text": prompt.request.prompt}) for prompt in prompts)
    file = folder / "prompts.jsonl"
    file.write_text("\n".join(islice(lines, job.streams + job.requests)))
    return file


def _run(folder: Path, *command: object, **env: str) -> Run:
    return run(*command, env=plain_env(folder) | _OFFLINE | env, cwd=folder, limit_s=_LIMIT_S)
