"""What is text on a PDF's pages, and what is only part of their layout."""

import pytest
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas
from sample_books import outline

WEATHER = ["rain", "snow", "hail", "fog", "sun", "wind", "frost", "thaw"]


def read(folder, pages, watermark=""):
    """Each page is a list of (x, y, size, text), with y down from the top. Carets enclose what is raised."""
    canvas = Canvas(str(folder / "b.pdf"), A4)
    for lines in pages:
        for x, y, size, line in lines:
            text = canvas.beginText(x, 800 - y)
            for number, part in enumerate(line.split("^")):
                text.setFont("Times-Roman", 0.7 * size if number % 2 else size)
                text.setRise(0.35 * size if number % 2 else 0)
                text.textOut(part)
            text.setRise(0)
            canvas.drawText(text)
        canvas.setFont("Times-Roman", 40)
        canvas.rotate(45)
        canvas.drawString(300, 50, watermark)
        canvas.showPage()
    canvas.save()
    return outline(folder / "b.pdf")


def words(chapters):
    return " ".join(text for _, blocks in chapters for text in blocks)


def body(weather, x=60, top=100):
    lines = [f"All that day there was {weather} on the road,", f"and {weather} on the hills above it, and", f"more {weather} at home."]  # fmt: skip
    return [(x, top + 14 * row, 11, line) for row, line in enumerate(lines)]


def said(*lines):
    return " ".join(line[3] for each in lines for line in each)


@pytest.mark.parametrize(
    "furniture",
    [
        lambda number: [(60, 20, 14, "The Salt Road"), (500, 760, 14, str(number))],
        lambda number: [(560, 107, 9, str(number + 40))],
        lambda number: [(60, 760, 9, f"{2 * number}")],
    ],
    ids=["larger than the text", "beside the text", "two pages to a sheet"],
)
def test_heads_numbers_and_watermarks_are_not_spoken(furniture, tmp_path):
    pages = [body(weather) + furniture(number) for number, weather in enumerate(WEATHER, 1)]
    assert words(read(tmp_path, pages, "REVIEW COPY")) == said(*map(body, WEATHER))


def test_a_number_or_a_reply_at_a_pages_edge_is_text(tmp_path):
    pages = [body(weather) for weather in WEATHER * 2]
    pages[1].append((60, 142, 11, "1894."))
    for number in (3, 7, 11):
        pages[number] = [(60, 100, 11, "Yes."), *body("sleet", top=128)]
    for number, page in enumerate(pages):
        page[0] = (*page[0][:3], page[0][3].replace("All", "ABCDEFGHIJKLMNOP"[number]))
    assert words(read(tmp_path, pages)) == said(*pages)


def test_a_chapters_number_is_no_page_number(tmp_path):
    pages = [[*body(weather), (300, 760, 9, str(number))] for number, weather in enumerate(WEATHER, 1)]
    for chapter, number in enumerate((0, 3, 6), 1):
        pages[number].insert(0, (300, 60, 11, str(chapter)))
    assert [title for title, _ in read(tmp_path, pages)] == ["1", "2", "3"]


@pytest.mark.parametrize("size", [8, 11])
def test_a_note_under_a_column_does_not_cut_a_word(size, tmp_path):
    left = [*body("rain", top=600), (60, 642, 11, "And then^1^ there was an extra-"), (60, 700, size, "^1^ A note.")]
    right = [(320, 100, 11, "ordinary calm."), *body("sun", x=320, top=114), (320, 700, 11, "The end.")]
    text = words(read(tmp_path, [left + right]))
    assert "And then there was an extraordinary calm." in text
    assert text.endswith("The end. A note.")


def test_a_note_goes_on_over_the_page(tmp_path):
    first = [*body("rain"), (60, 142, 11, "So^1^ it was."), (60, 700, 8, "^1^ A note that is bro-")]
    second = [*body("sun"), (60, 690, 8, "ken in two.")]
    assert read(tmp_path, [first, second])[0][1][-1] == "A note that is broken in two."


def test_small_print_and_a_price_list_stay_where_they_are(tmp_path):
    first = [*body("rain"), (80, 150, 9, "12 men went out to sea.")]
    second = [(60, 100, 11, "Flour.......12"), (60, 114, 11, "Salt.......3"), *body("sun", top=128)]
    assert words(read(tmp_path, [first, second])) == said(first, second)


@pytest.mark.parametrize(("letter", "rest", "start"), [("T", "he day", "The day"), ("A", "day", "A day"), ("A", "ll day", "All day")])  # fmt: skip
def test_a_drop_cap_joins_its_word(letter, rest, start, tmp_path):
    page = [(60, 114, 36, letter), (90, 100, 11, f"{rest} was wet, they say,"), *body("rain", x=90, top=114)]
    assert words(read(tmp_path, [page])).startswith(f"{start} was wet")
