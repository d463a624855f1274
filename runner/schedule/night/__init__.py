"""A night: which runs it owes, what can refuse it, and how it resumes."""
