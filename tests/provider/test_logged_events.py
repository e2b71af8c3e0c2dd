"""Events that go to a task's log pass through the installed Airflow's masking."""

import random
import subprocess
import sys

from airflow_lineage_mapping.spool.log_fallback import to_log_lines
from tests.support.events import found_in_log

LOG_EACH_LINE = """
import logging, sys
import airflow
try:
    from airflow.sdk.execution_time.secrets_masker import mask_secret, redact
except ImportError:
    from airflow.utils.log.secrets_masker import mask_secret, redact

for secret in sys.argv[1:]:
    mask_secret(secret)
for line in sys.stdin.read().splitlines():
    logging.getLogger("lineage").warning(redact(line))
"""


def test_airflow_takes_no_part_of_an_event_for_a_token_or_a_password(airflow_home, monkeypatch):
    # Airflow 2 masks secrets of any length.
    monkeypatch.setenv("AIRFLOW__LOGGING__MIN_LENGTH_MASKED_SECRET", "2")
    chance = random.Random(0)
    bodies = [chance.randbytes(3000) for _ in range(500)]
    lines = [line for body in bodies for line in to_log_lines(body)]
    logged = subprocess.run(
        [sys.executable, "-c", LOG_EACH_LINE, "pw", "123", "root", "admin"],
        input="\n".join(["log in as admin", *lines]),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=True,
    ).stdout

    assert "log in as ***" in logged
    assert found_in_log(logged.splitlines()) == bodies
