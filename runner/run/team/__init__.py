"""A cell's seats and tasks while they run. A cell without seats never imports this."""
