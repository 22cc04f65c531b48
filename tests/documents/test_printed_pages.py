"""What is text on a PDF's pages, and what is only part of their layout."""

import io

import pytest
from reportlab.lib.pagesizes import A4
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from sample_books import omitted, outline, picture

from kitten_speech.errors import RequestError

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
        lambda number: [(60, 20, 9, "The Salt Road"), (500, 760, 14, str(number))],
        lambda number: [(560, 107, 9, str(number + 40))],
        lambda number: [(60, 760, 9, f"{2 * number}")],
        lambda number: [(60, 20, 9, "THE SALT ROAD" if number % 2 else "Ada Marsh"), (300, 760, 9, f"- {number} -")],
        lambda number: [(60, 20, 11, "The Salt Road"), (500, 20, 11, str(number + 16))],
        lambda number: [(60, 760, 11, f"Annual Report 2024 - Page {number} of 8")],
        lambda number: [(60, 760, 9, f"{number} | Annual Report")],
        lambda number: [(300, 760, 9, f"{number}/8")],
        lambda number: [(300, 760, 9, ["i", "ii", "iii", "iv", "v", "1", "2", "3"][number - 1])],
    ],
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
    assert words(read(tmp_path, [first, second])) == said(first, second).replace(".......", ", ")


@pytest.mark.parametrize(("letter", "rest", "start"), [("T", "he day", "The day"), ("A", "day", "A day"), ("A", "ll day", "All day")])  # fmt: skip
def test_a_drop_cap_joins_its_word(letter, rest, start, tmp_path):
    page = [(60, 114, 36, letter), (90, 100, 11, f"{rest} was wet, they say,"), *body("rain", x=90, top=114)]
    assert words(read(tmp_path, [page])).startswith(f"{start} was wet")


@pytest.mark.parametrize(
    ("y", "size", "has_numbers"),
    [(20, 9, True), (20, 11, False), (20, 24, False), (180, 11, False), (760, 9, False), (760, 11, True)],
)
@pytest.mark.parametrize(
    "lines",
    [
        ["Your test was negative.", "Your test was negative.", "Your test was positive.", "Your test was negative."],
        ["Result: clear", "Result: clear", "Result: repeat", "Result: clear"],
        ["PASS", "FAIL", "PASS", "FAIL"],
        ["Step 1", "Step 2", "Step 3", "Step 4"],
        ["Safety Lesson 1", "Safety Lesson 2", "Safety Lesson 3", "Safety Lesson 4"],
        ["Question 1 of 4", "Question 2 of 4", "Question 3 of 4", "Question 4 of 4"],
        ["1 - Unpack it", "2 - Plug in", "3 - Turn on", "4 - Wait"],
        ["Invoice 1001", "Invoice 1002", "Invoice 1003", "Invoice 1004"],
        ["450", "320", "321", "75"],
        ["$1", "$2", "$3", "$4"],
        ["7/10", "9/10", "4/10", "7/10"],
        ["1914", "1915", "1916", "1917"],
    ],
    ids=lambda lines: lines[0],
)
def test_what_differs_from_page_to_page_is_text(lines, y, size, has_numbers, tmp_path):
    pages = [[*body(weather), (60, y, size, line)] for weather, line in zip(WEATHER, lines, strict=False)]
    numbers = [[(300, 785, 8, str(number))] if has_numbers else [] for number in range(1, 5)]
    assert words(read(tmp_path, [page + number for page, number in zip(pages, numbers, strict=True)])) == said(*pages)


@pytest.mark.parametrize(
    ("line", "times"),
    [
        ((60, 180, 11, "Your test was negative."), 8),
        ((60, 760, 11, "Balance due: 450"), 8),
        ((60, 20, 11, "Take one tablet a day."), 8),
        ((60, 760, 8, "Do not exceed the stated dose."), 1),
        ((60, 20, 9, "Account 4471"), 1),
        ((60, 20, 14, "The Salt Road"), 1),
    ],
)
def test_a_line_that_every_page_has_is_said_unless_it_is_only_a_title(line, times, tmp_path):
    pages = [[*body(weather), line, (300, 785, 8, str(number))] for number, weather in enumerate(WEATHER, 1)]
    assert words(read(tmp_path, pages)).count(line[3]) == times


def test_heads_in_the_middle_of_a_sentence_are_not_spoken(tmp_path):
    def page(number, chapter):
        lines = [f"then {WEATHER[number]} came. It was", f"a long day of {WEATHER[number]} for the men, and"]
        return [(60, 100 + 14 * row, 11, line) for row, line in enumerate(lines)], (60, 20, 11, chapter)

    chapters = [page(number, "Leaving home" if number < 5 else "Arriving") for number in range(8)]
    pages = [[head, *text] for text, head in chapters]
    pages[0][0], pages[5][0] = (60, 60, 18, "Leaving home"), (60, 60, 18, "Arriving")
    assert words(read(tmp_path, pages)) == said(*([line for line in page if line[1] > 20] for page in pages))
    assert omitted(tmp_path / "b.pdf")[0] == ("Leaving home", "running head or foot")


