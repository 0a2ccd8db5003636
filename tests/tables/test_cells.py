import re
from datetime import UTC, datetime

import numpy as np
import pytest

from listen_async.errors import BadInput
from listen_async.tables.literals import read_literal
from listen_async.tables.read import read_table

NAN = np.nan


def table(cells, name="x", kind=None):
    cells = cells.split("|") if isinstance(cells, str) else cells
    rows = [{"item": "a", name: cell} for cell in cells]
    return read_table(rows, kinds={name: kind} if kind else None)


def column(cells, name="x", kind=None):
    return table(cells, name, kind)[name]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        ("34,999|5,000", [34999, 5000], ""),
        ("440 000|1\xa0253\u202f380|1'200", [440_000, 1_253_380, 1200], ""),
        ("28,4|30.95|60", [28.4, 30.95, 60], ""),
        ("1,250|2,5", [1.25, 2.5], ""),
        ("0,125|1,250", [0.125, 1.25], ""),
        ("1.250|1.300.000", [1250, 1_300_000], ""),
        ("1.250|2.375", [1.25, 2.375], ""),
        ("1e3|2.5E-1|n/a|.5", [1000, 0.25, NAN, 0.5], ""),
        ("0.12345678901234567|?", [0.12345678901234567, NAN], ""),
        ("−5|(7.50)|3-|+4|１２", [-5, -7.5, -3, 4, 12], ""),
        ("(1,234)|(56)", [1234, 56], ""),
        ("1|2|inf|NaN|#DIV/0!|1e999", [1, 2, NAN, NAN, NAN, NAN], ""),
        (" $222.000,00 | $1.500,50 ", [222_000, 1500.5], "$"),
        ("HK$ 582|HK$ 1,020", [582, 1020], "HK$"),
        ("₹1,45,000|Rs. 9,999|₹1.2 Cr|₹45L", [145_000, 9999, 1.2e7, 4.5e6], "₹"),
        ("$1.2M|$950k|USD 5|-$3|Free", [1.2e6, 950_000, 5, -3, 0], "$"),
        ("12,50 €|EUR 7|9,- €|5€", [12.5, 7, 9, 5], "€"),
        ("£1,300 pcm|£300 pw|£900/month", [1300, 1300, 900], "£ per month"),
        ("about 12|~14|from 9|3+|1,200 (negotiable)", [12, 14, 9, 3, 1200], ""),
        ("1.37kg|2 kg|900 g|1.5", [1.37, 2, 0.9, 1.5], "kg"),
        ("512GB|1TB|256 GB SSD", [512, 1024, 256], "GB"),
        ("2h 50m|19h|45m", [170, 1140, 45], "min"),
        ("2 hr 40 min|1h30|1d 2h 5m|55 mins", [160, 90, 1565, 55], "min"),
        ("36:10|2:30", [2170, 150], "min"),
        ("500 m|1.2 km|800m", [500, 1200, 800], "m"),
        ("5'10\"|6 ft 1 in", [70, 73], "in"),
        ("60 m²|72m2|45 sqm", [60, 72, 45], "m²"),
        ("non-stop|2 stops|1 stop|2 stops", [0, 2, 1, 2], "stops"),
        ("4.9 out of 5 stars|4/5|8/10", [4.9, 4, 4], "out of 5"),
        ("2,330 ratings|1 rating|16.9K ratings|1.2L ratings", [2330, 1, 16900, 120e3], "ratings"),
        ("$12.99 (was $15)|$9.99", [12.99, 9.99], "$"),
        ("6.5 l/100km|7 l/100km", [6.5, 7], "l/100km"),
        ("PT2H30M|PT45M", [150, 45], "min"),
        ("★★★☆☆|★★★★★", [3, 5], ""),
        ("✓||✓", [1, 0, 1], "yes/no"),
        ("12%|7.5 %", [12, 7.5], "%"),
        ("two|Four|twelve|3", [2, 4, 12, 3], ""),
        ("1st|2nd|10th", [1, 2, 10], ""),
        ("Yes|no|TRUE|N|", [1, 0, 1, 0, NAN], "yes/no"),
        ("5|unavailable|N/A|-|?|", [5, *[NAN] * 5], ""),
        ("$5.59|Page 1 of 1|$9.99", [5.59, NAN, 9.99], "$"),
        ("$5.59|3 left|$9.99|$7|2024-01-05|$8|$9", [5.59, NAN, 9.99, 7, NAN, 8, 9], "$"),
        ("$5.59|$9.99|$7|5%|$8", [5.59, 9.99, 7, NAN, 8], "$"),
        ("$5.59|$9.99|$7|2 offers|$8|3 offers", [5.59, 9.99, 7, NAN, 8, NAN], "$"),
        ("120|95|2-1|1.2.3|80", [120, 95, NAN, NAN, 80], ""),
        ("$120,000|$95k-$110k|135K", [120e3, 102_500, 135e3], "$"),
        ("12 h|18h|30-90 min", [12, 18, 1], "h"),
        ("5 GB|Unlimited|Unlimited|2GB", [5, 10, 10, 2], "GB"),
        ("10%|$5,000|15%|0", [10, NAN, 15, 0], "%"),
        ("1,204 reviews|(532)|87 reviews", [1204, 532, 87], "reviews"),
        ("£12,995|£4,250 ono|POA", [12995, 4250, NAN], "£"),
        ("€20/mo|€40 p/m|€120 p.a.", [20, 40, 10], "€ per month"),
        ("16GB|32GB DDR5|8 GB LPDDR5X", [16, 32, 8], "GB"),
        ("8½|10|9 ¾", [8.5, 10, 9.75], ""),
        ("1.5m|2m|900k", [1.5e6, 2e6, 9e5], ""),
        ("#1|#12", [1, 12], ""),
        ("1.2|1.4|1.1|900 g|1.3", [1.2, 1.4, 1.1, NAN, 1.3], ""),
        ("1|2|3|4|Call us|Call us|Call us|Call us|Call us", [1, 2, 3, 4, *[NAN] * 5], ""),
    ],
)
def test_numbers(cells, values, unit):
    read = column(cells)
    assert (read.kind, read.unit) == ("number", unit)
    np.testing.assert_allclose(read.values, values, rtol=1e-15)
    assert read.missing + len(read.unread) == np.isnan(values).sum()
    assert read.cells.to_pylist() == cells.split("|")


