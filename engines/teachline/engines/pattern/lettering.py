"""Learns what reading by lines needs: an alphabet, and the print's size, contrast and polarity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teachline.engines.pattern.options import PatternOptions
from teachline.engines.pyramid import single_channel
from teachline.engines.samples import Samples
from teachline.engines.text.alphabet import Alphabet, build_alphabet, features_of
from teachline.engines.text.bands import SMALLEST_HEIGHT_PX
from teachline.engines.text.fonts import font_samples
from teachline.engines.text.glyphs import CENTRE_X
from teachline.engines.text.reader import Attempt, Layout, LineReader
from teachline.engines.text.specimens import Specimen, collect_specimens
from teachline.engines.text.stand_ins import stand_ins

MAX_HEIGHT_PX = 4000.0
_SMALLER, _LARGER = 0.7, 1.4
_FONT_HEIGHTS, _FONT_CONTRAST = (10.0, 500.0), 40.0
_EITHER: tuple[bool, ...] = (True, False)
# Reading looks for print of the first share of the taught contrast, then of the second.
_STRONG, _FAINT = 0.45, 0.125
# Specimens of one font correlate better than this with the others of their class.
_ONE_FONT = 0.93
# A false character that is as like a taught one as this cannot be ruled out.
_SAME_CHARACTER = 0.93


@dataclass(frozen=True, kw_only=True)
class Lettering:
    """The taught print."""

    alphabet: Alphabet
    heights: tuple[float, float]
    contrast: float
    # The taught polarities; True is dark print.
    darks: tuple[bool, ...]
    one_font: bool

    def layout(self, options: PatternOptions, *, takes_single: bool) -> Layout:
        """Return which lines a request looks for."""
        least = options.min_height_px or min(self.heights[0], options.max_height_px or np.inf)
        most = options.max_height_px or max(self.heights[1], least)
        others = tuple(not dark for dark in self.darks if (not dark) not in self.darks)
        orders = {
            "auto": (self.darks, others),
            "taught": (self.darks,),
            "reversed": (others or self.darks,),
            "both": (self.darks + others,),
        }
        contrasts = [max(5.0, share * self.contrast) for share in (_STRONG, _FAINT)]
        attempts = [
            Attempt(darks, float(contrast))
            for contrast in dict.fromkeys(
                [options.min_contrast] if options.min_contrast else contrasts
            )
            for darks in orders[options.polarity]
            if darks
        ]
        attempts.append(attempts[-1]._replace(darks=orders[options.polarity][0], thin=True))
        min_length = options.min_length or (1 if takes_single else 2)
        return Layout(heights=(least, most), min_length=min_length, attempts=attempts)


def learn_lettering(
    samples: Samples, options: PatternOptions
) -> tuple[Lettering | None, list[str]]:
    """Return the lettering, unless nothing taught has strokes, and the classifier's labels."""
    taught = collect_specimens(samples, options.channel)
    built_in = (
        [] if options.font == "none" else collect_specimens(font_samples(options.font), "grey")
    )
    labels = sorted({model.label for model in samples.models} | {one.label for one in built_in})
    if not (taught or built_in):
        return None, labels
    one_font = not built_in and _is_one_font(taught)
    specimens = taught + built_in if one_font or not taught else _helped(taught) + built_in
    heights, contrast, darks = _FONT_HEIGHTS, _FONT_CONTRAST, _EITHER
    if taught:
        seen = [one.height_px for one in taught]
        spread = 1.0 if one_font else 1.4
        least = _SMALLER * min(seen) * options.min_scale / spread
        most = _LARGER * max(seen) * options.max_scale * spread
        low, high = np.clip([least, most], SMALLEST_HEIGHT_PX, MAX_HEIGHT_PX).tolist()
        heights, contrast = (low, high), float(np.quantile([one.contrast for one in taught], 0.25))
        darks = tuple(sorted({one.dark for one in taught}, reverse=True))

    def lettering(chosen: Sequence[Specimen]) -> Lettering:
        alphabet = build_alphabet(chosen, labels)
        return Lettering(
            alphabet=alphabet, heights=heights, contrast=contrast, darks=darks, one_font=one_font
        )

    plain = lettering(specimens)
    false = _false_characters(plain, labels, samples, options)
    return lettering(specimens + false) if false else plain, labels


def _is_one_font(specimens: Sequence[Specimen]) -> bool:
    """Tell whether specimens are like the usual one of their class."""
    features, labels = features_of(specimens), np.array([one.label for one in specimens])
    likenesses = []
    for label in np.unique(labels):
        own = features[labels == label]
        if len(own) > 1:
            others = own.sum(axis=0) - own
            likenesses += (np.sum(own * others, axis=1) / np.linalg.norm(others, axis=1)).tolist()
    return not likenesses or bool(np.quantile(likenesses, 0.3) >= _ONE_FONT)


def _helped(taught: list[Specimen]) -> list[Specimen]:
    """Add plain forms of the taught characters, as more fonts will come than were taught.

    A label need not be the character that it names, so only forms like its specimens are added.
    """
    labels = np.array([one.label for one in taught])
    forms = stand_ins(sorted({label for label in labels.tolist() if len(label) == 1}))
    if not forms:
        return taught
    likenesses = features_of(forms) @ features_of(taught).T
    fitting = {
        form.label
        for form, row in zip(forms, likenesses, strict=True)
        if row[labels == form.label].max() > 0.8
    }
    return taught + [form for form in forms if form.label in fitting]


def _false_characters(
    lettering: Lettering, labels: Sequence[str], samples: Samples, options: PatternOptions
) -> list[Specimen]:
    """Return what is read, outside the mask, in the pictures that have no instance."""
    reader, layout = (
        LineReader(lettering.alphabet, labels),
        lettering.layout(options, takes_single=False),
    )
    marked = {instance.image for model in samples.models for instance in model.instances}
    false = []
    for index in sorted(set(range(len(samples.images))) - marked):
        image = samples.images[index]
        grey = single_channel(image.pixels, options.channel)
        for line in reader.find_lines(grey, layout, options.min_score, lambda: False)[0]:
            for glyph, scores in zip(line.cells.glyphs, line.cells.class_scores, strict=True):
                x, y = line.strip.course[int(glyph[CENTRE_X]), :2]
                row, column = np.clip(np.rint([y, x]), 0, np.subtract(grey.shape, 1)).astype(int)
                is_masked = image.mask is not None and image.mask[row, column]
                if options.min_score <= scores.max() < _SAME_CHARACTER and not is_masked:
                    usual_spread = line.cells.usual_spread
                    false.append(Specimen("", line.strip.ink, glyph, usual_spread))
    return false
