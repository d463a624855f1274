"""Statistics over arms: which is better, by how much, at what price, and how sure that is."""
