from hypothesis import given
from hypothesis import strategies as st
from rich.cells import set_cell_size

from parsewatch.dashboard.charts import category_color
from parsewatch.dashboard.shortening import told_apart
from parsewatch.diagnosis.taxonomy import CATEGORIES

PARTS = st.sampled_from(["课程信息抽取流水线", "invoice_extraction_", "a", "b", " ", "北", "南"])


@given(st.lists(st.lists(PARTS, min_size=1).map("".join), unique=True))
def test_no_two_names_get_one_label(names):
    assert len(set(told_apart(names))) == len(names)


def test_names_that_differ_at_the_end_differ_in_what_a_box_shows():
    names = [f"{start}{end}" for start in ("课程信息抽取流水线", "invoice_lines_v") for end in "12"]
    assert len({set_cell_size(label, 14) for label in told_apart(names)}) == 4


def test_a_name_that_is_like_no_other_stays_whole():
    names = ["course_information_extraction", "invoice_lines_v1", "tickets"]
    assert told_apart(names) == names


def test_each_category_has_a_colour_of_its_own():
    assert len(set(map(category_color, CATEGORIES))) == len(CATEGORIES)
