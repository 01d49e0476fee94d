"""The terms that the engine, the sources and the destinations share."""
