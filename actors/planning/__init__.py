"""What a run will cost: sizes from the mathematics, constants from a census."""
