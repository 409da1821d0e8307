"""A taxonomy's file as records. docs/taxonomies.md is the manual."""

from producers.inputs.taxonomies.reading import read_taxonomy

__all__ = ["read_taxonomy"]