def test_the_header_gives_bare_numbers_their_unit():
    assert column("1.2|1.4|900 g", "weight (kg)").values.tolist() == [1.2, 1.4, 0.9]


def test_strays_are_named():
    assert "'Page 1 of 1'" in table("$5.59|Page 1 of 1|$9.99").notes[0]


def test_estimates_are_named():
    assert table("5|7|8|10-20|unlimited").notes == (
        "Column 'x': took '10-20' as the middle of the range.",
        "Column 'x': took 'unlimited' as twice the largest number.",
    )


@pytest.mark.parametrize(
    ("cells", "moments"),
    [
        ("2024-03-15|2024/1/2", "2024-03-15|2024-01-02"),
        ("2024-03-15T06:20:05+02:00|2024-03-15 18:00Z", "2024-03-15 06:20:05|2024-03-15 18:00"),
        ("01/02/2024|31/01/24", "2024-02-01|2024-01-31"),
        ("1/2/2024|1/31/2024 3:05 PM", "2024-01-02|2024-01-31 15:05"),
        ("01.02.2024|3.4.2024", "2024-02-01|2024-04-03"),
        ("31 Jan 2024|March 2nd, 2024|5-Sep-23", "2024-01-31|2024-03-02|2023-09-05"),
        ("3. März 2027|1. Mai 2027", "2027-03-03|2027-05-01"),
        ("Jan 2024|2024-03", "2024-01-01|2024-03-01"),
        ("6:20 PM on Sat, Oct 11|12:33 AM on Sun, Oct 12", "2025-10-11 18:20|2025-10-12 00:33"),
        ("Thu, Jan 1|Wed, Dec 31", "2026-01-01|2025-12-31"),
    ],
)
def test_dates(cells, moments):
    expected = [datetime.fromisoformat(m).replace(tzinfo=UTC) for m in moments.split("|")]
    read = column(cells)
    assert (read.kind, read.values.tolist()) == ("date", [m.timestamp() for m in expected])


