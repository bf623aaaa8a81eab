"""The problems that show a context before each step."""
