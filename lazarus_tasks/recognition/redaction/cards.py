"""Payment card numbers: an issuer's prefix, its length, and a right check digit."""

import re
from collections.abc import Iterator

TRIGGER = r"[2-6]\d{3}[ -]?\d{4}[ -]?\d{2}[ -]?\d{2}[ -]?\d{2}"
# Digits inside a longer id, a decimal number or a UUID are no card.
_WRITTEN = (
    r"(?<![\w-])(?<!\d\.)(?:\d{14,16}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))"
    r"(?![\w-]|\.\d)"
)
_ISSUED = (
    r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}"  # Visa, Mastercard, JCB, Discover, UnionPay
    r"|3[47]\d{13}"  # American Express
    r"|3[068]\d{12}"  # Diners Club
)


def find(text: str) -> Iterator[tuple[int, int]]:
    for found in re.finditer(_WRITTEN, text, re.ASCII):
        if is_card(re.sub(r"[ -]", "", found[0])):
            yield found.span()


def is_card(digits: str) -> bool:
    if not re.fullmatch(_ISSUED, digits):
        return False
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
