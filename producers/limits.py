"""Every limit on input. docs/inputs.md states them, and a test keeps it in step."""

from expert_pool.errors import InvalidRecordError

MIB = 1 << 20

# Beyond these, input is refused.
MAX_ROW_BYTES = 16 * MIB  # One line, table row, JSON value or text file.
MAX_MESSAGE_BYTES = 64 * MIB  # Base64 turns 25 MB of attachments into 35 MB.
MAX_MESSAGE_LINES = 1_000_000  # The mail parser's memory follows lines more than bytes.
MAX_HEADER_BYTES = MIB // 4
MAX_MIME_DEPTH = 20
MAX_MIME_PARTS = 1_000
MAX_JSON_DEPTH = 64
MAX_JSON_ITEMS = 500_000  # Decoding takes some 70 bytes an item, however short the item is.
MAX_META_BYTES = 64 * 1024
MAX_ID_LENGTH = 2_000
MAX_TAXONOMY_BYTES = 64 * MIB
MAX_FEED_BYTES = 8 * MIB
MAX_FEED_TAGS = 200_000
MAX_TAG_ATTRIBUTES = 500
MAX_ITEM_CATEGORIES = 500
MAX_FETCH_SECONDS = 30

# Beyond these, text is cut and the document goes on.
MAX_RECORD_BYTES = 900_000  # Leaves room for a key and framing under Kafka's 1 MiB.
MAX_MAIL_TEXT = 100_000
MAX_HEADER_TEXT = 4_000
MAX_HEADER_NAMES = 200
MAX_HTML_TAGS = 20_000  # Building a tree takes time quadratic in its depth.


def too_large(what: str, limit_bytes: int) -> InvalidRecordError:
    size = f"{limit_bytes // MIB} MiB" if limit_bytes >= MIB else f"{limit_bytes // 1024} KiB"
    return InvalidRecordError(f"{what} is larger than the limit of {size}")


def too_many_items() -> InvalidRecordError:
    return InvalidRecordError(f"the JSON has more than the limit of {MAX_JSON_ITEMS:,} items")


def too_deep() -> InvalidRecordError:
    return InvalidRecordError(f"values are nested deeper than the limit of {MAX_JSON_DEPTH} levels")
