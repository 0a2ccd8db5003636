"""A model writes a rubric, checks it, reads the rows that could win, and settles close calls."""

from listen_async.algorithms.rubric.algorithm import rubric
from listen_async.algorithms.rubric.fitting import reading_ceiling
from listen_async.algorithms.rubric.outcome import RubricOutcome

__all__ = ["RubricOutcome", "reading_ceiling", "rubric"]
