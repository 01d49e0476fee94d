"""The Luigi tasks. Each joins a data set's four stage files."""