def test_a_day_that_does_not_exist_is_missing():
    assert np.isnan(column("2024-02-29|2023-02-29|2024-01-01").values).tolist() == [0, 1, 0]


def test_serial_numbers_under_a_date_header():
    assert column("45366|45293", "Date listed").values[0] == column("2024-03-15").values[0]


def test_clock_times():
    read = column("06:20|6:20 pm|12 AM|12:30PM|23:59:59|01:10+1")
    assert (read.kind, read.values.tolist()) == ("time", [22800, 66000, 0, 45000, 86399, 90600])
    assert column("01:10 22 Mar|13:15").values.tolist() == [4200, 47700]
    assert column("9 Uhr|10.15 Uhr|noon").values.tolist() == [32400, 36900, 43200]
    assert column("1:30|2:05", "duration").values.tolist() == [90, 125]


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        ("01/02/1970|03/04/1970", "day-first", 31 * 86400),
        ("01/02/1970|03/04/1970", "month-first", 86400),
        ("1.205|950", "decimal-comma", 1205),
        ("1.250 kg|2.400 kg", "decimal-point", 1.25),
        ("€1.799|€1.659", "decimal-comma", 1799),
        ("1,250|2,5|3.5", "decimal-point", 1250),
        ("$5|€6", "number", 5),
    ],
)
def test_an_ambiguity_is_named_and_can_be_settled(cells, kind, first):
    read = column(cells)
    assert re.search(rf"'x' is ambiguous: .* on line \d.*--kind 'x={kind}'", read.ambiguity)
    assert "scenario" not in read.ambiguity
    assert np.isnan(read.values).all()
    assert column(cells, kind=kind).values[0] == first


def test_other_columns_settle_an_ambiguity(read):
    assert read("from,to\n25/01/1970,01/02/1970\n")["to"].values[0] == 31 * 86400
    assert read("area;rent\n28,4;1.200\n60;950\n")["rent"].values.tolist() == [1200, 950]


@pytest.mark.parametrize(
    "text",
    [
        "name;rent\na;€1,200\nb;€950\n",
        "name;rent\na;1.200\nb;950\n",
        "a;b;c;at;rent\n1,5;2,5;3,5;10.15 Uhr;1.200\n",
        "rent\n1,200\n950\n2,400\n",
        '[{"area": "2,5", "rent": "1.200"}, {"area": "3", "rent": 950.0}]',
    ],
)
def test_the_file_shows_that_a_mark_groups_thousands(read, text):
    assert read(text)["rent"].values[0] == 1200


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("productId", "17|4|99", "id"),
        ("SKU", "A-1|B-2|C-3", "id"),
        ("#", "1|2|3", "id"),
        ("x", "|".join(map(str, range(20))), "number"),
        ("x", "https://a.example/1|www.b.example", "id"),
        ("bedrooms", "1|2|3", "number"),
        ("paid", "17|4|99", "number"),
        ("zip", "10115|80331", "category"),
        ("x", "02134|10001", "category"),
        ("x", "+4915112345678|+44 7700 900456", "category"),
        ("x", "03-12|04-15", "category"),
        ("x", "555-1234|555-2345", "category"),
        ("x", "fwd|4wd|rwd|4wd", "category"),
        ("x", "yes|no|partly|partly|yes", "category"),
        ("x", "12 Main Street|3 High Road|7 Mill Lane", "category"),
        ("x", "4K|8K|1080p|1080p", "category"),
        ("x", "9am-5pm|10am-6pm", "category"),
        ("x", "1.2.10|1.3.0|2.0.1", "category"),
        ("x", "|", "text"),
        ("x", "|".join(f"name {i}" for i in range(200)), "text"),
    ],
)
def test_kinds(name, cells, kind):
    assert [c.kind for c in table(cells, name).columns[1:]] == [kind]


