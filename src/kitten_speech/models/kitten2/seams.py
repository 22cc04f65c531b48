"""How the chunks of a text meet, as they do in kittenml."""

from kitten_speech.audio.join import Seams
from kitten_speech.audio.silence import loud_span

SEAMS = Seams(gap_s=0.16, trim=loud_span)
