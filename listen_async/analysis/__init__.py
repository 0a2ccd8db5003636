"""From run folders to answers: scores, the leaderboard, `compare` and the report."""
