"""How the dialects differ, as data, and what people call them. Nothing here loads sqlglot."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal


@dataclass(frozen=True)
class Traits:
    """One dialect's rules. The defaults are those of standard SQL."""

    #: The sqlglot dialects to parse with, in turn. The first has the rules for identifiers.
    parsers: tuple[str, ...]

    # Names of tables
    #: How many parts a full table name has: database.schema.table, or schema.table.
    name_parts: int = 3
    #: The schema that a connection uses unless told otherwise.
    usual_schema: str | None = None
    #: Table names keep their case although column names do not.
    exact_tables: bool = False
    #: The case in which the engine stores a name that is written without quotes, for producers
    #: that report it as it was typed. PostgreSQL's producers do not.
    stored_case: Literal["upper", "lower"] | None = None
    #: ``USE x`` names a database, not a schema.
    uses_database: bool = False
    #: In ``x.orders`` and ``USE x``, x may be a database or a schema.
    attaches: bool = False
    #: ``FROM 'orders.csv'`` reads a file.
    quoted_files: bool = False
    #: ``FROM @landing`` reads a stage, ``$1`` is a column, and ``$name`` is a session variable.
    stages: bool = False
    #: A temporary table lives in an ordinary schema, so a qualified name may mean it.
    temporary_in_schema: bool = False
    #: A table that is created as ``temp.x`` is temporary.
    temp_schema: bool = False
    #: Aliases and CTEs whose normal forms differ in case are not the same.
    exact_names: bool = False
    #: ``s.a`` adds the table s to the FROM list.
    implicit_tables: bool = False
    #: ``ALTER TABLE s.a RENAME TO b`` moves the table to the session's schema.
    rename_moves: bool = False

    # Text
    string_quotes: str = "'"
    name_quotes: str = '"`'
    line_comments: tuple[str, ...] = ("--",)
    nested_comments: bool = False
    backslash_escapes: bool = False
    dollar_quotes: bool = False
    triple_quotes: bool = False
    #: Placeholders besides those of every dialect.
    placeholders: tuple[str, ...] = ()
    #: ``doc :key`` is a path into JSON, and no parameter.
    colon_paths: bool = False
    #: The client program whose variables a script may set and use.
    client: Literal["psql", "hive", "sqlplus", "sqlcmd", "snowsql"] | None = None
    #: The client's DELIMITER command.
    delimiters: bool = False
    #: What is in ``/*! ... */`` is run.
    versioned_comments: bool = False
    #: psql's backslash commands, and the rows that follow COPY FROM STDIN.
    psql: bool = False
    #: Statements need no semicolon, and procedural code is that of T-SQL.
    transact: bool = False
    #: Where DECLARE opens a list of declarations that runs to BEGIN.
    declare_section: Literal["nowhere", "in bodies", "anywhere"] = "nowhere"
    #: Lines at the start of a statement that are for the client program.
    client_lines: tuple[str, ...] = ()

    # Routines
    #: A function that is called by a bare name may be a user's, which can read tables.
    bare_functions: bool = False
    #: Routines of one name may differ in their parameters.
    overloads: bool = False
    #: A procedure's SELECT sends its rows to the client.
    returns_selects: bool = False
    #: A routine looks for bare names in its own schema, not in its caller's.
    own_schema: bool = False
    #: Routines and variables may be members of a package, and tables may be ``name@link``.
    packages: bool = False

    # Queries
    #: A select item may use the aliases before it, or any. A column of that name comes first.
    lateral_aliases: Literal["none", "earlier", "any"] = "none"
    #: Without those, a subquery in the select list still sees the aliases before it.
    subquery_aliases: bool = False
    #: A variable of procedural code hides a column.
    variable_wins: bool = False
    #: An alias hides a column, and an ambiguous column is that of the leftmost table.
    alias_wins: bool = False
    #: A CTE may read itself without the word RECURSIVE.
    implicit_recursion: bool = False
    #: When a CTE may read a later one.
    forward_ctes: Literal["never", "recursive", "always"] = "never"
    #: A subquery in FROM sees the tables before it without the word LATERAL.
    implicit_lateral: bool = False
    #: Where ``*`` puts a USING key: first, in the left table's place, or first in the order of the
    #: table whose rows are all kept.
    join_keys: Literal["first", "in place", "outer first"] = "first"
    #: ``a.b`` may be a field of the column a.
    struct_paths: bool = False
    #: ``FROM orders o, o.lines`` reads the elements of an array.
    unnests_paths: bool = False
    #: UNNEST gives a column for each field of an array's rows.
    spreads_rows: bool = False
    #: A table's alias is a value: its whole row.
    row_values: bool = False
    #: ``sum(x)`` is named sum, and ``x::int`` is named x.
    implied_names: bool = False
    #: ``CAST(x AS int)`` is named x.
    cast_names: bool = False
    #: ``a -> b`` may be a lambda. Otherwise it always takes a part of a JSON value.
    lambdas: bool = True
    #: ``a.lower()`` is ``lower(a)``.
    chained_calls: bool = False
    #: ``explode(a)`` in a select list makes columns, and those of VALUES are col1, col2.
    generators: bool = False
    #: ``max(COLUMNS(*))`` is one item for each column.
    column_macros: bool = False
    #: PIVOT's names for ``sum(x) AS s`` and ``'a'``: a_s, 'a'_s, s_a, or a if s is alone.
    pivot_names: Literal["suffix", "quoted", "prefix", "short"] = "suffix"
    #: UNPIVOT puts the values before the names.
    unpivot_values_first: bool = False
    #: Words that look like columns and are none.
    pseudo_columns: str = ""

    # Writes
    #: An INSERT with fewer values than columns fills the first columns.
    short_inserts: bool = False
    #: A table's partition keys come last, and a list of its columns may lack them.
    keys_apart: bool = False
    #: ``PARTITION (day)`` names columns, not partitions.
    partition_columns: bool = False
    #: In MERGE, ``INSERT *`` pairs columns by position.
    positional_stars: bool = False
    #: ``SELECT ... INTO x`` creates a table.
    select_into: bool = False
    #: In ``SET a = b, c = a``, c gets the new a.
    ordered_assignments: bool = False
    #: ``CREATE TABLE t (a INT) SELECT b`` has both columns, matched by name.
    create_appends: bool = False


