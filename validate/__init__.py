"""The column types and checks of each data set."""
