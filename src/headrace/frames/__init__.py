"""Arrow to pandas and back, and calling the user's functions on those frames."""
