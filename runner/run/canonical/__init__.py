"""Running a team that the catalog declares."""
