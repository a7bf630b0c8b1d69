"""A drifted check has one verdict, wherever it is written."""

import json
import zipfile

import pytest

from support.cli import HOST, log_of
from support.offline import offline_variables

RECORDS_ITS_DEVICES = """
import json, os
with open(os.environ["REPRO_VALUES"], "w") as file:
    json.dump({"loss": int(os.environ["REPRO_DEVICE_COUNT"])}, file)
"""


@pytest.fixture
def drifting(repro):
    repro.write("matrix.yaml", "environments: {e: {devices: [cpu, cpu-x2]}}")
    repro.write("cases/c/case.yaml", "tolerances: {loss: {atol: 0.1}}")
    repro.write("cases/c/repro.py", RECORDS_ITS_DEVICES)
    return repro


def logged_verdict(result):
    return log_of(result).splitlines()[1].partition(":")[0]


def test_the_terminal_the_json_the_log_and_the_bundle_agree(drifting, index, tmp_path):
    drifting.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    local = ("--runtime", "local")

    made = drifting("export bundle", "-o", "c.zip", *local)

    with zipfile.ZipFile(drifting.folder / "c.zip") as bundle:
        (environment,) = json.loads(bundle.read("manifest.json"))["environments"]
    assert "REGRESSED  c  repro.py  on e/cpu-x2" in made.text
    assert [result["verdict"] for result in made.results] == ["passed", "regressed"]
    assert list(map(logged_verdict, made.results)) == ["passed", "regressed"]
    assert [cell["results"][0]["verdict"] for cell in environment["cells"]] == ["passed", "regressed"]
    assert drifting("replay", "c.zip", *local).data["verdict"] == "reproduced"
    assert drifting("replay", "c.zip", *local, "--cell", "e/cpu-x2").data["verdict"] == "incomplete"


def test_a_reused_result_gets_a_log_with_this_runs_verdict(drifting):
    drifted = drifting("run", *HOST).by_cell["e/cpu-x2"]
    alone = drifting("run", *HOST, "--changed", "--cell", "e/cpu-x2").only
    assert (alone["reused"], alone["verdict"], logged_verdict(alone)) == (True, "passed", "passed")
    assert logged_verdict(drifted) == "regressed"