def test_a_kind_can_be_forced():
    assert column("1|2|3", "id", "number").values.tolist() == [1, 2, 3]
    assert column("3|1|3", kind="label").levels == ("3", "1")
    assert len(column([f"n{i}" for i in range(300)], kind="category").levels) == 300
    with pytest.raises(BadInput, match="cannot be read as number"):
        column("a|b", kind="number")
    with pytest.raises(BadInput, match="Did you mean 'number'"):
        column("1|2", kind="numbr")


def test_levels_ignore_case_and_spaces():
    read = column("Harbour|Old Town|old  town |Old Town|N/A")
    assert (read.levels, read.codes.tolist()) == (("Old Town", "Harbour"), [1, 0, 0, 0, -1])


@pytest.mark.parametrize(
    ("cells", "parts"),
    [
        (
            ["8 GB RAM | 128 GB Storage", "12 GB RAM | 1 TB Storage", "64 GB Storage"],
            {"x RAM": [8, 12, NAN], "x Storage": [128, 1024, 64]},
        ),
        (
            ["5000 mAh", "4000 mAh", "3000 mAh Battery", "5500 mAh | 80W Fast", "6000 mAh | 9W"],
            {"x mAh": [5000, 4000, 3000, 5500, 6000], "x W": [NAN, NAN, NAN, 80, 9]},
        ),
        (
            ["4.5 ★\n16.9K Ratings", "4.1 ★\n1,200 Ratings"],
            {"x stars": [4.5, 4.1], "x Ratings": [16900, 1200]},
        ),
        (["3 beds, 2 baths", "1 bed, 1 bath"], {"x beds": [3, 1], "x baths": [2, 1]}),
        (["Beds: 3; Floor: 2", "Beds: 1; Floor: 7"], {"x Beds": [3, 1], "x Floor": [2, 7]}),
        (["50+8 MP Camera", "12+2+2 MP Camera"], {"x MP": [50, 12]}),
        (["$40k - $60k", "$55,000-$70,000"], {"x from": [4e4, 55e3], "x to": [6e4, 7e4]}),
        (["10-20 min", "25 to 40 min", "5 min"], {"x from": [10, 25, 5], "x to": [20, 40, 5]}),
        (["80-100k", "90-120k"], {"x from": [8e4, 9e4], "x to": [1e5, 12e4]}),
        (["11-50", "1,001-5,000"], {"x from": [11, 1001], "x to": [50, 5000]}),
        (["295 x 199 x 15 mm", "304 x 215 x 11 mm"], {}),
        (["Snapdragon 7 Gen 3", "Snapdragon 8 Gen 2"], {}),
        (["A bright flat only 5 min from the park", "It is a walk of 9 min to the station"], {}),
    ],
)
def test_parts_of_mixed_cells(cells, parts):
    found = {c.name: c.values for c in table(cells).columns if c.part_of == "x"}
    np.testing.assert_equal(found, {name: np.array(values) for name, values in parts.items()})


def test_what_a_sample_misses_still_counts(read):
    rows = ["a,1.250,01/02/1970"] * 60_000
    rows[7], rows[9] = 'a,"2,5",13/01/1970', "a,soon,"
    found = read("name,price,day\n" + "\n".join(rows))
    assert found["price"].values[[0, 7]].tolist() == [1250, 2.5]
    assert (len(found["price"].unread), found["day"].values[0]) == (1, 31 * 86400)


