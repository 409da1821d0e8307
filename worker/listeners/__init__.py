"""What the spamd and HTTP listeners share: options, limits, a serving thread, and calls to the model."""
