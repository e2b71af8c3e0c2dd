"""Run by Data.Rentgen's own interpreter: do with a file of events what its Kafka consumer does."""

import asyncio
import logging
import os
import sys
from pathlib import Path

from data_rentgen.consumer.extractors import BatchExtractor
from data_rentgen.consumer.saver import DatabaseSaver
from data_rentgen.db.factory import create_session_factory
from data_rentgen.db.settings import DatabaseSettings
from data_rentgen.openlineage.run_event import OpenLineageRunEvent


async def load(path):
    extractor = BatchExtractor()
    extractor.add_events(
        map(OpenLineageRunEvent.model_validate_json, path.read_text().splitlines())
    )
    connect = create_session_factory(
        DatabaseSettings(url=os.environ["DATA_RENTGEN__DATABASE__URL"])
    )
    async with connect() as database:
        await DatabaseSaver(database, logging.getLogger()).save(extractor.result)


asyncio.run(load(Path(sys.argv[1])))
