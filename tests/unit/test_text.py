import pytest

from lazarus_tasks.model.text import decode

WIDE = [f"utf-{bits}-{order}" for bits in (16, 32) for order in ("le", "be")]


@pytest.mark.parametrize("text", ["", "a", "name: café’s €5\r\n", "\x1b[31mé\x1b[0m", "<b>&amp;"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", *WIDE])
def test_text_reads_the_same_however_it_was_saved(text, encoding, caplog):
    assert decode(text.encode(encoding)) == text
    if encoding != "cp1252":
        assert decode(f"\ufeff{text}".encode(encoding)) == text
    assert not caplog.records


def test_any_bytes_give_text():
    assert len(decode(bytes(range(1, 256)))) == 255
