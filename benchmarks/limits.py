"""How much of a provider's limit a sweep uses, and how often it is refused.

The provider allows 100 calls a second, or their tokens, with a burst of one second, and answers
in 200 ms. The ideal time is the work divided by the limit. The cases mostly wait, so four run at
once, each with its own provider; `--jobs 1` runs them in turn.
"""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from benchmarks.harness import print_table, provider, scratch
from benchmarks.workload import busy_s, sample_body, sweep
from tests.provider import Provider

RPM = 6000
LATENCY_S = 0.2
SLOTS = 4


@dataclass(frozen=True)
class Case:
    name: str
    limit: str  # "rpm", "tpm" or "slots"
    told: bool = False
    headers: bool = True


CASES = [
    Case("requests, told --rpm", "rpm", told=True),
    Case("requests, from headers", "rpm"),
    Case("requests, no headers", "rpm", headers=False),
    Case("tokens, told --tpm", "tpm", told=True),
    Case("tokens, from headers", "tpm"),
    Case("tokens, no headers", "tpm", headers=False),
    Case(f"local server, {SLOTS} slots", "slots"),
]


def measure(case: Case, calls: int, tokens_per_call: float) -> list[object]:
    limit = {"rpm": RPM, "tpm": round(RPM * tokens_per_call), "slots": SLOTS}[case.limit]
    if case.limit == "slots":
        calls //= 5  # it serves a fifth as many a second
    options = (f"--{case.limit}", limit) if case.told else ()
    settings = {case.limit: limit, "headers": case.headers, "latency": LATENCY_S}
    with provider(**settings) as served, scratch() as folder:
        done = sweep(served.url, calls, folder, *options, check=False)
        stats = served.stats()
    if not stats["replies"]:
        raise SystemExit(done.stderr)
    work = {
        "rpm": 60 * stats["replies"],
        "tpm": 60 * stats["charged_tokens"],
        "slots": LATENCY_S * stats["replies"],
    }
    ratio = busy_s(stats) / (work[case.limit] / limit)
    refused = stats["refused"] / stats["received"]
    return [
        case.name,
        f"{stats['replies']:,}",
        f"{ratio:.3f}x",
        f"{refused:.2%}",
        stats["peak_in_flight"],
        done.json["failed"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run the cases whose name has one of these")
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=4)
    args = parser.parse_args()
    with scratch() as folder:
        body = json.loads(sample_body(folder / "body.json").read_text())
    tokens = len(body["messages"][0]["content"]) / Provider.chars_per_token
    one = partial(measure, calls=args.calls, tokens_per_call=tokens)

    def in_turn(pool: ThreadPoolExecutor):
        for case in CASES:
            if any(word in case.name for word in args.words or [""]):
                yield pool.submit(one, case)
                time.sleep(1.5)  # so that one's start-up does not hold up another's

    header = ["Limit", "Calls", "Time over the ideal", "Refused", "Most in flight", "Failed"]
    with ThreadPoolExecutor(args.jobs) as pool:
        print_table(header, (future.result() for future in list(in_turn(pool))))


if __name__ == "__main__":
    main()
