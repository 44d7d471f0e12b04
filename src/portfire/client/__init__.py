"""What a caller does: makes a job ready, and talks to the server."""
