"""A small table, and a provider's script that plays a model with a set rubric."""

import json
import re
from pathlib import Path

FLATS = """\
Flats seen in May

name;rent;size;note
Alder;"1.250 €";70 m²;quiet
Birch;980 €;45 m²;by the railway

Cedar;"1.600 €";95 m²;garden
Dune;"1.390 €";82 m²;top floor
Total;"5.220 €";;
"""
WISH = "The largest at 1,400 or less."
LARGEST_UNDER_1400 = {
    "require": [{"column": "rent", "op": "<=", "value": 1400}],
    "priorities": [{"column": "size", "best": "highest"}],
}


def flats(text=FLATS):
    Path("flats.csv").write_text(text, encoding="utf-8")
    return "flats.csv"


def reply(prompt, rubric=LARGEST_UNDER_1400):
    """None for the paper's questions, which the provider answers itself."""
    if "Write the rubric" in prompt:
        return json.dumps({"rubric": rubric})
    if "accept the rubric" in prompt:
        return '{"rubric": null}'
    return '{"reason": "It is roomy.", "ranking": ["A"]}' if '"ranking"' in prompt else None


def writing(rubric=LARGEST_UNDER_1400):
    return lambda request, n: reply(request.prompt, rubric)


def reading(rubric, word):
    """Also reads rows for one ask, and says yes where a row holds `word`."""

    def script(request, n):
        if not request.prompt.startswith("Answer the questions below"):
            return reply(request.prompt, rubric)
        rows = re.findall(r"(?m)^(\d+)\|(.*)", request.prompt)
        yes, no = {"quote1": word, "answer1": "yes"}, {"quote1": "", "answer1": "not stated"}
        answers = [{"row": int(row), **(yes if word in text else no)} for row, text in rows]
        return json.dumps({"answers": answers})

    return script
