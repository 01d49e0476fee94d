"""What every layer shares: errors, settings, parts, and the Arrow batches that the layers exchange."""