_NUMBERED = (r"\?\d++", r"\$(?<!\w\$)\w++")
_AMPERSANDS = (r"&&?\w++\.?", r"&\{\w++\}")

_STANDARD = Traits(
    ("", "postgres", "snowflake", "tsql", "mysql", "bigquery"),
    dollar_quotes=True,
    lateral_aliases="earlier",
    implicit_recursion=True,
    partition_columns=True,
    select_into=True,
)
_POSTGRES = Traits(
    ("postgres",),
    usual_schema="public",
    nested_comments=True,
    dollar_quotes=True,
    psql=True,
    client="psql",
    bare_functions=True,
    overloads=True,
    placeholders=(r"\$(?<![\w$]\$)\d++", r""":(?<![\w:\])'"]:)'\w++'"""),
    declare_section="in bodies",
    exact_names=True,
    forward_ctes="recursive",
    row_values=True,
    implied_names=True,
    lambdas=False,
    pseudo_columns="ctid xmin xmax tableoid user found sqlerrm sqlstate",
    short_inserts=True,
    select_into=True,
)
_HIVE = Traits(
    ("hive", "spark"),
    name_parts=2,
    usual_schema="default",
    rename_moves=True,
    string_quotes="'\"",
    name_quotes="`",
    backslash_escapes=True,
    temporary_in_schema=True,
    struct_paths=True,
    generators=True,
    client="hive",
    pivot_names="short",
    pseudo_columns="input__file__name block__offset__inside__file grouping__id _metadata",
    partition_columns=True,
)
_SPARK = replace(
    _HIVE,
    parsers=("spark", "databricks"),
    rename_moves=False,
    cast_names=True,
    nested_comments=True,
    lateral_aliases="earlier",
)
_TRINO = Traits(
    ("trino",),
    stored_case="lower",
    rename_moves=True,
    struct_paths=True,
    spreads_rows=True,
    pseudo_columns="$path $bucket",
)