def test_a_books_title_that_takes_turns_with_its_chapters_is_not_spoken(tmp_path):
    pages = [listing(f"then {each} came. It was", f"a long day of {each} for the men, and") for each in WEATHER]
    pages[0].insert(0, (60, 60, 18, "Rain"))
    pages[4].insert(0, (60, 60, 18, "Sun"))
    heads = ["", "2 THE SALT ROAD", "RAIN 3", "4 THE SALT ROAD", "", "6 THE SALT ROAD", "SUN 7", "8 THE SALT ROAD"]
    printed = [[(60, 20, 9, head), *page] for head, page in zip(heads, pages, strict=True)]
    assert words(read(tmp_path, printed)) == said(*pages)


def listing(*lines):
    return [(60, 100 + 16 * row, 11, line) for row, line in enumerate(lines)]


CHAPTERS = [[(60, 60, 18, title), *body(weather)] for title, weather in (("Soup", "rain"), ("Fish", "sun"))]


@pytest.mark.parametrize("dots", [" .......... ", "..........", " . . . . . . ", " ……… "])
@pytest.mark.parametrize(
    "rows",
    [
        [("Amount due", "450")],
        [("Coffee", "2"), ("Sandwich", "3"), ("2 eggs", "$4.50")],
        [("Soup", "7"), ("Fish", "8")],
        [("Soup", "2"), ("Fish", "12")],
    ],
)
@pytest.mark.parametrize("heading", ["Prices", "Contents"])
def test_dots_lead_to_an_amount(heading, rows, dots, tmp_path):
    read(tmp_path, [listing(heading, *(dots.join(row) for row in rows)), *CHAPTERS])
    assert outline(tmp_path / "b.pdf")[0][1] == [heading, *(", ".join(row) for row in rows)]


def test_dots_that_lead_to_the_pages_of_their_titles_are_not_spoken(tmp_path):
    contents = listing("Contents", "1. Soup ........ 2", "2. Fish ........ 3", "Price ........ 25")
    assert words(read(tmp_path, [contents, *CHAPTERS])) == f"Price, 25 {said(*CHAPTERS)}"
    assert {reason for _, reason in omitted(tmp_path / "b.pdf")} == {"table of contents"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("So (a+b)^2^ is 9.", "So (a+b)^2 is 9."),
        ("It has 40 meters^2^ of floor.", "It has 40 meters^2 of floor."),
        ("Add 1^1^/2 cups.", "Add 1 1/2 cups."),
        ("^3^/4 of them left.", "3/4 of them left."),
        ("It costs $19^99^ today.", "It costs $19.99 today."),
        ("^14^C decays, and so does ^40^K.", "14 C decays, and so does 40 K."),
        ("2^100^", "2^100"),
        ("It was so.^7^ On the 2^nd^ day", "It was so. On the 2nd day"),
    ],
)
def test_raised_figures(line, expected, tmp_path):
    assert words(read(tmp_path, [listing(line)])) == expected


def test_a_raised_figure_is_a_mark_where_the_page_has_its_note(tmp_path):
    page = [*listing("It stood at 48,310^2^ on 5 km^2^ of land."), (60, 700, 8, "^2^ With students.")]
    assert words(read(tmp_path, [page])) == "It stood at 48,310 on 5 km^2 of land. With students."
    assert omitted(tmp_path / "b.pdf") == [("2", "note mark")]


def test_small_print_keeps_the_number_that_it_starts_with(tmp_path):
    page = [*body("rain"), (60, 700, 8, "2 Tablets a day at most.")]
    assert words(read(tmp_path, [page])) == said(page)


def test_the_figures_of_a_row_stay_apart(tmp_path):
    page = [(x, y, 11, cell) for y, row in ((100, "North 20 5"), (114, "South 40 8")) for x, cell in zip((60, 160, 220), row.split(), strict=True)]  # fmt: skip
    assert read(tmp_path, [page])[0][1] == ["North, 20, 5", "South, 40, 8"]


@pytest.mark.parametrize(("y", "size", "label", "first"), [(760, 11, "Total Due", 41), (760, 9, "Tablets a week", 1), (170, 11, "", 1)])  # fmt: skip
def test_an_amount_that_counts_up_by_chance_is_text(y, size, label, first, tmp_path):
    pages = [
        [*body(WEATHER[at], top=40), (60, y - 60, size, label), (400, y - 60, size, str(first + at))] for at in range(3)
    ]
    blocks = [text for _, texts in read(tmp_path, pages) for text in texts]
    assert all(f"{label}, {first + at}".strip(", ") in blocks for at in range(3))


