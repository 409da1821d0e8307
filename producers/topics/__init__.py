"""Ordered logs of records: the seam, and its Kafka and SQLite adapters."""
