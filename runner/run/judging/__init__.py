"""Running a cell's judges, and gathering the evidence that they read."""
