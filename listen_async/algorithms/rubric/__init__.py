"""A model writes a rubric, sees what it picks and corrects it, then ranks its leading rows."""

from listen_async.algorithms.rubric.algorithm import rubric

__all__ = ["rubric"]
