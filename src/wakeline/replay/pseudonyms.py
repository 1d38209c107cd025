"""Replacing what identifies a person or a machine, and what looks like a key.

Equal values get equal pseudonyms, so they still group. A pseudonym is a hash under a key that is
made for one file and never stored, so it cannot be checked against a guess.
"""

import hashlib
import re
import secrets
from functools import lru_cache

from wakeline.model.redacted_events import redacted_text

PREFIX = "anon_"
_LETTERS = "ghjkmnpqrstvwxz"  # they spell no word, and no hex digit
_LONGEST_CACHED, _MOST_CACHED = 200, 20_000
_SHORT_COMMIT, _COMMIT = 12, 40
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_GROUP = "[0-9a-fA-F]{1,4}"
# The first that matches wins. Each starts at a boundary and never backtracks far.
_KINDS = {
    "email": r"(?<!\w)(?<!://)\w[\w.%+'-]{0,63}?(?:@|%40)"
    r"(?:(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}+(?![\w…])|[\w.-]{0,128}+(?=…))",
    "mac": r"(?<![0-9A-Za-z])[0-9a-fA-F]{2}(?:[:-][0-9a-fA-F]{2}){5}(?![0-9A-Za-z])",
    "ipv6": r"(?<![0-9A-Za-z])[23fF][0-9a-fA-F]{3}"
    rf"(?:(?::{_GROUP}){{7}}|(?::{_GROUP}){{0,6}}::(?:{_GROUP}(?::{_GROUP}){{0,6}})?)"
    r"(?![0-9A-Za-z])",
    "ipv4": rf"(?:(?<![\dv])(?<!\d\.)|(?<=%[0-9a-fA-F]{{2}})){_OCTET}(?:\.{_OCTET}){{3}}(?!\d)",
    "host": rf"(?:(?<=\bip-)|(?<=\bec2-)){_OCTET}(?:-{_OCTET}){{3}}(?!\d)",
    "uuid": r"(?<![0-9a-fA-F])[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "hex": r"(?<![0-9A-Za-z])[0-9a-fA-F]{32,}+(?![0-9A-Za-z])",
    "card": r"(?<![\w.-])[2-6]\d{3}(?:(?:[ -]?\d{4}){3}|[ -]?\d{6}[ -]?\d{5})(?![\w-])",
    "iban": r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
    "personal": r"(?<![\w+-])(?:\+[1-9](?:[ ().-]{0,2}\d){8,14}|\d{3}-\d\d-\d{4}"
    r"|(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4})(?![\w-])",
}
_IDENTIFYING = re.compile("|".join(f"(?P<{kind}>{regex})" for kind, regex in _KINDS.items()))
_MAY_IDENTIFY = re.compile(r"[\d@]")
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_-]{20,}+")
_LONG_PART = re.compile(r"[A-Za-z0-9]{20,}+")
_TURN = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")
_HEX = re.compile(r"[0-9a-fA-F]+")
_MIXED_CASE = re.compile(r"[a-z][A-Z].*[a-z][A-Z]")
_NUMBERS = re.compile(r"(?<![0-9a-fA-F-])[a-fA-F-]*+\d[0-9a-fA-F.-]*+")


class Pseudonyms:
    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)
        self._cached = lru_cache(_MOST_CACHED)(self._replaced)

    def within(self, text: str) -> str:
        """The text without its credentials, and with a pseudonym for each address and key."""
        return self._cached(text) if len(text) <= _LONGEST_CACHED else self._replaced(text)

    def of(self, value: str) -> str:
        """For a whole value. An address gets the one that it has within a text."""
        if (found := _IDENTIFYING.fullmatch(value)) and (new := self._for_match(found)) != value:
            return new
        return PREFIX + self._word(value)

    def _replaced(self, text: str) -> str:
        text = _LONG_WORD.sub(self._unless_readable, redacted_text(text))
        return _IDENTIFYING.sub(self._for_match, text) if _MAY_IDENTIFY.search(text) else text

    def _unless_readable(self, match: re.Match[str]) -> str:
        """A path or a pod's name is judged part by part; base64 has the same separators."""
        if _MIXED_CASE.search(match[0]) and _is_random(match[0]) and not _has_hex_id(match[0]):
            return self.of(match[0])
        return _LONG_PART.sub(lambda p: self.of(p[0]) if _is_random(p[0]) else p[0], match[0])

    def _for_match(self, match: re.Match[str]) -> str:
        value, kind = match[0], match.lastgroup
        if kind == "email":
            return f"{self._word(value.replace('%40', '@'))}@example.invalid"
        digest = self._digest(value.replace("-", ".") if kind == "host" else value)
        digits = digest.hex()
        if kind in ("ipv4", "host"):
            address = ".".join(map(str, (240 | digest[0] % 15, *digest[1:4])))  # reserved
            is_anywhere = value.startswith("127.") or value == "0.0.0.0"
            return value if is_anywhere else address.replace(".", "-" if kind == "host" else ".")
        if kind == "ipv6":
            return f"2001:db8::1{digits[:3]}:2{digits[3:6]}"
        if kind == "mac":
            return f"02:{digest[:5].hex(':')}"
        if kind == "uuid":
            return "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:32]))
        if kind == "hex":  # a deploy names its commit by the first digits
            kept = value[:_SHORT_COMMIT] if len(value) == _COMMIT else ""
            return (kept + digits)[: len(value)]
        is_valid = kind == "personal" or (_is_card if kind == "card" else _is_iban)(value)
        return PREFIX + self._word(value) if is_valid else value

    def _word(self, value: str) -> str:
        """Values that differ only in their numbers still do, so their lines keep one shape."""
        shape = _NUMBERS.sub("0", value)
        letters = "".join(_LETTERS[one % len(_LETTERS)] for one in self._digest(shape)[:8])
        number = int.from_bytes(self._digest(value)[8:16]) % 10**8
        return letters if shape == value else f"{letters}{number:08}"

    def _digest(self, value: str) -> bytes:
        return hashlib.blake2b(value.encode(errors="replace"), key=self._key).digest()


def _has_hex_id(word: str) -> bool:
    return any(map(_HEX.fullmatch, _LONG_PART.findall(word)))


def _is_random(word: str) -> bool:
    """Names change between digits, small letters and capitals far less often than keys do."""
    return 4 * len(_TURN.findall(word)) >= len(word) and not _HEX.fullmatch(word)


def _is_card(text: str) -> bool:
    """Luhn's check."""
    digits = [int(one) for one in reversed(text) if one.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * one, 10)) for one in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(one, 36)) for one in compact[4:] + compact[:4])) % 97 == 1
