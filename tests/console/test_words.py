import pytest

from intakt.server.console.words import prose


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Name it with --encoding, such as cp1252.", "Name it with an option, such as <code>encoding=cp1252</code>."),
        ("Say so with `date_order`, such as dmy.", "Say so with an option, such as <code>date_order=dmy</code>."),
        ("if that is right, load it again with --force.", "If that is right, use Force."),
        ("[Errno 2] no <b>folder</b>", "No &lt;b&gt;folder&lt;/b&gt;"),
    ],
)
def test_a_message_is_told_in_a_pages_words(message, shown):
    assert prose(message) == shown


def test_a_long_message_is_cut_once_it_is_in_those_words():
    assert prose("run `intakt jobs retry 7 --option NAME=VALUE` " + "soon " * 40, 20) == "Use Retry soon soon…"
