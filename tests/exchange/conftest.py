import json

import pytest

from tests.exchange.samples import lines, write
from tests.support.relay import Host


class Site:
    """A store of its own, reached through the command line, with no relay behind it."""

    def __init__(self, cli, folder, **config):
        self.host = Host(folder, **{"relay": {"autostart": False}, **config})
        self.folder = folder
        self._cli = cli

    def __call__(self, *args):
        return self._cli("--config", self.host.file, *args)

    def load(self, content):
        return self("import", *write(self.folder, {"upload": content}))

    def add(self, *events):
        result = self.load(lines(*events))
        assert (result.code, result.err) == (0, "")
        return result

    def upstream(self, name, column=None):
        """Direct sources, as ``name`` or ``name.column``."""
        result = self("upstream", name, *(["--column", column] if column else []), "--json")
        assert result.code == 0, result.err
        rows = [row for row in json.loads(result.out) if row["depth"] == 1]
        return {".".join(filter(None, (row["name"], row["column"]))) for row in rows}


@pytest.fixture
def new_site(cli, tmp_path):
    return lambda name="site", **config: Site(cli, tmp_path / name, **config)
