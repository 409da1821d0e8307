"""What became of the messages checked lately. Only their ids are kept, and only in memory."""

_REMEMBERED, _FEWEST = 100, 20
_NEARLY_ALL = 0.9


class RecentTraffic:
    def __init__(self) -> None:
        self._is_reported: dict[str | None, bool] = {}

    def checked(self, message_id: str | None) -> None:
        self._is_reported.setdefault(message_id, False)
        if len(self._is_reported) > _REMEMBERED:
            del self._is_reported[next(iter(self._is_reported))]

    def told(self, message_id: str | None, is_spam: bool) -> None:
        if message_id in self._is_reported:
            self._is_reported[message_id] = is_spam

    @property
    def is_nearly_all_spam(self) -> bool:
        """Then a model lacks good examples because there is little good mail, and need not wait."""
        count = len(self._is_reported)
        return count >= _FEWEST and sum(self._is_reported.values()) >= _NEARLY_ALL * count
