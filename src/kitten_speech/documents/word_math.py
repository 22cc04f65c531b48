"""Writes Word's equations as LaTeX, which the reader of texts knows how to say."""

from xml.etree.ElementTree import Element

M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
# For each construct: its LaTeX, and the names of the children that fill it.
_FORMS = {
    "f": (r"\frac{{{}}}{{{}}}", "num", "den"),
    "sSup": ("{{{}}}^{{{}}}", "e", "sup"),
    "sSub": ("{{{}}}_{{{}}}", "e", "sub"),
    "sSubSup": ("{{{}}}_{{{}}}^{{{}}}", "e", "sub", "sup"),
    "limLow": ("{}_{{{}}}", "e", "lim"),
    "func": ("{} {}", "fName", "e"),
}
ESCAPES = str.maketrans({each: f"\\{each}" for each in "{}%$&#"})
_OPERATORS = {"\u2211": r"\sum", "\u220f": r"\prod", "\u222b": r"\int"}


def latex(element: Element | None) -> str:
    if element is None:
        return ""

    def child(name: str) -> str:
        return latex(element.find(M + name))

    def setting(name: str, default: str) -> str:
        found = element.find(f"{element.tag}Pr/{M}{name}")
        return default if found is None else found.get(f"{M}val", default)

    match element.tag.removeprefix(M):
        case "t":
            return (element.text or "").translate(ESCAPES)
        case name if name in _FORMS:
            form, *children = _FORMS[name]
            return form.format(*map(child, children))
        case "rad":
            degree = child("deg")
            return rf"\sqrt[{degree}]{{{child('e')}}}" if degree else rf"\sqrt{{{child('e')}}}"
        case "d":
            terms = setting("sepChr", ",").join(map(latex, element.findall(f"{M}e")))
            return setting("begChr", "(").translate(ESCAPES) + terms + setting("endChr", ")").translate(ESCAPES)
        case "nary":
            operator = setting("chr", "\u222b")
            limits = (f"{mark}{{{text}}}" for mark, text in (("_", child("sub")), ("^", child("sup"))) if text)
            return f"{_OPERATORS.get(operator, operator)}{''.join(limits)} {child('e')}"
        case "m" | "mr" | "eqArr":
            return ", ".join(filter(None, map(latex, element)))
    return "".join(map(latex, element))
