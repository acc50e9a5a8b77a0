"""Task tables as planners lay them out."""

import openpyxl
import pytest

import stepgraph as sg

NUMBERED = [[1, "Dig, level", 3, None], [2, "Order", 1, None], [3, "Pour", 2, "1, 2"]]
NAMED = [*NUMBERED[:2], [3, "Pour", 2, "Dig, level; Order"]]
HEADER = ["ID", "Task", "Duration", "Predecessors"]


def changed(column, cells):
    return [[*row[:column], c, *row[column + 1 :]] for row, c in zip(NUMBERED, cells, strict=True)]


@pytest.fixture(params=["csv", "xlsx"])
def plan(request, tmp_path):
    def read(header, rows):
        rows, path = [["Office refit"], ["By", "Planning"], [], header, *rows], tmp_path / "plan"
        if request.param == "csv":
            lines = ("\t".join(str(cell or "") for cell in row) + "\n" for row in rows)
            path.write_text("".join(lines))
        else:
            workbook = openpyxl.Workbook()
            for row in rows:
                workbook.active.append(row)
            workbook.save(path)
        return sg.max_path(path, format=request.param)

    return read


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (["ID", "Task", "Days", "Predecessors"], NUMBERED),
        (["#", "Task", "Est. duration", "Predecessors"], NUMBERED),
        (["No.", "Activity", "Duration", "Predecessor(s)"], NUMBERED),
        (["WBS", "Description", "Duration", "Depends on"], NUMBERED),
        (HEADER, changed(2, ["3 days", "1 day?", "2 days"])),
        (HEADER, changed(3, ["-", "\u2013", "1, 2"])),
        (HEADER, [[None, "PHASE 1"], *NUMBERED, [], ["Note: these are working days"]]),
    ],
)
def test_lists_of_numbers(plan, header, rows):
    result = plan(header, rows)
    assert (result.total, result.path, len(result.table)) == (5, [1, 3], 3)


@pytest.mark.parametrize("header", [HEADER, ["Row", "Task Name", "Duration", "Predecessors"]])
def test_lists_of_names(plan, header):
    assert plan(header, NAMED).path == ["Dig, level", "Pour"]


@pytest.mark.parametrize(
    ("header", "rows", "words"),
    [
        (HEADER, changed(2, ["3 days", "1 week", "2 days"]), "with no unit"),
        (HEADER, changed(2, [3, None, 2]), "6: the weight is blank"),
        (HEADER, changed(3, [None, None, "1FS+2"]), "make a lag a task"),
        (["ID", "Hours", "Days", "Predecessors"], NUMBERED, "--weight-column"),
        (["Task", "Label", "Duration", "Predecessors"], NAMED, "--id-column"),
    ],
)
def test_what_is_unclear_is_named(plan, header, rows, words):
    with pytest.raises(sg.InputError, match=words):
        plan(header, rows)
