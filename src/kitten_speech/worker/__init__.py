"""The worker process that a daemon starts and talks to in JSON lines, and a client that plays the daemon."""
