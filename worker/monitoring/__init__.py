"""What an operator sees: metrics, live quality, health and logs. docs/operations.md is the manual."""
