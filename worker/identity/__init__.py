"""Keeps a store and its topics about the same model, and notices when one of them is lost."""
