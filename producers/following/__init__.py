"""`send --follow`: polls inputs, and sends each item once."""
