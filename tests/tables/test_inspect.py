import json
import subprocess
import sys


def test_kinds_are_shown_in_everyday_words_and_stay_the_same_in_json(tmp_path):
    path = tmp_path / "flats.csv"
    path.write_text("area,pets,remark\nNorth,yes,Bright\nNorth,no,Needs work\nSouth,yes,Noisy\n")

    def inspect(*options):
        command = [sys.executable, "-m", "listen_async", "inspect", path, *options]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout

    shown = [line.split()[:2] for line in inspect().splitlines()[4:7]]
    assert shown == [["area", "category"], ["pets", "yes/no"], ["remark", "text"]]
    kinds = [column["kind"] for column in json.loads(inspect("--json"))["columns"]]
    assert kinds == ["category", "number", "category"]
