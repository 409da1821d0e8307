"""Real Kafka and Redis servers on loopback, for tests and for trying things without Docker."""
