"""What a topic says of single records that it will not take."""

from expert_pool.errors import ExpertPoolError


class RefusedRecordsError(ExpertPoolError):
    """Raised by `Receipt.wait`. The other records of that append are durable."""

    def __init__(self, topic: str, reasons: dict[int, str]) -> None:
        super().__init__(f"{topic} refused {len(reasons):,} of the records: {reasons[min(reasons)]}")
        self.reasons = reasons  # By the record's place in the append.
