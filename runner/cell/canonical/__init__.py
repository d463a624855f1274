"""`canonical-agents`: a team that the catalog declares, in place of the cell's own seats."""