DIALECTS = {
    "athena": replace(_TRINO, usual_schema="default", keys_apart=True),
    "bigquery": Traits(
        ("bigquery",),
        exact_tables=True,
        triple_quotes=True,
        forward_ctes="recursive",
        pivot_names="prefix",
        string_quotes="'\"",
        name_quotes="`",
        line_comments=("--", "#"),
        backslash_escapes=True,
        struct_paths=True,
        unnests_paths=True,
        row_values=True,
        unpivot_values_first=True,
        pseudo_columns="_partitiontime _partitiondate _table_suffix _file_name",
    ),
    "clickhouse": Traits(
        ("clickhouse",),
        name_parts=2,
        usual_schema="default",
        rename_moves=True,
        line_comments=("--", "#", "//"),
        nested_comments=True,
        backslash_escapes=True,
        dollar_quotes=True,
        lateral_aliases="any",
        alias_wins=True,
        exact_names=True,
        join_keys="in place",
        struct_paths=True,
        pseudo_columns="_part _partition_id _table _file _path _shard_num",
        create_appends=True,
    ),
    "databricks": replace(
        _SPARK,
        parsers=("databricks",),
        stored_case="lower",
        name_parts=3,
        dollar_quotes=True,
        bare_functions=True,
        colon_paths=True,
    ),
    "duckdb": Traits(
        ("duckdb",),
        usual_schema="main",
        uses_database=True,
        attaches=True,
        bare_functions=True,
        temp_schema=True,
        quoted_files=True,
        placeholders=_NUMBERED,
        column_macros=True,
        chained_calls=True,
        nested_comments=True,
        dollar_quotes=True,
        lateral_aliases="earlier",
        implicit_lateral=True,
        join_keys="in place",
        struct_paths=True,
        row_values=True,
        pseudo_columns="rowid",
        positional_stars=True,
    ),
    "hive": _HIVE,
    "mysql": Traits(
        ("mysql",),
        name_parts=2,
        rename_moves=True,
        string_quotes="'\"",
        name_quotes="`",
        line_comments=(r"--(?!\S)", "#"),
        backslash_escapes=True,
        delimiters=True,
        versioned_comments=True,
        bare_functions=True,
        returns_selects=True,
        own_schema=True,
        subquery_aliases=True,
        variable_wins=True,
        pseudo_columns="utc_date utc_time utc_timestamp",
        temporary_in_schema=True,
        join_keys="outer first",
        ordered_assignments=True,
        create_appends=True,
    ),
    "oracle": Traits(
        ("oracle",),
        stored_case="upper",
        bare_functions=True,
        own_schema=True,
        packages=True,
        client="sqlplus",
        overloads=True,
        name_parts=2,
        temporary_in_schema=True,
        placeholders=_AMPERSANDS,
        declare_section="anywhere",
        exact_names=True,
        client_lines=(
            "(?:PROMPT|REM|REMARK|SPOOL|WHENEVER|(?:UN)?DEFINE|SHOW|VARIABLE|ACCEPT)(?! :=)",
            "COLUMN|(?:DIS)?CONNECT|PAUSE",
            r"SET (?!TRANS|ROLE|CONSTR)\w+",
        ),
        pivot_names="quoted",
        implicit_recursion=True,
        pseudo_columns="rownum rowid level user uid sysdate systimestamp ora_rowscn sqlcode sqlerrm"
        " connect_by_isleaf connect_by_iscycle",
    ),
    "postgres": _POSTGRES,
    "redshift": replace(
        _POSTGRES,
        parsers=("redshift", "postgres"),
        stored_case="lower",
        backslash_escapes=True,
        lateral_aliases="earlier",
        struct_paths=True,
        unnests_paths=True,
        row_values=False,
        exact_names=False,
        pseudo_columns="user sysdate current_user_id found sqlerrm sqlstate $path $size",
    ),
    "snowflake": Traits(
        ("snowflake",),
        stored_case="upper",
        usual_schema="PUBLIC",
        uses_database=True,
        rename_moves=True,
        line_comments=("--", "(?<![:/])//"),
        backslash_escapes=True,
        dollar_quotes=True,
        placeholders=_AMPERSANDS,
        declare_section="anywhere",
        temporary_in_schema=True,
        pivot_names="quoted",
        lateral_aliases="earlier",
        implicit_recursion=True,
        stages=True,
        colon_paths=True,
        client="snowsql",
        client_lines=(r"!\w+",),
        bare_functions=True,
        overloads=True,
        own_schema=True,
        exact_names=True,
        pseudo_columns="metadata$action metadata$isupdate metadata$row_id metadata$filename"
        " metadata$file_row_number metadata$file_last_modified sqlrowcount sqlerrm sqlcode",
    ),
    "spark": _SPARK,
    "sqlite": Traits(
        ("sqlite",),
        name_parts=2,
        usual_schema="main",
        name_quotes='"`[',
        placeholders=_NUMBERED,
        implicit_recursion=True,
        forward_ctes="always",
        temp_schema=True,
        join_keys="in place",
        lambdas=False,
        pseudo_columns="rowid _rowid_",
    ),
    "teradata": Traits(
        ("teradata", ""),
        name_parts=2,
        rename_moves=True,
        temporary_in_schema=True,
        implicit_tables=True,
        cast_names=True,
        forward_ctes="always",
        lateral_aliases="any",
        pseudo_columns="date time user session database activity_count until_changed until_closed",
    ),
    "trino": _TRINO,
    "tsql": Traits(
        ("tsql",),
        usual_schema="dbo",
        uses_database=True,
        name_quotes='"[',
        nested_comments=True,
        transact=True,
        client="sqlcmd",
        returns_selects=True,
        client_lines=(r"\w+__(?:SETVAR|ON ERROR|CONNECT)",),
        implicit_recursion=True,
        unpivot_values_first=True,
        pseudo_columns="$action $identity system_user user",
        select_into=True,
    ),
}

