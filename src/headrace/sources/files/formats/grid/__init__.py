"""What text files and sheets share: rows of text under a header, some of which are not data."""