def test_a_first_column_that_counts_the_rows_is_an_id():
    table = read_table([{"lp": i + 1, "price": i + 1} for i in range(20)])
    assert [column.kind for column in table.columns] == ["id", "number"]


def test_one_grouped_number_among_many_is_not_taken_for_a_decimal(read):
    rows = ["1,5;950"] * 1000
    rows[7] = "1,5;1.200"
    assert read("area;rent\n" + "\n".join(rows))["rent"].values[7] == 1200


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        # Ranges and scale words
        ("1,2-1,5 Mio. €|800.000 €|€900-1,2k", [1.35e6, 8e5, 1050]),
        ("$2-5 B|$1-2m|Less than $1 million (USD)", [3.5e9, 1.5e6, 1e6]),
        ("1,2 Milliarden|850 Millionen|1 Billion", [1.2e9, 8.5e8, 1e12]),
        ("R$ 450 mil|R$ 1,2 mi|R$ 2 bi", [4.5e5, 1.2e6, 2e9]),
        ("$1.5 mil|$800k|$700k|$3M", [NAN, 8e5, 7e5, 3e6]),
        ("Rp 850 jt|Rp 1,2 M", [8.5e8, 1.2e9]),
        ("1億2000万円|3500万円", [1.2e8, 3.5e7]),
        ("2 millions d'euros|850 k€", [2e6, 8.5e5]),
        ("€ 425.000 k.k.|€ 510.000 v.o.n.", [425_000, 510_000]),
        ("2700K|3000K", [2700, 3000]),
        # Units
        ("500 mW|2 W|3 MW", [500, 2000, 3e9]),
        ("4.7 kΩ|470 Ω", [4700, 470]),
        ("12 gflops|1.5 tflops|800 mflops", [12_000, 1.5e6, 800]),
        ("12 pages|300 Pages|1 page", [12, 300, 1]),
        ("100 Mbps|50 MB/s", [100, 400]),
        ("512 Mo|2 Go", [512, 2048]),
        ("3 Tage|2 Wochen", [3, 14]),
        ("2時間30分|45分", [150, 45]),
        ("6m|2y|1y 6m", [6, 24, 18]),
        ("1.5 L bottle|2 L bottle|6 bottle", [1.5, 2, NAN]),
        ("3rd of 12|1st of 4", [3, 1]),
        ("entre 30 y 40 mil €|50 mil €", [35e3, 50e3]),
        ("15 in display|13 in", [15, 13]),
        ("-5 °C|20 °C|68 °F", [-5, 20, NAN]),
        ("95%|0.8|85%", [95, NAN, 85]),
        # Periods and rates
        ("800 € pro Monat|9.600 € pro Jahr|900 €/Monat", [800, 800, 900]),
        ("$25 per hour|$80,000|$95,000", [NAN, 80e3, 95e3]),
        ("£300 pw|£1,300|£900", [NAN, 1300, 900]),
        ("800 zł miesięcznie|2 600 zł kwartalnie|900 zł miesięcznie", [800, NAN, 900]),
        ("$5 per 100g|$6 per 100g|$7 per 250g", [5, 6, NAN]),
        # Thousands
        ("1.150 kg|740 kg", [1150, 740]),
        ("12.990 €|8.499 €", [12_990, 8499]),
        ("3.456 Einwohner|12.001 Einwohner", [3456, 12_001]),
        ("4.125%|3.875%", [4.125, 3.875]),
        ("$3.456 T|$912.345 B", [3.456e12, 912.345e9]),
        # Labels, remarks and second amounts
        ("評価4.5|評価3.9", [4.5, 3.9]),
        ("4.5 Excellent|3.9 Good", [4.5, 3.9]),
        ("1.150 € zzgl. 180 € NK|740 €", [1150, 740]),
        ("$(1,200)|$500|$-9", [-1200, 500, -9]),
        *(
            (f"{cell}|$30|$25|$40", [NAN, 30, 25, 40])
            for cell in [
                *("$40 now $15", "$30 for 3 months", "2 for $35", "Save $30", "$30 loss"),
                *("AU $30", "Weekly rent: $30", "$30 x 2", "$30 or $35", "$30 + $5", "$3 tūkst"),
            ]
        ),
        *(
            (f"{cell}|1|2|3", [NAN, 1, 2, 3])
            for cell in ["1 3/2", "1.2×10^3", "2 below zero", "2€50", "2 dozen"]
        ),
    ],
)
def test_a_cell_is_right_or_unread(cells, values):
    read = column(cells)
    np.testing.assert_allclose(read.values, values)
    assert (read.unread.tolist(), read.missing) == (np.flatnonzero(np.isnan(values)).tolist(), 0)


