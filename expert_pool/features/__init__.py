"""From raw text to hashed phrases, in batches, without a Python string for any word."""
