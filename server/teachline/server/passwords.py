"""Keeps the passwords of camera addresses out of replies and logs."""

import re

HIDDEN = "***"
# A password may itself hold any sign, so all up to the last @ counts.
_BEFORE_HOST = re.compile(r"(\w:/+[^:]*:).*(?=@)", re.DOTALL)
_AS_ARGUMENT = re.compile(r"((?:pass|pw|token|secret|auth|key)\w{0,16}=)[^&;\s]*", re.IGNORECASE)
# Longer text is cut, which bounds the time that the patterns take.
_LONGEST_TEXT = 4096


def hide_passwords(text: str) -> str:
    """Return text without the passwords of any URL in it."""
    if len(text) > _LONGEST_TEXT and ":/" in text:
        return text[: min(_LONGEST_TEXT, text.index(":/"))] + HIDDEN
    start = text.find(":/")
    if start < 0:
        return text
    text = _BEFORE_HOST.sub(rf"\1{HIDDEN}", text)
    return text[:start] + _AS_ARGUMENT.sub(rf"\1{HIDDEN}", text[start:])
