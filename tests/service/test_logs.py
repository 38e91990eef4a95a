import json
import logging
import os

from mckgc.service.logs import MAX_UNWRITTEN_LINES, JsonLog


def test_every_record_is_one_json_line_whatever_it_holds(tmp_path):
    text = 'a "quoted"\nline ' * 500
    with (tmp_path / "log").open("wb") as file, (log := JsonLog(file.fileno())).installed():
        logging.getLogger("mckgc.test").info("%s", text, extra={"fields": {"model": "abc"}})
        for number in range(200):
            log.request(f"id-{number}", "GET", "/health", 200, 0.001)
    first, *requests = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (first["level"], first["message"], first["model"]) == ("info", text, "abc")
    assert [line["request_id"] for line in requests] == [f"id-{number}" for number in range(200)]


def test_a_reader_that_never_reads_costs_lines_and_blocks_nobody():
    reader, writer = os.pipe()
    with (log := JsonLog(writer)).installed():
        for _ in range(3 * MAX_UNWRITTEN_LINES):
            log.request("id", "GET", "/health", 200, 0.001)
        os.close(reader)
    os.close(writer)
    assert log.dropped > 0
