"""Hindi."""

from typing import ClassVar

from kitten_speech.text.normalize.locales import units
from kitten_speech.text.normalize.locales.context import Context
from kitten_speech.text.normalize.locales.grammar import Form, Found, Grammar

_FIRST_ORDINALS = {1: "पहल", 2: "दूसर", 3: "तीसर", 4: "चौथ", 6: "छठ"}
_HALF_PAST = {1: "डेढ़", 2: "ढाई"}


class Hindi(Grammar):
    minus_word, plus_word = "माइनस", "प्लस"
    decimal_word = point_word = "दशमलव"
    range_word, per_word = "से", "प्रति"
    names: ClassVar = {
        "INR": "रुपया|रुपये",
        "dollar": "डॉलर",
        "GBP": "पाउंड",
        units.HOUR: "घंटा|घंटे",
        units.DEGREE: "डिग्री",
        "speed-kilometer-per-hour": "किलोमीटर प्रति घंटा",
    }
    cents: ClassVar = {"INR": "पैसा|पैसे", "dollar": "सेंट", "USD": "सेंट", "EUR": "सेंट"}
    symbols: ClassVar = dict.fromkeys(("Rs", "रु", "रु॰"), "INR") | {
        "किमी/घंटा": "speed-kilometer-per-hour",
        "किमी": "length-kilometer",
        "कि.मी.": "length-kilometer",
        "सेमी": "length-centimeter",
        "मिमी": "length-millimeter",
        "किग्रा": "mass-kilogram",
    }
    scale_words = "लाख_करोड़ हज़ार हजार लाख करोड़ अरब मिलियन बिलियन"
    fractions: ClassVar = {"1/2": "आधा", "1/3": "एक तिहाई", "2/3": "दो तिहाई", "1/4": "एक चौथाई", "3/4": "तीन चौथाई"}
    after_a_time = "बजे"
    before_a_telephone = "फ़ोन फोन मोबाइल नंबर कॉल"
    says_years_in_hundreds = True

    def forms(self) -> list[Form]:
        return [(r"(\d{1,4}) ?-?(?:व(ाँ|ां|ीं|ें)|[लरथठ]([ाीे]))(?![\p{L}\p{M}])", self._ordinal)]

    def counts(self, value: int, context: Context) -> bool:
        return False  # no number agrees with its noun

    def year_in_hundreds(self, year: int, context: Context) -> str:
        centuries, rest = divmod(year, 100)
        return self.join(self.spell(centuries), "सौ", self.spell(rest) if rest else "")

    def clock(self, hour: int, minute: int, context: Context) -> str:
        if not minute:
            return f"{self.spell(hour)} बजे"
        if minute in (15, 30, 45) and 0 < hour <= 12:
            quarters = {15: f"सवा {self.spell(hour)}", 45: f"पौने {self.spell(hour % 12 + 1)}"}
            return f"{quarters.get(minute) or _HALF_PAST.get(hour) or f'साढ़े {self.spell(hour)}'} बजे"
        says_when = context.has_unit and context.next_word and not context.precedes("से तक पर के का की हैं? थे")
        return self.join(self.spell(hour), "बजकर", self.spell(minute), "मिनट", "पर" if says_when else "")

    def _ordinal(self, found: Found, context: Context) -> str:
        value, ending = int(found[1]), found[2] or found[3]
        return _FIRST_ORDINALS[value] + ending[0] if value in _FIRST_ORDINALS else f"{self.spell(value)}व{ending}"
