import pytest

from producers.markup import html_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>One &amp; two</p><p>three<br>four</p>", "One & two\nthree\nfour"),
        ("V<b></b>ia<!-- x -->g<font color=red>ra</font>", "Viagra"),
        ("<style>p {}</style><script>if (a<b) x()</script><td>seen</td>", "seen"),
        ("before <!--#never closed> after", "before\nafter"),
        ("<p " + " ".join(f"a{n}='>'" for n in range(9_000)) + ">seen", "seen"),
        ("<script>i<n;" + "x();" * 9_000 + "</script>seen", "seen"),
    ],
    ids=lambda value: value[:20],
)
def test_the_text_is_what_a_person_sees(html, text):
    assert html_text(html) == text
