import bz2
import gzip
import ssl
import time
from contextlib import suppress
from pathlib import Path

import pytest

from producers import limits
from tests.producers.reading import read, read_clean
from tests.producers.web import rss, rss_item, web_server

FEED = rss(rss_item("a"))
MANY_ROWS = b'{"text": "%s"}\n' % (b"a" * 2**20) * 9


def titles(records):
    return [record.title for record in records]


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/?p=a;b=c", "/?p=a;b=c"),
        ("/a(1)!*'$&?q=@x!*'()$?%2F", "/a(1)!*'$&?q=@x!*'()$?%2F"),
        ("/é a?q=é a#part", "/%C3%A9%20a?q=%C3%A9%20a"),
    ],
)
def test_only_what_a_url_cannot_hold_is_escaped(web, given, sent):
    web.pages[sent] = FEED
    assert titles(read_clean(web.url + given)) == ["a"]


def test_a_login_is_sent_unescaped_and_follows_a_move_within_the_site(web):
    web.pages |= {"/": (307, {"Location": "é".encode().decode("latin-1")}, ""), "/%C3%A9": FEED}
    assert titles(read_clean(web.url.replace("//", "//é:a%2F@b@"))) == ["a"]
    assert [headers["Authorization"] for _, headers in web.requests] == ["Basic w6k6YS9AYg=="] * 2


@pytest.mark.parametrize(
    "url", ["http://user:hidden/hidden@127.0.0.1/", "http://user:hidden@127.0.0.1:99999/"]
)
def test_a_mistyped_url_is_reported_without_its_password(url):
    (problem,) = read(url)[1].told
    assert "not a valid URL" in problem
    assert "hidden" not in problem


def test_a_server_that_is_down_is_reported():
    with web_server() as stopped:
        pass
    assert read(stopped.url)[1].told == [f"{stopped.url}: cannot connect: Connection refused"]


@pytest.mark.parametrize(
    "body", [FEED, gzip.compress(gzip.compress(FEED.encode()))], ids=["not compressed", "a compressed file"]
)
def test_content_encoding_may_be_wrong_or_come_on_top_of_a_files_own(web, body):
    web.pages["/"] = (200, {"Content-Encoding": "gzip"}, body)
    assert titles(read_clean(web.url)) == ["a"]


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_the_environments_proxy_is_used_but_not_for_the_hosts_in_no_proxy(web, monkeypatch, scheme):
    with web_server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("http://", f"{scheme}user:hidden@"))
        web.pages["/"] = FEED
        proxy.pages[f"{web.url}/"] = rss(rss_item("by proxy"))
        assert titles(read_clean(f"{web.url}/")) == ["a"]
        monkeypatch.setenv("no_proxy", "")
        assert titles(read_clean(web.url.replace("//", "//a:b@") + "/")) == ["by proxy"]
        assert proxy.requests[0][1]["Proxy-Authorization"] == "Basic dXNlcjpoaWRkZW4="
    assert "through the proxy, cannot connect" in read(web.url)[1].told[0]
    monkeypatch.setenv("http_proxy", proxy.url.replace("http", "socks5"))
    assert "http_proxy must be" in read(web.url)[1].told[0]


def test_https_needs_a_certificate_that_the_system_accepts(web, certificates, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    with web_server(tls) as secure:
        secure.pages |= {"/": FEED, "/down": (302, {"Location": secure.url.replace("https", "http")}, "")}
        assert "certificate verify failed" in read(secure.url)[1].told[0]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca.pem"))
        assert titles(read_clean(secure.url)) == ["a"]
        assert "another address" in read(f"{secure.url}/down")[1].told[0]


def test_a_url_is_read_through_a_move_with_its_charset_and_compression(web):
    web.pages["/old"] = (301, {"Location": "/new"}, "")
    headers = {"Content-Type": "text/xml; charset=koi8-r", "Content-Encoding": "gzip"}
    web.pages["/new"] = (200, headers, gzip.compress(rss(rss_item("день")).encode("koi8-r")))
    assert titles(read_clean(f"{web.url}/old")) == ["день"]


def test_a_redirect_to_another_address_or_a_file_is_not_followed(save, web):
    with web_server() as other:
        web.pages["/a"] = (302, {"Location": f"{other.url}/"}, "")
        web.pages["/b"] = (302, {"Location": Path(save("a.xml", rss(rss_item("a")))).resolve().as_uri()}, "")
        records, report = read(f"{web.url}/a", f"{web.url}/b")
        assert (records, len(report.told), other.requests) == ([], 2, [])
        assert other.url in report.told[0]


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((500, {}, ""), "answered 500"),
        ("<html><body>Back soon</body></html>", "not a feed"),
        ((200, {"Content-Length": "9999"}, rss()), "closed before"),
        (gzip.compress(bytes(limits.MAX_FEED_BYTES + 1), 1), "8 MiB"),
        (gzip.compress(rss().encode())[:-9], "cut short"),
        (bytes(limits.MAX_FEED_BYTES + 1), "8 MiB"),
        (bz2.compress(MANY_ROWS), "8 MiB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(gzip.compress(MANY_ROWS))), "8 MiB"),
        ((302, {"Location": "/?apiKey=hidden"}, ""), "redirects"),
        (lambda handler: handler.wfile.write(b"SSH-2.0\r\n"), "SSH-2.0"),
    ],
    ids=["error", "web page", "cut", "gzip", "cut gzip", "large", "bzip2", "gzip twice", "loop", "not HTTP"],
)
def test_a_bad_answer_is_reported_without_the_urls_secrets(web, page, cause):
    web.pages["/?apiKey=hidden"] = page
    records, report = read(web.url.replace("//", "//user:hidden@") + "/?apiKey=hidden")
    assert records == []
    assert cause in report.told[0]
    assert "hidden" not in report.told[0]
    assert web.requests[0][1]["Authorization"] == "Basic dXNlcjpoaWRkZW4="


def test_an_answer_that_trickles_is_given_up(web, monkeypatch):
    def trickle(handler):
        with suppress(OSError):
            handler.wfile.write(b"HTTP/1.0 200 OK\r\nX: ")
            for _ in range(20):
                handler.wfile.write(b"x")
                time.sleep(0.05)

    monkeypatch.setattr(limits, "MAX_FETCH_SECONDS", 0.2)
    web.pages["/"] = trickle
    assert "no complete answer" in read(f"{web.url}/")[1].told[0]
