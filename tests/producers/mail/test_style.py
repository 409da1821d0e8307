from producers.mail import read_message


def test_header_names_and_runs_of_punctuation_become_fields():
    headers = b"X-Mailer: m\nX-Spam-Flag: YES\nFrom: a@example.org\nSubject: Win!!!! $5?\n"
    fields = read_message(headers + b"\n>> quoted\n1 > 0! 2 > 1!\n").fields
    assert fields["header_names"] == "xmailer from"
    assert fields["subject_marks"] == "exclamation3 dollar1 question1"
    assert fields["text_marks"] == "quote2 exclamation1"
