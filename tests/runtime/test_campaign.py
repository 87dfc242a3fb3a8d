"""Short, seeded runs of the fault campaign."""

import json
import subprocess
import sys

import pytest
from support.minio import Minio
from support.needs import ROOT


@pytest.fixture
def campaign(tmp_path):
    Minio(tmp_path)  # skips the test where MinIO is missing

    def run(*arguments):
        command = [sys.executable, "-m", "campaign", "--json", "--no-pubsub", *arguments]
        ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600, check=False)
        assert ended.stdout, ended.stderr
        findings = json.loads(ended.stdout)
        assert ended.returncode == bool(findings["problems"])
        return findings | {"stderr": ended.stderr}

    return run


@pytest.mark.long
def test_no_fault_loses_or_duplicates_a_value(campaign):
    findings = campaign("--faults", "14")
    assert findings["problems"] == [], findings
    assert findings["lost"] == findings["duplicated"] == 0 < findings["values"]
    assert len(findings["faults"]) == 7 and all(count["hit"] for count in findings["faults"].values())


@pytest.mark.long
def test_the_campaign_fails_with_a_gate_off(campaign):
    findings = campaign("--faults", "4", "--only", "resend_file", "--gate-off", "known-bytes")
    assert findings["duplicated"] > 0 and "values were duplicated" in findings["problems"]


@pytest.mark.long
def test_no_fault_on_a_source_loses_or_duplicates_a_record(campaign):
    """The shared suite of the sources kills and restarts each of the others."""
    findings = campaign("--sources", "directory", "kafka", "--faults", "6")
    assert findings["problems"] == [], findings
    assert findings["lost"] == findings["duplicated"] == 0 < findings["values"]
    assert len(findings["faults"]) == 6 and all(count["hit"] for count in findings["faults"].values())


@pytest.mark.long
def test_a_replicas_balances_agree_at_every_write_through_faults_and_ddl(campaign):
    findings = campaign("--replica", "--faults", "5", "--only", "kill_reader", "kill_database", "kill_source")
    assert findings["problems"] == [], findings
    assert findings["writes"] > 5 and all(count["hit"] for count in findings["faults"].values())
