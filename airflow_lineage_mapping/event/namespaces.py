"""Spell a database server's namespace as Airflow's providers do.

Drivers, command-line clients and scans must agree, or one table would become two datasets.
"""

from __future__ import annotations

import re

#: By scheme. A task cannot afford to load ``config/technologies.yaml``, which has the rest.
USUAL_PORTS = {
    "postgres": 5432,
    "mysql": 3306,
    "mssql": 1433,
    "sqlserver": 1433,
    "oracle": 1521,
    "redshift": 5439,
}
ATHENAS_CATALOG = "AwsDataCatalog"


def server(scheme: str, host: object, port: object) -> str:
    """As Airflow's ``get_openlineage_authority_part`` spells it."""
    return f"{scheme}://{str(host).lower()}:{port or USUAL_PORTS.get(scheme)}"


def is_redshift(host: str) -> bool:
    """It speaks PostgreSQL's protocol, so only its address tells."""
    return bool(re.search(r"\.redshift[\w-]*\.amazonaws\.com(?:\.cn)?$", host))


def redshift_namespace(host: str, port: object) -> str:
    """The cluster and its region, where the host's name shows them."""
    found = re.fullmatch(r"([^.]+)\.[^.]+\.([^.]+)\.[^.]+\.amazonaws\.com(?:\.cn)?", host)
    return server("redshift", f"{found[1]}.{found[2]}" if found else host, port)


def snowflake_account(host: str) -> str:
    """An account's name stays as it is. A locator gets its region and its cloud."""
    name = re.sub(r"(?:\.privatelink)?\.snowflakecomputing\.\w+$", "", host.lower())
    account, *place = name.split(".")
    if place:
        return ".".join([account, *place, "aws"][:3])
    return name if re.search("[-_]", name) else f"{name}.us-west-1.aws"
