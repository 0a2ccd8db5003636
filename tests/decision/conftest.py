import pytest

import listen_async
from tests.judge import WISH, flats, writing


@pytest.fixture
def select(provider):
    provider.script = writing()

    def ask(table=None, **options):
        if table is None and "from_" not in options:
            table = flats()
        return listen_async.select(
            table, WISH, model="custom/judge", base_url=provider.url, **options
        )

    return ask


@pytest.fixture
def playoff(provider):
    """A rubric under which Cedar leads on points, and a playoff that always prefers Birch."""
    rubric = {"curves": [{"column": "size", "points": [[40, 0], [100, 60]]}]}

    def script(request, n):
        if '"ranking"' not in request.prompt:
            return writing(rubric)(request, n)
        label = request.prompt.rpartition("|Birch|")[0][-1]
        return f'{{"reason": "Trains are handy.", "ranking": ["{label}"]}}'

    return script
