"""One reader for each format, from a `Source` to records, and what several of them share."""
