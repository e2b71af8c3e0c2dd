"""Words, in lower case, and marks that both a task and the relay must recognise."""

#: May follow BEGIN, COMMIT, END and ROLLBACK. A pattern, as is the next.
TRANSACTION = "transaction|tran|work"
#: After BEGIN, each of these shows that a transaction starts, and not a block of code.
TRANSACTION_MODES = "isolation|read|deferred|immediate|exclusive|name"

#: A script may end in a comment, so the semicolon gets a line of its own.
BETWEEN_SCRIPTS = "\n;\n"
#: For ``str.translate``: takes away the quotes of every dialect's names.
WITHOUT_QUOTES = str.maketrans("", "", '"`[]')

JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
DELIMITED_ENDINGS = (".csv", ".tsv")
#: The files that databases and their clients read rows from.
DATA_ENDINGS = (*DELIMITED_ENDINGS, *JSON_ENDINGS, ".parquet", ".avro", ".orc", ".xlsx", ".xls")
COMPRESSED_ENDINGS = (".gz", ".zst", ".bz2")


def any_of(endings: tuple[str, ...]) -> str:
    """A pattern for one of the endings."""
    return "(?:" + "|".join(f"\\{ending}" for ending in endings) + ")"
