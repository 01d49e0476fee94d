"""Operating-system services: folders, locks, durable files, threads, imports and a progress line."""
