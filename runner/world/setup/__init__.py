"""What a `setup` step made: finding it, keeping it, and giving it to a world."""
