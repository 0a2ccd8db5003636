"""The generator of the built-in suite: `python -m data.suite`.

Each table has a module that draws its rows and states its preferences. `oracle.py` finds the
answers, `prose.py` writes the free text, and `build.py` makes the files.
"""
