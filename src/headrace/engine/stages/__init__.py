"""Extract, Validate, Transform and Load."""
