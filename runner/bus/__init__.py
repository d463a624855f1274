"""Messages, presence and context on disk.

Agents call this all day, so it imports nothing slow: no `dataclasses`, `enum`, `pathlib` or `re`.
"""
