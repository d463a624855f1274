"""What happens when a cell runs an agent CLI: who pays, what starts, and what it uses."""
