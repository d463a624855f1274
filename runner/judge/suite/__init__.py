"""Running a project's own tests on a copy of the world, and reading what they report."""
