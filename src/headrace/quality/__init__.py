"""The Validate stage: column types, checks and the profile."""
