"""The case of names, as SQL that was typed or dumped shows it."""

import pytest

from airflow_lineage_mapping.definitions.dump import dump_definitions
from airflow_lineage_mapping.definitions.stored_case import StoredCase
from airflow_lineage_mapping.event.dataset_id import DatasetId

STORED = {
    "quotes keep the case": ('SELECT 1 FROM "orders"', "orders"),
    "unless the name is also bare": ('SELECT 1 FROM "orders", Orders', "ORDERS"),
    "a string holds no name": ("""SELECT '"orders"'""", "ORDERS"),
    "an escaped quote ends no string": (r"""SELECT 'it\'s' FROM "orders" WHERE 'x'""", "orders"),
    "a comment holds no name": ('SELECT 1 FROM "orders" // all orders', "orders"),
}


@pytest.mark.parametrize(("sql", "expected"), STORED.values(), ids=STORED)
def test_a_name_on_snowflake(sql, expected):
    assert StoredCase("snowflake://acme", sql).column("orders") == expected


def test_a_dumps_comments_spell_nothing():
    text = "CREATE TABLE dbo.Orders ( -- use dbo.orders\n/* key */ OrderId int)"
    [found] = dump_definitions(text, "a.sql", DatasetId("mssql://db:1433", ("Shop",)), 0, print)
    assert (found.id.name, found.column_names) == ("Shop.dbo.Orders", ["OrderId"])