_OTHER_NAMES = {
    "athena": "awsathena",
    "bigquery": "gcpbigquery googlebigquery googlesql bq",
    "clickhouse": "clickhousedb",
    "databricks": "databrickssql unitycatalog",
    "duckdb": "motherduck md",
    "hive": "hive2 hivecli hiveserver2 hiveql impala",
    "mysql": "mariadb tidb singlestore starrocks doris oceanbase",
    "postgres": "postgresql pg psql alloydb greenplum cockroachdb timescaledb crate vertica",
    "redshift": "redshiftconnector",
    "spark": "spark2 sparksql",
    "sqlite": "sqlite3",
    "trino": "presto prestodb starburst",
    "tsql": "mssql sqlserver azuresql synapse azuresynapse fabric fabricwarehouse transactsql",
}
_BY_NAME = {name: name for name in DIALECTS} | {
    other: name for name, others in _OTHER_NAMES.items() for other in others.split()
}


@lru_cache(maxsize=1024)
def dialect_for(name: str | None) -> str | None:
    """The key in DIALECTS for a dialect's name, a connection type, a URL or a namespace.

    ``postgresql``, ``mssql+pyodbc``, ``jdbc:oracle:thin:@db`` and ``awsathena://host`` all work.
    """
    scheme = re.split(r"[:+]", (name or "").lower().removeprefix("jdbc:"), maxsplit=1)[0]
    return _BY_NAME.get(re.sub(r"[\s_-]", "", scheme))


def traits_of(name: str | None) -> Traits:
    """The rules of a dialect, or of standard SQL if the name is unknown."""
    return DIALECTS.get(dialect_for(name) or "", _STANDARD)
