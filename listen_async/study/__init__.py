"""`bench`: a grid of cells, run into a folder by one process or by many."""
