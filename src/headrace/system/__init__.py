"""What Headrace needs of its machine: folders, locks, durable files, threads, imports and a line of progress."""
