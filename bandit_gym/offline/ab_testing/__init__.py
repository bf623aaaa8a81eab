"""A/B tests: where the variants stand, and how to split the next traffic."""
