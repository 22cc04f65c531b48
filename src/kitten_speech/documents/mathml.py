"""Writes a page's formulas as LaTeX, which the reader of texts knows how to say."""

import regex
from bs4 import Tag

from kitten_speech.documents.html_tree import has_class
from kitten_speech.documents.word_math import ESCAPES

_FORMS = {
    "mfrac": r"\frac{{{0}}}{{{1}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    "msup": "{{{0}}}^{{{1}}}",
    "msub": "{{{0}}}_{{{1}}}",
    "msubsup": "{{{0}}}_{{{1}}}^{{{2}}}",
    "mover": r"\overset{{{1}}}{{{0}}}",
    "munder": "{{{0}}}_{{{1}}}",
    "munderover": "{{{0}}}_{{{1}}}^{{{2}}}",
}
_UNSEEN = ("annotation", "annotation-xml", "mphantom")
_FUNCTIONS = ("sin", "cos", "tan", "cot", "sec", "csc", "log", "ln", "lim", "exp", "det", "min", "max")
_SIGNS = ESCAPES | str.maketrans(
    {"\\": r"\setminus", "_": r"\_", "^": r"\text{^}", "\u203e": "\u00af", "\u02c6": r"\text{^}"}
    | dict.fromkeys("\u2061\u2062\u2063\u2064")  # the invisible operators
)
_FORMULA_CLASS = regex.compile(r"(?:la)?tex|math|mwe-math-.*|.*-(?:formula|equation)")
_LOOKS_LIKE_LATEX = regex.compile(r"(?<!:)\\(?:displaystyle|textstyle|[dt]?frac|sqrt|sum|int)\b|[\^_]\{")
_DELIMITERS = regex.compile(r"^(?:\$+|\\[(\[])|(?:\$+|\\[)\]])$")


def is_mathml(tag: Tag) -> bool:
    return _name(tag) == "math"


def holds_only_mathml(tag: Tag) -> bool:
    """Tell whether this is a formula, or its wrapper. Wikis hide that from the eye, and show a picture of it."""
    while not is_mathml(tag):
        content = [each for each in tag.contents if isinstance(each, Tag) or str(each).strip()]
        if len(content) != 1 or not isinstance(content[0], Tag):
            return False
        tag = content[0]
    return True


def formula_of(tag: Tag) -> str | None:
    """Return the LaTeX of MathML, of MathJax's script, or of a formula's picture. None for any other element."""
    if is_mathml(tag):
        source = tag.find(lambda each: _name(each) == "annotation" and "tex" in str(each.get("encoding")).lower())
        says_only_meaning = tag.find(lambda each: _name(each) in ("mi", "mn", "mo", "mtext")) is None
        written = source.get_text() if source else str(tag.get("alttext", ""))
        return written if written and says_only_meaning else _latex(tag)
    if tag.name == "script" and str(tag.get("type")).startswith("math/tex"):
        return tag.get_text()
    if tag.name == "img" and (written := str(tag.get("alt", "")).strip()):
        is_tagged = has_class(tag, _FORMULA_CLASS) and not regex.search(r"(?<![\\\p{L}])\p{L}{4}", written)
        return _DELIMITERS.sub("", written) if is_tagged or _LOOKS_LIKE_LATEX.search(written) else None
    return None


def _name(tag: Tag) -> str:
    return tag.name.rpartition(":")[2]


def _latex(tag: Tag) -> str:
    name = _name(tag)
    parts = []
    for child in tag.contents:  # a loop takes one frame of the stack for each level, and a page may nest 400 deep
        if isinstance(child, Tag) and _name(child) not in _UNSEEN:
            parts.append(_latex(child))
        elif not isinstance(child, Tag) and (text := " ".join(str(child).split())):
            parts.append(_token(text, is_text=name in ("mtext", "ms")))
    match name:
        case "mfrac" if len(parts) == 2 and regex.fullmatch(r"0[a-z]*", str(tag.get("linethickness"))):
            return r"\binom{{{}}}{{{}}}".format(*parts)
        case _ if name in _FORMS and len(parts) == (3 if "{2}" in _FORMS[name] else 2):
            return _FORMS[name].format(*parts)
        case "msqrt":
            return rf"\sqrt{{{' '.join(parts)}}}"
        case "mfenced":
            opening, closing = (str(tag.get(*each)).translate(ESCAPES) for each in (("open", "("), ("close", ")")))
            separator = str(tag.get("separators", ",")).strip()[:1].translate(ESCAPES)
            return f"{opening} {f' {separator} '.join(parts)} {closing}"
        case "mtable":
            return " ; ".join(parts)
        case "mtr" | "mlabeledtr":
            return " , ".join(filter(None, parts))
    return " ".join(filter(None, parts))


def _token(text: str, *, is_text: bool) -> str:
    if text in _FUNCTIONS:
        return f"\\{text}"
    if is_text or (len(text) > 1 and text.isalpha()):
        return r"\text{" + regex.sub(r"[{}\\]", " ", text) + "}"
    return text.translate(_SIGNS)