LEFT = ["The ferry left the quay", "an hour late because the", "fog had not yet lifted", "from the narrow sound."]
RIGHT = ["A school of porpoises", "followed the boat as far", "as the last red buoy."]


@pytest.mark.parametrize("offset", [0, 9])
@pytest.mark.parametrize("columns", [[LEFT, RIGHT], [RIGHT, LEFT], [LEFT, RIGHT, LEFT]])
def test_columns_that_are_stored_row_by_row(columns, offset, tmp_path):
    cells = [
        (60 + 170 * at, 100 + 14 * row + offset * (at % 2), 11, line)
        for at, column in enumerate(columns)
        for row, line in enumerate(column)
    ]
    wide = "This line runs across the whole page, above and below all of its columns, from side to side."
    page = [(60, 80, 11, wide), *sorted(cells, key=lambda cell: cell[1]), (60, 175, 11, wide)]
    assert words(read(tmp_path, [page])) == f"{wide} {said(cells)} {wide}"


@pytest.mark.parametrize(
    "rows",
    [
        [("Field", "Crop"), ("North", "Barley"), ("South", "Winter oats")],
        [("the north field", "left to lie fallow"), ("the south field", "sown with oats"), ("the far meadow", "cut for hay")],
        [("Turn the key.", "The lamp is lit."), ("Press the pedal.", "The belt will move."), ("Let it go.", "The belt stops.")],
    ],
)  # fmt: skip
def test_the_words_of_a_table_stay_in_their_rows(rows, tmp_path):
    page = [(x, 100 + 14 * at, 11, cell) for at, row in enumerate(rows) for x, cell in zip((60, 230), row, strict=True)]
    assert read(tmp_path, [page])[0][1] == [", ".join(row) for row in rows]


def test_a_table_that_is_stored_column_by_column_is_read_by_rows(tmp_path):
    columns = {60: ["Item", "Green tea", "Black tea"], 150: ["North", "60", "70"], 210: ["South", "3", "4"]}
    page = [(x, 100 + 14 * at, 11, cell) for x, column in columns.items() for at, cell in enumerate(column)]
    assert read(tmp_path, [page])[0][1] == ["Item, North, South", "Green tea, 60, 3", "Black tea, 70, 4"]


def test_the_headings_of_columns_that_are_flush_right_stay_apart(tmp_path):
    rows = [["Team", "Won", "Lost"], ["Rovers", "20", "6"], ["United", "30", "2"]]
    page = [
        (right - stringWidth(cell, "Times-Roman", 11), 100 + 14 * at, 11, cell)
        for at, row in enumerate(rows)
        for right, cell in zip((90, 123, 153), row, strict=True)
    ]
    assert read(tmp_path, [page])[0][1] == [", ".join(row) for row in rows]


def test_a_raised_figure_after_a_small_number_is_a_mark_if_its_note_has_no_other(tmp_path):
    note = (60, 700, 8, "^2^ With students.")
    assert (
        words(read(tmp_path, [[*listing("It stood at 310^2^ then."), note]])) == "It stood at 310 then. With students."
    )
    assert "12^2" in words(read(tmp_path, [[*listing("It is 12^2^ in all.^2^"), note]]))


def test_a_poems_line_numbers_are_not_spoken(tmp_path):
    lines = listing(*(f"and there was {weather} on the road" for weather in WEATHER * 2))
    page = [
        each for at, line in enumerate(lines, 1) for each in [line, (300, line[1], 11, str(at))][: 1 + (at % 5 == 0)]
    ]
    assert words(read(tmp_path, [page])) == said(lines)


@pytest.mark.parametrize(
    ("captions", "size", "is_a_scan"),
    [(["The duck woke.", "", "She swam."], 11, False), (["Duck", "Pond"], 24, False), (["Scanned by Acme."] * 3, 16, True), (["Scanned by Acme"], 8, True)],
)  # fmt: skip
def test_a_picture_book_is_no_scan(captions, size, is_a_scan, tmp_path):
    canvas = Canvas(str(tmp_path / "b.pdf"), A4)
    for caption in captions:
        canvas.drawImage(ImageReader(io.BytesIO(picture())), 0, 0, *A4)
        canvas.setFont("Times-Roman", size)
        canvas.drawString(60, 60, caption)
        canvas.showPage()
    canvas.save()
    if is_a_scan:
        with pytest.raises(RequestError, match="may be a scan"):
            outline(tmp_path / "b.pdf")
    else:
        assert words(outline(tmp_path / "b.pdf")) == " ".join(filter(None, captions))
