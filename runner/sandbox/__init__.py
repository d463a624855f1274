"""Starting commands, confining them, and ending all that they leave behind."""
