"""Spanish."""

from typing import ClassVar

from kitten_speech.text.normalize.locales import units
from kitten_speech.text.normalize.locales.context import NOWHERE, Context
from kitten_speech.text.normalize.locales.grammar import Form, Found
from kitten_speech.text.normalize.locales.romance import Romance
from kitten_speech.text.normalize.spans import compiled

_MASCULINE = """
    (?:día|mediodía|mapa|planeta|cometa|sofá|papá|tranvía|problema|tema|sistema|idioma|clima|poema|esquema|dilema)s?
    (?:síntoma|diploma|drama|fantasma|teorema|lema|aroma|pijama|emblema|ecosistema|.+grama|.+crata|.+nauta)s?
    (?:atleta|policía|guardia|colega|poeta|pirata|indígena|cura|espía|gorila|panda|.{3,}(?<!rev|trev|top|onqu)ista)s?
    (?:avi|cami|gui|gorri|escorpi|basti|embri|anfitri)(?:ón|ones) análisis paréntesis énfasis oasis
"""
_FEMININE = """
    .*[aá]s? .*i(?:ón|ones) .*[dt]ad(?:es)? .*tud(?:es)? .*umbres? .*(?:sis|itis) .*tri(?:z|ces) .+ies?(?<!pies?)
    (?:mano|foto|moto|radio|noche|tarde|calle|clase|llave|parte|frase|fuente|muerte|nave|nube|torre|base|fase|sede)s?
    (?:gente|mente|madre|carne|leche|ave|clave|corriente|fiebre|frente|suerte|serpiente|variante|vacante|tribu)s?
    (?:pirámide|catástrofe|hélice|índole|higiene|constante|patente|vertiente|liebre|élite|web|app|tablet)s?
    (?:mujer|flor|labor|red|pared|ley|piel|señal|cárcel|sal|catedral|sucursal|capital|vocal|postal|final)(?:es)?
    (?:ve|vo|lu|cru|nue|nari|perdi|pa)(?:z|ces) ra(?:íz|íces) raz(?:ón|ones) im(?:agen|ágenes) sart(?:én|enes) órdenes
"""
_PESO_REGIONS = ("MX", "AR", "CO", "CL", "UY", "DO", "CU")


class Spanish(Romance):
    decimal_word, point_word, plus_word = "coma", "punto", "más"
    range_word = score_word = "a"
    per_word, times_word, and_word = "por", "por", "y"
    with_cents = "{} con {}"
    names: ClassVar = {
        "dollar": "dólar|dólares",
        "USD": "dólar|dólares",
        "GBP": "libra|libras",
        "JPY": "yen|yenes",
        "INR": "rupia|rupias",
        "peso": "peso|pesos",
        "EUR": "euro|euros",
        "PEN": "sol|soles",
        "mass-tonne": "tonelada|toneladas",
        "energy-kilowatt-hour": "kilovatio hora|kilovatios hora",
    }
    cents: ClassVar = dict.fromkeys(("dollar", "USD", "peso", "MXN", "ARS", "BRL", "CAD"), "centavo|centavos") | {
        "EUR": "céntimo|céntimos",
        "PEN": "céntimo|céntimos",
        "GBP": "penique|peniques",
    }
    symbols: ClassVar = {"hs": units.HOUR, "hrs": units.HOUR, "seg": units.SECOND, "gr": "mass-gram", "S/": "PEN"}
    no_symbol = r"ha \p{L}+(?:[aií]do|to|cho|so)\b"
    scales: ClassVar = {"M": "millón|millones", "mill": "millón|millones", "k": "mil", "K": "mil"}
    scale_words = "mil_millones millones millón billones billón mil"
    large_numbers = "[mb]illón [mb]illones"
    abbreviations: ClassVar = {r"n\.?[º°] núm\. №": "número", r"pág\.": "página", r"págs\.": "páginas"}
    fractions: ClassVar = {
        "1/2": "un medio",
        "1/3": "un tercio",
        "2/3": "dos tercios",
        "1/4": "un cuarto",
        "3/4": "tres cuartos",
    }
    halves: ClassVar = {"masculine": "medio", "feminine": "media"}
    genders = (("masculine", _MASCULINE), ("feminine", _FEMININE), ("masculine", ".+"))
    adjectives = (
        "mil gran(?:des)? mejor(?:es)? peor(?:es)? mayor(?:es)? (?:princip|posib|simp|importan|diferen).+ breves?"
    )
    function_words = """
        a al ante antes bajo como con contra de del desde después durante en entre hacia hasta para por según sin sobre
        tras y e o u ni pero que si porque cuando mientras aunque donde pues más menos no ya también aún solo se le les
        me te nos os el la los las lo un una unos unas mis? tus? sus? est[aeo]s? es[aeo]s? much[ao]s? tod[ao]s?
        otr[ao]s? vari[ao]s algun[ao]s? cada es son era eran fue fueron será sería está están estaba ha han había hay
        hubo tiene tenía va pasa sale llega gana queda hoy ayer ahora aquí .+mos .+[aií]ó .+ó .
    """
    labels = """
        el del al número página capítulo artículo línea puerta sala habitación planta piso canal calle año versión tomo
        parte paso nivel grupo fila asiento andén vía opción figura tabla fórmula volumen acto libro título
    """
    connectors = "a y o u hasta"
    before_a_date = "el del al día fecha:? lunes martes miércoles jueves viernes sábado domingo"
    before_a_time = "(?:a|de|desde|hasta|son|es|sobre|entre|y|hacia)_las?"
    after_a_time = "horas hrs? hs h"
    before_a_telephone = (
        "tel tel[eé]fono tfno móvil celular fax whatsapp ll[aá]m.{1,6} marc[aá] marque (?:mi|su|tu|al)_número"
    )
    before_an_ordinal = "el del al su mi tu un"
    century = "(?:siglos?|s\\.)"
    queens = r"\w+a Isabel Leonor"

    def __init__(self, locale: str) -> None:
        super().__init__(locale)
        if self.region in _PESO_REGIONS:
            self.all_symbols["$"] = "peso"

    def forms(self) -> list[Form]:
        return [(r"(\d\d?)\.?(er|ᵉʳ|[rdtvnm][oa])\b", self._ordinal_with_letters), *super().forms()]

    def cardinal(self, value: int, context: Context) -> str | None:
        if value <= 24 and context.follows(self.before_a_time) and not self.counts(value, context):
            return self.spell(value, "cardinal-feminine")
        said = super().cardinal(value, context)
        if said and self.counts(value, context) and self.gender(context) == "feminine":
            return compiled(r"ientos(?!.*ill[oó]n)").sub("ientas", said)  # CLDR leaves those of the thousands
        return said

    def ordinal(self, value: int, gender: str, context: Context | None = None) -> str:
        said = super().ordinal(value, gender)
        if context and gender == "masculine" and self.counts(1, Context("", context.after.lower())):
            return compiled(r"(?<=primer|tercer)o$").sub("", said)
        return said

    def clock(self, hour: int, minute: int, context: Context) -> str:
        hours = self.spell(hour, "cardinal-feminine")
        if not minute:
            return self.join(hours, ("hora" if hour == 1 else "horas") if context.has_unit else "")
        return self.join(hours, "y" if minute < 10 or hour <= 12 else "", self.spell(minute))

    def _ordinal_with_letters(self, found: Found, context: Context) -> str:
        if found[2] in ("er", "ᵉʳ"):
            return self.ordinal(int(found[1]), "masculine", NOWHERE.with_unit("puesto"))
        return self.ordinal(int(found[1]), "feminine" if found[2].endswith("a") else "masculine")
