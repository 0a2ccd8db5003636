"""Small tables in shapes that real files have, each with the right values of one column."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text("utf-8"))["case"]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_case(read, case):
    table = read(case["text"])
    column, right = table[case["column"]], case.get("right")
    if "levels" in case:
        assert column.missing == 0
        assert [column.levels[code] for code in column.codes] == case["levels"]
    elif right == "not one number":
        assert "another currency" in column.ambiguity and np.isnan(column.values).all()
    elif isinstance(right[0], str):
        assert column.values.astype("datetime64[s]").tolist() == np.array(right, "M8[s]").tolist()
    else:
        if column.values is None:
            [column] = [part for part in table.columns if part.part_of == column.name]
        unit = right[0] / column.values[0] if case.get("relative") else 1
        np.testing.assert_allclose(column.values * unit, right)
