"""What the tests share: a real PostgreSQL server, projects in temporary folders, and loopback web servers."""
