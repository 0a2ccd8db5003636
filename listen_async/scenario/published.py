"""The paper's benchmark: where its files are, and getting them unchanged."""

import hashlib
import os
from pathlib import Path
from urllib.parse import quote

from listen_async.errors import BadInput, ListenError
from listen_async.files import replacing
from listen_async.validation import cache_dir

CREDIT = (
    "Data, preferences and rankings by Jovine, Ye, Bahk, Wang, Ford, Shmoys and Frazier and their "
    "experts (arXiv 2510.25799; github.com/AdamJovine/LISTEN, MIT licence)."
)
COMMIT = "89859976a0b96d212f1d93f43dccb13a7d7bd349"
SOURCE = f"https://raw.githubusercontent.com/AdamJovine/LISTEN/{COMMIT}"

# The SHA-256 sums of each scenario's configuration and table.
FILES = {
    "exam": {
        "configs/exam.yml": "7593fd663023a462cd771edce8c64d6ccf2d79abfca3aaa4dd0ae0acd2311dec",
        "input/exam_data.csv": "38b9652baa18b97d2da97bd20865a88446e6366185101e81cb3f70b70032a2b9",
    },
    "flights_chi_nyc": {
        "configs/flights_chi_nyc.yml": (
            "bda2cfffce1c227f864d93ae5fb38d4b9d7c92075b37b53bb71089e1cf51575f"
        ),
        "input/Chicago_New York City_combined_numeric_filtered.csv": (
            "adec73e4bee692b91419468ce106209f63a6b2c1d1d09ad7c09771c823734b9b"
        ),
    },
    "flights_ithaca_reston": {
        "configs/flights_ithaca_reston.yml": (
            "20ca58615f0a3f9009a905878de00035bcd2d28a885493cb4f2e34bc051be3be"
        ),
        "input/Leg 1 Ithaca to Reston VA_numeric.csv": (
            "e0d266f6177d6008c11d49723b6b56421a24604d9066c1964dc95d6882e41788"
        ),
    },
    "headphones": {
        "configs/headphones.yml": (
            "10cf3922b469a57e884799863cf23e3beaeae552a96251f6a1b29f0a4ca3a77e"
        ),
        "input/headphones_data.csv": (
            "ad1c2e57ae86795011c7d1a555af05018d45332a3171ec6a4b68c59f132fd7a0"
        ),
    },
}

_MOST_BYTES = 4_000_000  # the largest file has 1.7 MB
_TIMEOUT_S = 30
_ADVICE = f"Set LISTEN_PAPER_DIR to a copy of github.com/AdamJovine/LISTEN at commit {COMMIT[:12]}."


def fetch(name: str) -> Path:
    """The configuration of one scenario, with its table in place and both verified."""
    local = os.environ.get("LISTEN_PAPER_DIR")
    folder = Path(local).expanduser() if local else cache_dir() / "paper" / COMMIT[:12]
    for file, digest in FILES[name].items():
        path = folder / file
        try:
            if path.is_file() and _sha256(path.read_bytes()) == digest:
                continue
            if local:
                fault = "differs from the published file" if path.exists() else "is missing"
                raise BadInput(f"{path} {fault}. {_ADVICE}")
            content = _download(file, digest)
            with replacing(path) as kept:
                kept.write(content)
        except OSError as error:
            raise ListenError(f"Cannot use {path}: {error.strerror}. {_ADVICE}") from None
    return folder / "configs" / f"{name}.yml"


def _download(file: str, digest: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    url = f"{SOURCE}/{quote(file)}"
    failed = f"Could not download the paper's benchmark from {url}"
    try:
        with urlopen(url, timeout=_TIMEOUT_S) as response:
            content: bytes = response.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        raise ListenError(f"{failed}: {getattr(error, 'reason', error)}. {_ADVICE}") from None
    if _sha256(content) != digest:
        raise ListenError(f"{failed}: what came has the wrong SHA-256 sum. {_ADVICE}")
    return content


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
