"""What lets the site work from a folder, with no server and no network: MathML and a search."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from pygments.formatters import HtmlFormatter

HERE = Path(__file__).parent
MATHS = re.compile(r'(?s)<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>')


def on_page_content(content, **_):
    def as_mathml(found):
        return convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline")

    return MATHS.sub(as_mathml, content)


def on_post_build(config):
    site = Path(config.site_dir)
    # A page opened from a folder may load scripts, but fetch no index and start no worker.
    index, search = (
        p.read_text("utf-8") for p in (site / "search/search_index.json", HERE / "search.js")
    )
    (site / "search/main.js").write_text(f"const index = {index};\n{search}", "utf-8")
    colours = HtmlFormatter(style="friendly", nobackground=True).get_style_defs(".highlight")
    (site / "manual.css").write_text(colours + (HERE / "manual.css").read_text("utf-8"), "utf-8")
