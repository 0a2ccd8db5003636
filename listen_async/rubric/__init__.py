"""The rubric language: parse a rubric, score a table with it, and explain. It knows no model."""
