"""`select`: one preference on one table, and what comes of it."""
