"""Run a relay at a post that the process which started it has claimed."""

import logging
import os
import sys
from pathlib import Path

from airflow_lineage_mapping.relay.post import Post
from airflow_lineage_mapping.relay.service import Mode, Relay
from airflow_lineage_mapping.relay.startup import inherited_settings, start_log

mode, state_dir, lock, mailbox = sys.argv[1:]
os.umask(0o077)
start_log(Path(state_dir), echo=mode == Mode.FOREGROUND)
try:
    Relay(Post(Path(state_dir), int(lock), int(mailbox)), inherited_settings(), Mode(mode)).run()
except Exception:
    logging.exception("The relay failed. The next event starts another.")
    sys.exit(1)
