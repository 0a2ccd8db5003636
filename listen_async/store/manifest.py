"""`run.json`: the cells of a run folder, and all that their rows depend on."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from listen_async.axes import AXES, OWN, cell_id, heeds
from listen_async.errors import BadInput
from listen_async.files import replacing
from listen_async.validation import check_version, read_text

FORMAT = 2
_ONCE_MODEL_OPTIONS = ("top_p", "max_tokens", "reasoning_effort")  # not axes in version 1


class Manifest(Struct):
    format: int = FORMAT
    versions: dict[str, str] = {}  # of the libraries that wrote it last
    settings: dict[str, Any] = {}  # the seed, and each model's options
    # Facts that the rows depend on besides their axes, such as the digest of a table.
    meaning: dict[str, Any] = {}
    replicates: dict[str, int] = {}  # how many were asked for, by cell id
    # By id: a cell's axes, with `context`, `own_algorithm` and the facts that it `rests_on`.
    cells: dict[str, dict[str, Any]] = {}
    latest: list[str] = []  # the ids of the cells that the last command ran
    templates: dict[str, dict[str, str]] = {}
    renamed: dict[str, str] = {}  # ids that version 1 gave to cells, and their ids today


def prompt_fact(cell: dict[str, Any]) -> str:
    """The name, in `meaning`, of the digest of a cell's first prompt."""
    return f"prompt of {cell['algorithm']} on {cell['scenario']} (cell {cell['cell']})"


def load(folder: Path) -> Manifest:
    """The manifest in today's format, whichever release wrote it."""
    file = folder / "run.json"
    if not file.is_file():
        raise BadInput(f"{folder} is not a run folder: it has no run.json.")
    try:
        found = msgspec.json.decode(read_text(file), type=dict)
        check_version(found.get("format"), FORMAT, folder)
        manifest = msgspec.convert(found, Manifest)
        if manifest.format == 1:
            _migrate_from_1(manifest)
        for cell in manifest.cells.values():
            _add_new_axes(cell)
    except (msgspec.DecodeError, KeyError, RecursionError):
        raise BadInput(f"{file} is damaged. Restore it, or give another --out.") from None
    return manifest


def save(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / "run.json") as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest)))


def _add_new_axes(cell: dict[str, Any]) -> None:
    """A cell from before an axis existed has that axis's default."""
    asks = prompt_fact(cell) in cell["rests_on"]
    for name in AXES.keys() - cell.keys():
        heeded = heeds(name, OWN if cell["own_algorithm"] else cell["algorithm"], asks=asks)
        cell[name] = AXES[name].default if heeded else None


def _migrate_from_1(manifest: Manifest) -> None:
    """Three options of a model became axes, which changes the ids of the cells that set them."""
    moved = set()
    for old_id, cell in manifest.cells.items():
        for name in _ONCE_MODEL_OPTIONS:
            fact = f"model {cell['model']}: {name}"
            cell[name] = manifest.meaning[fact] if fact in cell["rests_on"] else None
            moved.add(fact)
        _add_new_axes(cell)
        old_prompt = prompt_fact(cell)
        cell["cell"] = cell_id(cell)
        if cell["cell"] != old_id:
            manifest.renamed[old_id] = cell["cell"]
            manifest.meaning[prompt_fact(cell)] = manifest.meaning.pop(old_prompt)
        kept = (fact for fact in cell["rests_on"] if fact not in moved)
        cell["rests_on"] = [prompt_fact(cell) if fact == old_prompt else fact for fact in kept]
    manifest.format = FORMAT
    manifest.meaning = {k: v for k, v in manifest.meaning.items() if k not in moved}
    manifest.cells = {cell["cell"]: cell for cell in manifest.cells.values()}
    manifest.replicates = {manifest.renamed.get(k, k): n for k, n in manifest.replicates.items()}
