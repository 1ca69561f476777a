"""Change points: where a series shifts, by how much, and which series shift together."""