@pytest.mark.parametrize(
    "cells",
    [
        *("JPY 500|CNY 700", "500円|700元", "900 kr|850 SEK|700 DKK", "$5|CA$7", "$5 USD|$7 CAD"),
        *("900 svenska kronor|850 danske kroner", "1,799 €|1,659 €", "$1,250|$2,300|$12,50"),
    ],
)
def test_more_ambiguous_columns(cells):
    assert column(cells).ambiguity


def test_one_foreign_price_among_many_is_unread():
    read = column(["€5"] * 30 + ["$5", ""])
    assert (read.ambiguity, read.unread.tolist(), read.missing) == ("", [30], 1)


@pytest.mark.parametrize(
    ("cells", "missing"),
    [("Na|Mg|K", 0), ("Available|Unavailable", 0), ("NA|red|blue", 1), ("NA|M|F", 1)],
)
def test_a_level_that_looks_like_a_missing_value(cells, missing):
    assert column(cells).missing == missing


def test_a_title_gives_no_wrong_part():
    titles = ["Nord 4 256GB", "Edge 128GB", "Moto 8GB RAM", "Edge Pro 512GB", "Nova 12GB RAM"]
    found = {c.name: c.values for c in table(titles).columns if c.part_of}
    expected = {"x GB": [NAN, 128, NAN, 512, NAN], "x RAM": [NAN, NAN, 8, NAN, 12]}
    np.testing.assert_equal(found, {name: np.array(values) for name, values in expected.items()})


@pytest.mark.parametrize(
    ("cells", "literal", "value"),
    [
        ("256 GB|512 GB", "1 TB", 1024),
        ("256 GB|512 GB", "2 kg", None),
        ("256 GB|512 GB", "300", 300),
        ("256 GB|512 GB", "N/A", None),
        ("82 TFLOPS|9 TFLOPS", "500 GFLOPS", 0.5),
        ("2h 50m|45m", "1.5 hours", 90),
        ("740 €|1.150 €|980,50 €", "€1,400", 1400),
        ("740 €|1.150 €", "1.400 €", 1400),
        ("740 €|1.150 €", "$900", None),
        ("£1,300 pcm|£900 pcm", "£300 pw", 1300),
        ("$1.2M|$900k", "2 million", 2e6),
        ("4.5/5|3/5", "8/10", 4),
        ("non-stop|2 stops", "non-stop", 0),
        ("yes|no", "true", 1),
        (["8 GB RAM | 1 TB SSD", "4 GB RAM | 64 GB SSD", "4 GB RAM | 32 GB SSD"], "2 TB", 2048),
        ("1970-01-05|1970-02-01", "3 janvier 1970", 2 * 86400),
        ("13/01/1970|01/02/1970", "02/01/1970", 86400),
        ("1970-01-05|1970-02-01", "02/01/1970", None),
        ("1970-01-05|1970-02-01", "Jan 3", 2 * 86400),
        ("06:20|18:00", "7 pm", 19 * 3600),
    ],
)
def test_a_literal_is_read_on_the_scale_of_a_column(cells, literal, value):
    assert read_literal(literal, table(cells).columns[-1]) == value
