"""What each stage leaves on disk for the next."""
