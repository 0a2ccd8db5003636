"""`select`, alone or many at once in a `Session`."""

from typing import Any

from listen_async.decision.options import SelectOptions, tidied
from listen_async.decision.selection import Selection
from listen_async.decision.selector import Selector
from listen_async.decision.tables import Tables
from listen_async.engine.loop import blocking, in_thread
from listen_async.engine.options import AnyModel, SessionOptions
from listen_async.engine.session import BaseSession
from listen_async.errors import BadInput
from listen_async.options import check, options_of, parse


class Session(BaseSession):
    """Selections that share connections, a model's limits, the cache, tables and one budget.

    It takes any option of `select`, as the default for its selections.
    """

    def __init__(self, model: AnyModel = "", **options: Any) -> None:
        self._defaults = {"model": model, **options}
        check(tidied(options), SelectOptions)
        own = {name: options[name] for name in options.keys() & options_of(SessionOptions)}
        super().__init__(parse(own, SessionOptions))
        self._tables = Tables()

    async def __aexit__(self, *error: Any) -> None:
        self._tables.clear()
        await super().__aexit__(*error)

    @property
    def cost_usd(self) -> float | None:
        """What its selections have spent so far; None if a price or a usage was unknown."""
        return self.usage.cost_usd

    async def select(self, table: Any = None, preference: str = "", **options: Any) -> Selection:
        """As `select_async`."""
        for name in options.keys() & options_of(SessionOptions):
            raise BadInput(f"All the selections of a session share `{name}`. Give it to Session().")
        given = self._defaults | options | {"table": table, "preference": preference}
        return await (await in_thread(Selector, given, self._tables)).run(self)


async def select_async(
    table: Any = None, preference: str = "", model: AnyModel = "", **options: Any
) -> Selection:
    """Pick the row of a table that suits a preference. `options` are those of the command.

    Raises `BadInput` before any call if it cannot start, and `ListenError` if there is no pick.
    """
    given = {"table": table, "preference": preference, "model": model} | options
    return await (await in_thread(Selector, given, Tables())).run_alone()


select = blocking(select_async)
