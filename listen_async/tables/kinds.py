"""What a user may say about a column, to correct how it is read."""

KINDS = (
    "number",
    "date",
    "time",
    "category",
    "text",
    "id",
    "label",  # category or text, whichever fits
    "day-first",
    "month-first",
    "year-first",
    "decimal-comma",
    "decimal-point",
)
