"""The worker: its roles, listeners, metrics and command line."""
