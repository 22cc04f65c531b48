"""Makes an audiobook: a batch speaks its short parts, and those are then joined into chapters."""
