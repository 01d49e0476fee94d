"""A pipeline's declaration: its checks, its schedule and the fingerprint of its code."""
