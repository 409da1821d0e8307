"""Reads input as the commands do, and keeps what they would print."""

from producers.inputs import ReadOptions, Report, read_inputs


class KeptReport(Report):
    def __init__(self):
        super().__init__()
        self.told = []

    def tell(self, problem):
        self.told.append(problem)

    def count(self, words):
        """Of the note that holds these words."""
        return sum(count for note, count in self.notes.items() if words in note)


def read(*locations, **options):
    report = KeptReport()
    return list(read_inputs(locations, ReadOptions(**options), report)), report


def read_clean(*locations, **options):
    records, report = read(*locations, **options)
    assert report.told == []
    return records


def texts(records):
    return [record.text for record in records]
