"""The names in those branches of a SQL template that a run did not take."""

import pytest

from airflow_lineage_mapping.observe.branches import skipped_names

EITHER = "SELECT {% if full %} Volts {% else %} batch {% endif %} FROM t"
RAN = "SELECT batch FROM t"
NAMES = {
    "the other branch": (EITHER, ["Volts"]),
    "no branch": ("SELECT {{ column }}, other FROM t", []),
    "literals and comments": (RAN + "{%- if x %}, 'Ann' {# a #} /* b */ -- c\n{% endif %}", []),
    "a bare password": (
        RAN + "{% if x %}; ALTER USER t IDENTIFIED BY hunter2 {% endif %}",
        ["ALTER", "BY", "IDENTIFIED", "USER"],
    ),
}


@pytest.mark.parametrize(("template", "expected"), NAMES.values(), ids=NAMES)
def test_skipped_names(template, expected):
    assert skipped_names(template, RAN, "postgres") == expected
