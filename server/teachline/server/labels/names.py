"""Names of files and folders: which are pictures, and which every file system can hold."""

import re
import unicodedata
from itertools import chain, count

BACKGROUND, SCENES = "_background", "_scenes"
# How a file starts, and the endings that suit it, the usual one first.
_KINDS = {
    b"\x89PNG": ("png",),
    b"\xff\xd8": ("jpg", "jpeg", "jpe", "jfif"),
    b"BM": ("bmp", "dib"),
    b"II": ("tif", "tiff"),
    b"MM": ("tif", "tiff"),
    b"P": ("pnm", "pgm", "ppm", "pbm"),
}
# Pictures that cannot be read count too, so that they are refused, not skipped.
_ENDINGS = {*chain(*_KINDS.values()), "gif", "webp", "heic", "avif", "jp2", "jxl", "tga", "exr"}
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_UNSAFE_IN_FOLDER = re.compile(r'[<>:"/\\|?*%\ufffe\uffff]|^[._]|\.$')
# At up to four bytes a character, this stays under the usual 255 bytes.
_LONGEST_STEM = 50
_LONGEST_FOLDER_BYTES = 200


def is_picture_name(name: str) -> bool:
    """Tell whether a name ends as a picture's does."""
    _, dot, ending = name.rpartition(".")
    return bool(dot) and ending.lower() in _ENDINGS


def is_hidden(name: str) -> bool:
    """Tell whether a path is, or lies in, something that file managers hide."""
    return any(re.match(r"\.(?!\.?$)|__MACOSX$", part) for part in name.split("/"))


def file_name(path: str) -> str:
    """Return a path's last part. Some file systems store an accent apart from its letter."""
    return unicodedata.normalize("NFC", path.replace("\\", "/").rpartition("/")[2])


def percent_coded(text: str) -> str:
    """Return every character as percent codes."""
    return "".join(f"%{byte:02X}" for byte in text.encode())


class Names:
    """Gives out names that differ even where letter case and the form of accents do not count."""

    def __init__(self, *reserved: str) -> None:
        self._taken = set(map(_folded, reserved))

    def picture(self, name: str, start: bytes) -> str:
        """Return a file's name like a picture's own, with an ending that suits how it starts."""
        stem, ending = file_name(name), ""
        if is_picture_name(stem):
            stem, _, ending = stem.rpartition(".")
        suitable = next(endings for magic, endings in _KINDS.items() if start.startswith(magic))
        stem = re.sub(r"[^\w.-]", "_", stem)[:_LONGEST_STEM].strip(".-") or "picture"
        stem = self._first_free([f"_{stem}" if _DEVICE.match(stem) else stem])
        return f"{stem}.{ending if ending.lower() in suitable else suitable[0]}"

    def folder(self, label: str) -> str:
        """Return a folder's name that reads as the label, unless that would be too long."""
        plain = _UNSAFE_IN_FOLDER.sub(lambda found: percent_coded(found[0]), label)
        readable = not _DEVICE.match(plain) and unicodedata.is_normalized("NFC", plain)
        choices = [plain, percent_coded(label)] if readable else [percent_coded(label)]
        fitting = [one for one in choices if len(one.encode()) <= _LONGEST_FOLDER_BYTES]
        return self._first_free(fitting or [choices[0][:_LONGEST_STEM].rstrip(". ")])

    def _first_free(self, choices: list[str]) -> str:
        numbered = (f"{choices[0]}-{number}" for number in count(len(self._taken) + 1))
        name = next(one for one in chain(choices, numbered) if _folded(one) not in self._taken)
        self._taken.add(_folded(name))
        return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).upper().casefold()
