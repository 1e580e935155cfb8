"""Hard pictures of digits, made by redrawing MNIST's test digits with other pens on other paper."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

KINDS = [
    "photo", "coloured", "squared", "ruled", "shadow", "faint", "thin", "marker", "corner",
    "specks", "desk", "chalk", "transparent", "white-on-transparent", "palette", "16-bit", "exif",
]  # fmt: skip


def pen_strokes(digit, size, pen):
    """The digit's middle lines, `size` pixels tall and `pen` wide, from 0 to 1."""
    smooth = Image.fromarray(digit.reshape(28, 28)).resize((112, 112), Image.Resampling.BICUBIC)
    mask = np.pad(np.asarray(smooth) > 110, 1)
    for turn in range(40):  # Zhang and Suen's thinning
        around = [
            np.roll(mask, by, (0, 1))
            for by in ((1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1))
        ]
        count = np.sum(around, axis=0)
        crossings = np.sum(
            [~a & b for a, b in zip(around, around[1:] + around[:1], strict=True)], axis=0
        )
        north, east, south, west = np.roll(around[::2], 2 * (turn % 2), axis=0)
        mask &= ~((count >= 2) & (count <= 6) & (crossings == 1) & ~(east & south & (north | west)))
    scale = size / 80
    image = Image.new("L", (round(114 * scale),) * 2)
    draw = ImageDraw.Draw(image)
    for y, x in np.argwhere(mask):
        for dy, dx in np.argwhere(mask[y - 1 : y + 2, x - 1 : x + 2]) - 1:
            draw.line([x * scale, y * scale, (x + dx) * scale, (y + dy) * scale], 255, pen)
        draw.circle((x * scale, y * scale), pen / 2 - 0.5, 255)
    return image


def write(folder, digit, kind, seed, size=(900, 700)):
    """Save one picture of this kind, and return its path. With no digit, the page is blank."""
    rng, (_, height) = np.random.default_rng(seed), size
    tall = round(height * (0.2 if kind == "corner" else rng.uniform(0.3, 0.6)))
    pen = {"thin": 2, "marker": tall // 6}.get(kind, max(3, round(tall * rng.uniform(0.02, 0.06))))
    page = Image.new("L", size)
    if digit is not None:
        strokes = pen_strokes(digit, tall, pen)
        place = rng.choice([0.03, 0.97], 2) if kind == "corner" else rng.uniform(0.25, 0.75, 2)
        page.paste(
            strokes,
            tuple(round(at * (side - strokes.width)) for at, side in zip(place, size, strict=True)),
        )
    return _saved(page, folder, kind, seed, rng)


def write_sheet(folder, digits, kind, seed, crowded=False, size=(1400, 1000)):
    """Save one to four sloping lines of these digits. Returns the path, and each line's length.

    On a `crowded` sheet, about one digit in ten overlaps the one before it.
    """
    rng, page, lengths = np.random.default_rng(seed), Image.new("L", size), []
    tall = round(size[1] * rng.choice([0.035, 0.06, 0.1, 0.14]))
    pen = max(2, round(tall * {"thin": 0.03, "marker": 0.13}.get(kind, rng.uniform(0.04, 0.09))))
    slope, spacing, y = rng.uniform(-0.05, 0.05), rng.choice([0.12, 0.25, 0.5]), 0.12 * size[1]
    for _ in range(rng.integers(1, 5)):
        x, count = size[0] * rng.uniform(0.12, 0.2), rng.integers(2, 7)
        for digit in digits[sum(lengths) :][:count]:
            strokes = pen_strokes(digit, tall * rng.uniform(0.88, 1.12), pen)
            strokes = strokes.crop(strokes.getbbox())
            top = y + slope * x + (tall - strokes.height) / 2 + tall * rng.normal(0, 0.04)
            page.paste(255, (round(x), round(top)), strokes)
            x += strokes.width + tall * spacing * rng.uniform(-0.2 if crowded else 0.5, 2)
        lengths.append(count)
        y += tall * rng.uniform(1.3, 1.45)
    return _saved(page, folder, kind, seed, rng), lengths


def _saved(page, folder, kind, seed, rng):
    size = page.size
    path = folder / f"{kind}-{seed}.{'png' if kind in KINDS[-5:-1] else 'jpg'}"
    if "transparent" in kind:
        picture = Image.new("RGBA", size, "white" if "white" in kind else "black")
        picture.putalpha(page)
    else:
        pixels = _photographed(np.asarray(page)[..., None] / 255, kind, rng)
        picture = Image.fromarray(pixels.astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.7))
    exif = Image.Exif()
    if kind == "palette":
        picture = picture.quantize(32)
    elif kind == "16-bit":
        picture = Image.fromarray(np.asarray(picture.convert("L")).astype(np.uint16) * 257)
    elif kind == "exif":
        picture, exif[0x0112] = picture.rotate(90, expand=True), 6
    picture.save(path, exif=exif)
    return path


def _photographed(ink, kind, rng):
    height, width = ink.shape[:2]
    y, x = np.mgrid[:height, :width][..., None].astype(np.float32)
    paper, pen = np.full(3, rng.uniform(170, 240)), np.array([25, 30, rng.uniform(30, 130)])
    if kind == "coloured":
        paper, pen = rng.permutation([240, 215, 120]), rng.permutation([170, 20, 30])
    elif kind == "faint":
        pen = paper * 0.84
    elif kind == "chalk":
        paper, pen = np.array([35, 60, 45]), np.full(3, 220)
    sheet = np.ones((height, width, 3)) * paper
    tilt, gap = rng.uniform(-0.12, 0.12), height / rng.uniform(6, 16)
    for across in {"squared": [y + tilt * x, x - tilt * y], "ruled": [y + tilt * x]}.get(kind, []):
        sheet = np.where(across % gap < height / 260, paper * [0.55, 0.65, 0.8], sheet)
    if kind == "specks":
        for spot_y, spot_x, radius in rng.uniform(0, [height, width, 4], (40, 3)):
            sheet[np.hypot(y - spot_y, x - spot_x)[..., 0] < radius] = 40
    if kind == "desk":
        beyond = (abs(x - width / 2 + tilt * y / 2) > 0.44 * width) | (
            y - tilt * x / 2 > 0.96 * height
        )
        sheet = np.where(beyond, [80, 55, 35], sheet)
    light = 1 - rng.uniform(0, 0.3) * x / width - rng.uniform(0, 0.2) * (y / height - 0.5) ** 2
    if kind == "shadow":
        angle = rng.uniform(0, 2 * np.pi)
        edge = (x - width / 2) * np.cos(angle) + (y - height / 2) * np.sin(angle)
        light *= 0.72 + 0.28 * np.tanh(edge / rng.uniform(4, 60))
    return ((sheet + ink * (pen - sheet)) * light + rng.normal(0, 4, (height, width, 1))).clip(
        0, 255
    )


def text_of(labels, lengths):
    lines = np.split(labels[: sum(lengths)], np.cumsum(lengths)[:-1])
    return " ".join("".join(map(str, line)) for line in lines)


def edits(text, wanted):
    """Levenshtein's distance."""
    row = list(range(len(wanted) + 1))
    for i, own in enumerate(text, 1):
        above, row = row, [i]
        for j, other in enumerate(wanted):
            row.append(min(above[j] + (own != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]
