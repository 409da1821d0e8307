"""From the outside world to documents: readers, the wire format and topics."""
