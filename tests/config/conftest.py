import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.settings import Settings


@pytest.fixture
def file(tmp_path):
    return tmp_path / "lineage.yaml"


@pytest.fixture
def load(file):
    def load(text, **inline):
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(Settings(file, inline))

    return load


@pytest.fixture
def problems(load):
    def problems(text, **inline):
        with pytest.raises(UserError) as caught:
            load(text, **inline)
        return caught.value.problems

    return problems
