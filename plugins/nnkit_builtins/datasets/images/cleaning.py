"""One picture of handwriting, cleaned up: its main character and, of digits, all of them."""

from typing import NamedTuple

from nnkit import Array, Candidate, Shape
from nnkit_builtins.datasets.images import files
from nnkit_builtins.datasets.images.digits import candidates
from nnkit_builtins.datasets.images.handwriting import WORKING_SIDE, main_character, normalised
from nnkit_builtins.datasets.images.ink import SMALLEST_SIDE, find_ink
from nnkit_builtins.datasets.images.lines import Mark, find_lines, usual_height

FINER_SIDE = 1280  # for a second look
SMALL, SMALLEST = 45, 12  # heights of digits in pixels: too low for the first look, and for any


class Cleaned(NamedTuple):
    pixels: Array  # all black if it is blank
    candidates: list[Candidate]


def cleaned(source: files.Source, shape: Shape, finds_digits: bool) -> Cleaned:
    paper = getattr(source, "info", {}).get("paper")
    picture, lines, scale = files.read(source, WORKING_SIDE), list[list[Mark]](), 1.0
    ink = find_ink(picture, WORKING_SIDE, paper)
    pixels = normalised(ink and main_character(ink), shape)
    if not finds_digits:
        return Cleaned(pixels, [])
    side = files.longer_side(source)
    if ink:
        lines, scale = find_lines(ink), side / max(ink.values.shape)
    if paper is None and not pixels.any() and _height(lines) >= SMALL:  # a shadow or the desk
        lines = []
    looks_again = _height(lines) < SMALL and side > 1.3 * WORKING_SIDE
    if looks_again and (ink := find_ink(files.read(source, FINER_SIDE), FINER_SIDE, paper)):
        finer = find_lines(ink)
        if finer and _height(finer) < 3 * SMALL:  # else it has found a shadow
            lines, scale = finer, side / max(ink.values.shape)
    is_dust = paper is None and _height(lines) < SMALLEST
    found = [] if is_dust else [*candidates(lines, shape, scale)]
    if found and not pixels.any():
        pixels = found[0].pixels
    is_tile = max(picture.size) <= min(SMALLEST_SIDE, 1.5 * min(picture.size))
    return Cleaned(pixels, _as_one(found, pixels) if is_tile and found else found)


def _as_one(found: list[Candidate], pixels: Array) -> list[Candidate]:
    """A small square picture holds one digit, however noisy it is."""
    corners = [*zip(*(one.box for one in found), strict=True)]
    box = [*map(min, corners[:2]), *map(max, corners[2:])]
    return [Candidate(pixels, box, 0, 1, 0, True, min(one.least_confidence for one in found))]


def _height(lines: list[list[Mark]]) -> float:
    return usual_height([mark for line in lines for mark in line])
