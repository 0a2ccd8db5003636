"""The rows of a run folder. docs/formats.md describes each column."""

import pyarrow as pa

from listen_async import axes

_TYPES = {bool: pa.bool_(), int: pa.int32(), float: pa.float64(), str: pa.string()}

# An axis is null where the algorithm ignores it, or where it is left to the provider.
AXES = pa.schema(
    dict.fromkeys(("scenario", "algorithm", "model"), pa.string())
    | {name: _TYPES[option.scalar] for name, option in axes.AXES.items()}
    | {"cell": pa.string()}  # a digest of the axes above, the same in every run
)

_USAGE = {
    "input_tokens": pa.int64(),  # cached ones included
    "cached_tokens": pa.int64(),
    "output_tokens": pa.int64(),  # reasoning included
    "reasoning_tokens": pa.int64(),
    "cost_usd": pa.float64(),  # as first paid, also where the cache answered; null if unknown
}

FIELDS = {
    "results": {
        "status": pa.string(),  # ok, failed
        "item": pa.int64(),
        "rank": pa.float64(),  # null for an unranked pick
        "nar": pa.float64(),
        "hit": pa.bool_(),
        "calls": pa.int32(),
        "cached_calls": pa.int32(),
        "reasks": pa.int32(),
        "parse_failures": pa.int32(),
        "lost_steps": pa.int32(),
        "retries": pa.int32(),
        **_USAGE,
        "queued_s": pa.float64(),  # summed over the calls
        "seconds": pa.float64(),  # the slowest reply of each wave, summed: time with no limits
        "error": pa.string(),
        "failure": pa.string(),  # whose it was: model (final) or provider (tried again on resume)
        "detail": pa.string(),  # JSON, particular to the algorithm
    },
    "steps": {
        "step": pa.int32(),
        "item": pa.int64(),  # null where the step was lost and left no pick
        "nar": pa.float64(),
        "hit": pa.bool_(),
        "weights": pa.map_(pa.string(), pa.float64()),
    },
    "calls": {
        "step": pa.int32(),
        "reask": pa.int32(),  # 0 for the first asking
        "kind": pa.string(),
        "cached": pa.bool_(),
        "attempts": pa.int32(),
        "queued_s": pa.float64(),
        "rejected": pa.string(),  # why the reply was no answer
        "options": pa.int32(),  # how many items were on offer
        "position": pa.int32(),  # where the chosen one stood among them, from 0
        "reply": pa.string(),
        "finish": pa.string(),
        **_USAGE,
        "latency_s": pa.float64(),
        "sent": pa.string(),  # JSON: the settings that went with the request
        "served_model": pa.string(),  # the name that the server reported
        "ttft_s": pa.float64(),  # time to the first token, where the reply was streamed
        "started": pa.timestamp("us", "UTC"),
        "in_flight": pa.int32(),  # requests to this model at that moment, this one included
    },
}

SCHEMAS = {
    kind: pa.schema([*AXES, ("replicate", pa.int32()), *fields.items()])
    for kind, fields in FIELDS.items()
}
