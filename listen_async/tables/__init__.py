"""Files in, typed columns out. `read.read_table` takes these steps.

1. `sources` picks a format's reader, which gives a `Grid` of strings below the `header`.
2. `layout` drops the rows that are not items.
3. `columns` decides what each column is. It groups the cells into `shapes`, and tries `dates` and
   `numbers` on them. A column that fits neither is one of the `labels`, and may have `parts`.
4. For numbers, `parser` finds the `amounts` in each shape, with the help of the column's
   `vocabulary`, and `measure` brings them to one scale.
"""
