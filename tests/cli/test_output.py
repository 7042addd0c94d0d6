"""What the commands print."""

import json

import pytest

from bperf_gui.cli.output import print_json_list


@pytest.mark.parametrize("count", [0, 1, 4096, 100_001])
def test_a_list_that_is_printed_in_parts_is_one_document(capsys, count):
    head, rows = {"process": "a]}", "warnings": []}, [{"id": number} for number in range(count)]
    print_json_list(head, "requests", iter(rows))
    assert json.loads(capsys.readouterr().out) == head | {"requests": rows}
