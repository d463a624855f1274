"""All knowledge of Claude Code and of Codex. A new harness is a module and a line in `table`."""
