"""Known numbers and dates, written in many languages and frames, are read rightly or not at all."""

import random
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pytest
from babel.dates import format_date
from babel.numbers import format_compact_decimal, format_currency, format_decimal
from babel.units import format_unit

from listen_async.tables.read import read_table

LOCALES = {
    "en_US": "USD",
    "en_GB": "GBP",
    "en_IN": "INR",
    "de_DE": "EUR",
    "de_CH": "CHF",
    "fr_FR": "EUR",
    "es_ES": "EUR",
    "pt_BR": "BRL",
    "it_IT": "EUR",
    "nl_NL": "EUR",
    "pl_PL": "PLN",
    "sv_SE": "SEK",
    "da_DK": "DKK",
    "nb_NO": "NOK",
    "fi_FI": "EUR",
    "cs_CZ": "CZK",
    "hu_HU": "HUF",
    "ro_RO": "RON",
    "tr_TR": "TRY",
    "id_ID": "IDR",
    "ru_RU": "RUB",
    "uk_UA": "UAH",
    "el_GR": "EUR",
    "he_IL": "ILS",
    "hi_IN": "INR",
    "vi_VN": "VND",
    "th_TH": "THB",
    "zh_CN": "CNY",
    "ja_JP": "JPY",
    "ko_KR": "KRW",
}
SHARED_FRAMES = ["{}", "{}", "about {}", "Total: {}", "Noté en moyenne {}", "{} (est.)"]
ODD_FRAMES = ["Seller's figure: {}", "{} (see note 4)", "~{}", "{} incl. extras"]
TRAPS = ["{} x 2", "2 x {}", "{} or 7", "half of {}", "{} / 3 / 4", "{} below zero"]


def decimals(rng, locale):
    numbers = [rng.randrange(-(10**6), 10**8) / rng.choice([1, 100]) for _ in range(8)]
    return numbers, [format_decimal(number, locale=locale) for number in numbers]


def money(rng, locale):
    numbers = [rng.randrange(-900, 10 ** rng.randint(3, 7)) for _ in range(8)]
    return numbers, [format_currency(n, LOCALES[locale], locale=locale) for n in numbers]


def scaled(rng, locale):
    powers = [rng.randint(3, 9) for _ in range(5)] + [3, 6, 9]
    numbers = [rng.randrange(11, 99) * 10**power for power in powers]
    style = {"format_type": rng.choice(["short", "long"]), "fraction_digits": 1, "locale": locale}
    return numbers, [format_compact_decimal(number, **style) for number in numbers]


def measured(rng, locale):
    sizes = rng.choice(
        [
            {"mass-gram": 1, "mass-kilogram": 1000},
            {"length-meter": 1, "length-kilometer": 1000},
            {"duration-minute": 1, "duration-hour": 60, "duration-day": 1440},
            {"digital-gigabyte": 1, "digital-terabyte": 1024},
        ]
    )
    length = rng.choice(["short", "long"])
    written = [(rng.randrange(20, 900) / 10, unit) for unit in list(sizes) * 4]
    cells = [format_unit(number, unit, length, locale=locale) for number, unit in written]
    return [number * sizes[unit] for number, unit in written], cells


def values_of(cells):
    columns = read_table([{"item": "a", "x": cell} for cell in cells]).columns[1:]
    found = [column.values for column in columns if column.values is not None]
    return found[0] if found else np.full(len(cells), np.nan)


@pytest.mark.parametrize("write", [decimals, money, scaled, measured])
def test_a_number_is_read_rightly_or_not_at_all(write):
    rng, shares = random.Random(0), []
    for locale in list(LOCALES) * 5:
        numbers, cells = write(rng, locale)
        frame = rng.choice(SHARED_FRAMES)
        cells = [frame.format(cell) for cell in cells]
        if frame == "{}":
            cells[0] = rng.choice(ODD_FRAMES).format(cells[0])
        values = values_of([*cells, rng.choice(TRAPS).format(cells[1])])
        assert np.isnan(values[-1]), cells
        read = ~np.isnan(values[:-1])
        values, numbers = values[:-1][read], np.array(numbers, float)[read]
        unit = numbers[0] / values[0] if write is measured and read.any() else 1
        np.testing.assert_allclose(values * unit, numbers, err_msg=str(cells))
        shares.append(read.mean())
    assert np.mean(shares) > 0.9


def test_a_date_is_read_rightly_or_not_at_all():
    rng, shares = random.Random(0), []
    for locale in LOCALES:
        for style in ("medium", "long", "full"):
            days = [date(2000, 1, 1) + timedelta(rng.randrange(11_000)) for _ in range(8)]
            cells = [format_date(day, style, locale) for day in days]
            column = read_table([{"x": cell} for cell in cells])["x"]
            values = column.values if column.kind == "date" else np.full(8, np.nan)
            read = ~np.isnan(values)
            expected = np.array(days, "M8[s]").astype(float)
            assert values[read].tolist() == expected[read].tolist(), cells
            shares.append(read.mean())
    assert np.mean(shares) > 0.9


def test_plain_numbers_and_usual_units_load_no_locale_data():
    rows = [
        {"a": f"item {n}", "b": n / 7, "c": f"${n}k", "d": f"{n} kg", "e": f"{n}h 5m"}
        for n in (1, 2)
    ]
    program = (
        "import sys; from listen_async.tables.read import read_table\n"
        f"print(len(read_table({rows}).numeric.names), 'babel' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "4 False\n"
