"""Tables of typed columns: Parquet files and data frames."""

from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.grid import MAX_BYTES, Grid, RawColumn, check_size
from listen_async.tables.records import has_fractions, text

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def read_parquet(data: bytes) -> Grid:
    from pyarrow import parquet

    try:
        open_file = partial(parquet.ParquetFile, pa.py_buffer(data))
        texts = _check_parquet(open_file())
        # As a dictionary, a text that many cells share stays one copy until it has been measured.
        # That is slower, so it is done only for columns that could unpack to a great size.
        large = _large_texts(open_file(read_dictionary=texts), texts)
        table = open_file(read_dictionary=large).read()
        table.validate(full=True)
        return read_frame(table)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise BadInput(f"The Parquet file is damaged: {error}") from None


def _check_parquet(file: Any) -> list[str]:
    """Refuses a file that unpacks past a limit. Returns the columns that may share texts."""
    about = file.metadata
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    chunks = [(file.schema.column(i), g.column(i)) for g in groups for i in range(g.num_columns)]
    check_size(rows=about.num_rows, columns=about.num_columns)
    check_size(size=sum(group.total_byte_size for group in groups))
    check_size(cells=sum(chunk.num_values for _, chunk in chunks))  # counts the items of lists
    size = sum(column.length * chunk.num_values for column, chunk in chunks if column.length > 0)
    check_size(size=size)
    texts = {column.path for column, _ in chunks if column.physical_type == "BYTE_ARRAY"}
    # Arrow cannot keep delta-encoded text as a dictionary, so it is measured a little at a time.
    deltas = {c.path for c, chunk in chunks if "DELTA" in str(chunk.encodings)} & texts
    for batch in file.iter_batches(64, columns=deltas, use_threads=False) if deltas else ():
        check_size(size=(size := size + batch.nbytes))
    return sorted(texts - deltas)


def _large_texts(file: Any, texts: list[str]) -> list[str]:
    """The columns whose longest shared text, if every cell held it, would be near the limit."""
    flat = [name for name in texts if file.schema_arrow.names.count(name) == 1]
    bounds = dict.fromkeys(flat, 0)
    for group in range(file.num_row_groups if flat else 0):
        # The first row of a group comes with the group's whole dictionary.
        for batch in islice(file.iter_batches(1, [group], flat, use_threads=False), 1):
            for name in flat:
                column, longest = batch[name], MAX_BYTES
                if isinstance(column, pa.DictionaryArray) and len(column.dictionary):
                    longest = pc.max(pc.binary_length(column.dictionary)).as_py()
                bounds[name] += longest * file.metadata.row_group(group).num_rows
    return [name for name in texts if bounds.get(name, MAX_BYTES) >= MAX_BYTES / (len(texts) + 1)]


def read_frame(frame: Any) -> Grid:
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        if not (hasattr(frame, "iloc") and frame.ndim == 2):
            raise BadInput(f"Cannot read the data frame: {error}") from None
        # Arrow refuses two things that pandas allows: mixed columns, and one name twice.
        check_size(rows=len(frame), columns=len(frame.columns))
        listed = [(str(name), cells.tolist()) for name, cells in frame.items()]
        raw = [
            RawColumn(n, arrays.strings(map(text, v)), typed=has_fractions(v)) for n, v in listed
        ]
        return Grid(raw, np.arange(1, len(frame) + 1))
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    size = sum(_unpacked_size(chunk) for column in table.columns for chunk in column.chunks)
    check_size(rows=table.num_rows, columns=table.num_columns, size=size)
    columns = [
        RawColumn(name, _strings(column), typed=pa.types.is_floating(t) or pa.types.is_decimal(t))
        for name, column, t in zip(
            table.column_names, table.columns, table.schema.types, strict=True
        )
    ]
    return Grid(columns, np.arange(1, table.num_rows + 1))


def _unpacked_size(array: pa.Array) -> int:
    """The bytes that an array takes once each cell has its own copy of a shared value."""
    if isinstance(array, pa.ExtensionArray):
        return _unpacked_size(array.storage)
    if isinstance(array, pa.StructArray):
        return sum(map(_unpacked_size, array.flatten()))
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _unpacked_size(array.values)
    if isinstance(array, pa.StringViewArray | pa.BinaryViewArray) and len(array):
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * len(array), 16 * array.offset)
        return int(views[::4].sum())  # Each view starts with its length.
    if isinstance(array, pa.DictionaryArray) and array.type.value_type in _TEXT_TYPES:
        lengths = pc.binary_length(array.dictionary.cast(pa.large_binary()))
        return int(pc.sum(lengths.take(array.indices)).as_py() or 0)
    return int(array.nbytes)


def _strings(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        local = pc.local_timestamp(column).cast(pa.timestamp("s"), safe=False)
        column = (
            local.cast(pa.date32()) if local.equals(pc.floor_temporal(local, 1, "day")) else local
        )
    try:
        cells = None if pa.types.is_duration(column.type) else column.cast(pa.string())
    except pa.ArrowException:
        cells = None
    if cells is None:
        return arrays.strings(map(text, column.to_pylist()))
    return cells.combine_chunks().fill_null(arrays.strings([""])[0])
