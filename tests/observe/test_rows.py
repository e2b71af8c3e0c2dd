"""Rows that pass through Python, on a real PostgreSQL."""

import csv
import io
import json
import random
import tempfile
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import psycopg
import psycopg2
import psycopg2.extras
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import sqlalchemy

from airflow_lineage_mapping import declare
from airflow_lineage_mapping.event.column_edge import Basis
from airflow_lineage_mapping.event.column_use import read_use
from airflow_lineage_mapping.observe.rows import matching
from tests.observe.support import copied, lineage

READ = "SELECT id, email FROM customers"
WRITE = "INSERT INTO copy (id, contact) VALUES (%s, %s)"
COPIED = copied("copy", "customers", "id contact=email")


class Job:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg2:"))

    def cursor(self, **options):
        connection = psycopg2.connect(self.url, **options)
        connection.autocommit = True
        return connection.cursor()

    def cursor3(self):
        return psycopg.connect(self.url, autocommit=True).cursor()

    def read(self, sql=READ):
        cursor = self.cursor()
        cursor.execute(sql)
        return cursor.fetchall()

    def write(self, rows, sql=WRITE):
        self.cursor().executemany(sql, rows)

    def frame(self, sql="SELECT id, email AS contact FROM customers"):
        return pd.read_sql(sql, self.engine)

    def store(self, frame, table="copy", **options):
        frame.to_sql(table, self.engine, if_exists="append", index=False, **options)


@pytest.fixture
def job(shop, tmp_path):
    made = Job(shop, tmp_path)
    yield made
    made.engine.dispose()


def row_by_row(job):
    source, target = job.cursor(), job.cursor()
    source.execute(READ)
    for id_, email in source:
        target.execute(WRITE, (id_, email))


def by_next(job):
    source = job.cursor()
    source.execute(READ)
    job.write([next(source), next(source), *source])


def in_chunks_from_the_server(job):
    with psycopg2.connect(job.url) as connection:
        cursor = connection.cursor("named")
        cursor.execute(READ)
        while rows := cursor.fetchmany(7):
            job.write(rows)


def as_dicts(job):
    cursor = job.cursor(cursor_factory=psycopg2.extras.RealDictCursor)
    cursor.execute(READ)
    job.write(cursor.fetchall(), "INSERT INTO copy (contact, id) VALUES (%(email)s, %(id)s)")


def in_f_strings(job):
    cursor = job.cursor()
    for id_, email in job.read():
        cursor.execute(f"INSERT INTO copy (id, contact) VALUES ({id_}, '{email}')")


def mogrified(job):
    cursor = job.cursor()
    values = b",".join(cursor.mogrify("(%s,%s)", row) for row in job.read())
    cursor.execute(b"INSERT INTO copy (id, contact) VALUES " + values)


def through_a_buffer(job):
    buffer = io.StringIO()
    job.frame().to_csv(buffer, index=False, header=False)
    buffer.seek(0)
    job.cursor().copy_expert("COPY copy (id, contact) FROM STDIN WITH CSV", buffer)


def copy_to_copy(job):
    buffer = io.BytesIO()
    job.cursor().copy_expert(f"COPY ({READ}) TO STDOUT", buffer)
    buffer.seek(0)
    job.cursor().copy_from(buffer, "copy", columns=("id", "contact"))


def through_a_temporary_file(job):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        job.cursor().copy_expert(f"COPY ({READ}) TO STDOUT CSV HEADER", file)
        file.seek(0)
        job.cursor().copy_expert("COPY copy (id, contact) FROM STDIN CSV HEADER", file)


def through_a_removed_file(job):
    path = job.folder / "between.parquet"
    job.frame().to_parquet(path)
    job.store(pd.read_parquet(path))
    path.unlink()


def through_a_temporary_table(job):
    cursor = job.cursor()
    cursor.execute("CREATE TEMP TABLE stage (a int, b text)")
    psycopg2.extras.execute_values(cursor, "INSERT INTO stage VALUES %s", job.read())
    cursor.execute("INSERT INTO copy (id, contact) SELECT a, b FROM stage")


def psycopg3_rows(job):
    with job.cursor3().copy("COPY copy (id, contact) FROM STDIN") as copy:
        for row in job.cursor3().stream(READ):
            copy.write_row(row)


def psycopg3_bytes(job):
    inward = job.cursor3().copy("COPY copy (id, contact) FROM STDIN")
    with inward as target, job.cursor3().copy(f"COPY ({READ}) TO STDOUT") as source:
        for data in source:
            target.write(data)


def psycopg3_binary_read_first(job):
    outward = job.cursor3().copy(f"COPY ({READ}) TO STDOUT (FORMAT binary)")
    inward = job.cursor3().copy("COPY copy (id, contact) FROM STDIN (FORMAT binary)")
    with outward as source, inward as target:
        for data in source:
            target.write(data)


def inserting_during_a_copy(job):
    target = job.cursor()
    with job.cursor3().copy(f"COPY ({READ}) TO STDOUT") as source:
        for row in source.rows():
            target.execute(WRITE, row)


def with_core(job):
    metadata = sqlalchemy.MetaData()
    metadata.reflect(job.engine)
    customers, copy = metadata.tables["customers"], metadata.tables["copy"]
    with job.engine.begin() as connection:
        rows = connection.execute(sqlalchemy.select(customers.c.id, customers.c.email))
        connection.execute(copy.insert(), [{"id": r.id, "contact": r.email} for r in rows])


COPIES = {
    "the same rows": lambda job: job.write(job.read()),
    "the same two rows": lambda job: job.write(job.read(f"{READ} LIMIT 2")),
    "a generator": lambda job: job.write(row for row in job.read()),
    "rows built anew": lambda job: job.write([[a, b] for a, b in job.read()]),
    "swapped": lambda job: job.write(
        [(b, a) for a, b in job.read()], "INSERT INTO copy (contact, id) VALUES (%s, %s)"
    ),
    "a star": lambda job: job.write([row[:2] for row in job.read("SELECT * FROM customers")]),
    "execute_values": lambda job: psycopg2.extras.execute_values(
        job.cursor(), "INSERT INTO copy (id, contact) VALUES %s", job.read()
    ),
    "execute_values of a generator": lambda job: psycopg2.extras.execute_values(
        job.cursor(), "INSERT INTO copy (id, contact) VALUES %s", iter(job.read())
    ),
    "execute_batch": lambda job: psycopg2.extras.execute_batch(job.cursor(), WRITE, job.read()),
    "pandas": lambda job: job.store(job.frame()),
    "pandas, many rows a statement": lambda job: job.store(job.frame(), method="multi"),
    "pandas, renamed and sorted": lambda job: job.store(
        job.frame(READ).rename(columns={"email": "contact"}).sort_values("contact")
    ),
    "pandas, filtered": lambda job: job.store(job.frame().query("id % 2 == 0")),
    "polars": lambda job: job.write(pl.read_database(READ, job.engine).rows()),
    **{
        program.__name__: program
        for program in (
            *(row_by_row, in_chunks_from_the_server, as_dicts, in_f_strings, through_a_buffer),
            *(copy_to_copy, through_a_temporary_file, through_a_removed_file),
            *(through_a_temporary_table, psycopg3_rows, psycopg3_bytes, with_core, mogrified),
            *(psycopg3_binary_read_first, by_next),
        )
    },
}


@pytest.mark.parametrize("program", COPIES.values(), ids=COPIES)
def test_a_copy_is_traced_whole(job, program):
    found = lineage(program, job)
    assert (found.edges, found.gaps) == (COPIED, [])
    assert found.tables == {"copy < customers"}
    assert "marked" not in json.dumps(found.event)


def test_only_the_very_rows_claim_identity(job):
    handed = lineage(COPIES["the same rows"], job).detail["copy.contact < customers.email"]
    equal = lineage(COPIES["pandas"], job).detail["copy.contact < customers.email"]
    assert (handed.basis, handed.subtype) == (Basis.TRANSFER, "IDENTITY")
    assert (equal.basis, equal.subtype) == (Basis.EQUAL_ROWS, None)


def mutated_in_place(job):
    rows = [list(row) for row in job.read()]
    for row in rows:
        row[1] = "gone"
    job.write(rows)


def shuffled(job):
    frame = job.frame("SELECT id, country AS contact, email AS note FROM customers")
    frame["contact"] = random.Random(1).sample(list(frame["contact"]), len(frame))
    job.store(frame)


NUMBERED = "SELECT id AS n, email FROM customers c ORDER BY 1"
# Each with the columns of `copy` that have an edge, and those that are a gap.
TRAPS = {
    "a computed column of the same name": (
        lambda job: job.store(
            job.frame("SELECT id, email AS contact, joined::text AS note FROM customers").assign(
                contact=lambda frame: frame["contact"].str.upper()
            )
        ),
        "id note=joined",
        "contact",
    ),
    "a counter that equals the key": (
        lambda job: job.write(
            [(str(n), email) for n, (_, email) in enumerate(job.read(NUMBERED), 1)],
            "INSERT INTO copy (note, contact) VALUES (%s, %s)",
        ),
        "contact=email",
        "note",
    ),
    "a counter in rows that are then sorted": (
        lambda job: job.store(
            job.frame().drop(columns="id").assign(note=range(1, 61)).sort_values("contact")
        ),
        "contact=email",
        "note",
    ),
    "a constant": (
        lambda job: job.store(job.frame().assign(note="DE")),
        "id contact=email",
        "note",
    ),
    "too few rows to tell": (lambda job: job.store(job.frame().head(5)), "", "contact, id"),
    "written during a COPY": (inserting_during_a_copy, "", "contact, id"),
    "changed in place": (mutated_in_place, "", "contact, id"),
    "shuffled": (shuffled, "id note=email", "contact"),
}


@pytest.mark.parametrize(("program", "edges", "lacking"), TRAPS.values(), ids=TRAPS)
def test_a_column_without_evidence_is_a_gap_and_its_table_edge_stays(job, program, edges, lacking):
    found = lineage(program, job)
    assert found.edges == copied("copy", "customers", edges)
    [gap] = found.gaps
    assert gap.startswith(f"Python wrote {lacking} of ")
    assert found.tables == {"copy < customers"}


def test_rows_that_are_numbered_afresh_under_the_keys_name(job, monkeypatch):
    monkeypatch.setattr(matching, "FRAME_LIBRARIES", ())
    more = "INSERT INTO customers SELECT n, 'marked' || n FROM generate_series(61, 1100) n"
    job.cursor().execute(more)
    found = lineage(lambda: job.write([(n, row[1]) for n, row in enumerate(job.read(), 1)]))
    assert (found.edges, len(found.gaps)) == (copied("copy", "customers", "contact=email"), 1)
    assert lineage(COPIES["rows built anew"], job).edges == COPIED


def test_rows_of_a_cursor_on_the_server_are_not_an_earlier_querys(job):
    def program():
        connection = psycopg2.connect(job.url)
        connection.cursor().execute("DECLARE held CURSOR FOR SELECT order_id, amount FROM orders")
        connection.cursor().execute(READ)
        job.write(connection.cursor("held").fetchall())

    assert not lineage(program).edges


def test_two_equal_columns_give_no_edge_to_either(job):
    job.cursor().execute("UPDATE customers SET country = email")
    read = "SELECT id, email AS contact, country, joined::text AS note FROM customers"
    found = lineage(lambda: job.store(job.frame(read).drop(columns="country")))
    assert found.edges == copied("copy", "customers", "id note=joined")
    assert len(found.gaps) == 1


def test_independent_copies_are_not_crossed_even_without_evidence(job):
    def program():
        job.write([(0, email.upper()) for _, email in job.read()])
        total = sum(amount for [amount] in job.read("SELECT amount FROM orders"))
        job.write([(1, total)], "INSERT INTO totals (id, total) VALUES (%s, %s)")

    found = lineage(program)
    assert (found.edges, found.tables) == (set(), {"copy < customers", "totals < orders"})


def test_a_merge_takes_columns_from_both_sides(job):
    def program():
        orders = job.frame("SELECT order_id, customer_id, amount AS note FROM orders")
        both = orders.merge(job.frame(), left_on="customer_id", right_on="id")
        job.store(both[["order_id", "contact", "note"]].rename(columns={"order_id": "id"}))

    found = lineage(program)
    from_orders = copied("copy", "orders", "id=order_id note=amount")
    assert (found.edges, found.gaps) == (from_orders | {"copy.contact < customers.email"}, [])
    assert found.tables == {"copy < customers", "copy < orders"}


def test_values_of_another_table_that_no_join_explains_are_a_gap(job):
    def program():
        orders = job.frame("SELECT order_id AS id, customer_id, amount AS note FROM orders")
        contacts = random.Random(1).choices(list(job.frame()["contact"]), k=len(orders))
        job.store(orders.drop(columns="customer_id").assign(contact=contacts))

    found = lineage(program)
    assert found.edges == copied("copy", "orders", "id=order_id note=amount")
    assert len(found.gaps) == 1


@pytest.mark.parametrize("call", ["CALL put(%s, %s)", "SELECT add(%s, %s)", "EXECUTE go (%s, %s)"])
def test_rows_that_go_into_a_routine_are_a_gap(job, call):
    insert = "INSERT INTO copy (id, contact) VALUES ($1, $2)"

    def program():
        cursor = job.cursor()
        cursor.execute(f"CREATE PROCEDURE put(int, text) LANGUAGE sql AS '{insert}'")
        cursor.execute(f"CREATE FUNCTION add(int, text) RETURNS void LANGUAGE sql AS '{insert}'")
        cursor.execute(f"PREPARE go AS {insert}")
        cursor.executemany(call, job.read())

    assert any("were not followed" in gap for gap in lineage(program).gaps)


def test_a_file_that_may_hold_settings_is_a_gap_for_many_rows_and_not_for_one(job):
    path = job.folder / "feed.json"
    path.write_text(json.dumps({"page": {"people": [[n, f"p{n}"] for n in range(30)]}}))

    def program(count):
        job.write(json.loads(path.read_text())["page"]["people"][:count])

    assert (len(lineage(program, 30).gaps), lineage(program, 1).gaps) == (1, [])


@pytest.mark.parametrize("name", ["sqlite_import", "user_tabs", "sys.log"])
def test_a_table_that_is_named_like_another_engines_catalog_counts(job, name):
    job.cursor().execute(f"CREATE SCHEMA IF NOT EXISTS sys; CREATE TABLE {name} (LIKE copy)")
    found = lineage(lambda: job.write(job.read(), WRITE.replace("copy", name)))
    assert found.edges == copied(name.rpartition(".")[2], "customers", "id contact=email")


def test_a_file_without_an_ending_is_a_source(job):
    path = job.folder / "feed"
    with_csv_module(job, path)

    def program():
        job.write([line.split(";") for line in path.read_text().splitlines()[1:]])

    assert lineage(program).edges == copied("copy", "feed", "id contact")


def test_rows_from_two_tables_give_both_and_unexplained_rows_are_a_gap(job):
    def program(extra):
        orders = job.frame("SELECT order_id AS id, amount AS total FROM orders")
        spend = job.frame("SELECT id, spend AS total FROM customers")
        job.store(pd.concat([orders, spend, *extra]), "totals")

    both = copied("totals", "orders", "id=order_id total=amount")
    both |= copied("totals", "customers", "id total=spend")
    found = lineage(program, [])
    assert (found.edges, found.gaps) == (both, [])
    found = lineage(program, [pd.DataFrame({"id": [-1], "total": [0.5]})])
    assert (found.edges, len(found.gaps)) == (both, 1)


def test_values_that_no_read_preceded_and_constants_in_the_code_are_no_gap(job):
    def program():
        job.write([(1, "first")])
        job.read("SELECT count(*) FROM orders")
        job.cursor().execute("INSERT INTO totals (id, total) VALUES (1, 0)")

    found = lineage(program)
    assert (found.gaps, found.tables, found.inputs) == ([], set(), {"orders"})


def test_an_expression_around_a_value_is_kept(job):
    sql = "INSERT INTO copy (id, contact) VALUES (%s, md5(%s))"
    edge = lineage(lambda: job.write(job.read(), sql)).detail["copy.contact < customers.email"]
    assert (edge.subtype, edge.masking) == ("TRANSFORMATION", True)


@pytest.mark.parametrize(
    ("written", "row", "shown"),
    [
        ("left(email, 2)", (), "LEFT(email, ?)"),
        ("email || ',' || 'x'", (), "email || ? || ?"),
        ("left(email, %s)", (2,), "LEFT(email, ?)"),
    ],
)
def test_a_description_shows_a_value_as_a_question_mark(job, written, row, shown):
    sql = f"INSERT INTO copy (id, contact) SELECT id, {written} FROM customers"
    edge = lineage(lambda: job.write([row], sql)).detail["copy.contact < customers.email"]
    assert edge.expression == shown


def with_csv_module(job, path):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["id", "contact"])
        writer.writerows(job.read())


def from_csv_module(job, path):
    with path.open(newline="") as file:
        job.write((row["id"], row["contact"]) for row in csv.DictReader(file, delimiter=";"))


def copy_out(job, path):
    sql = "COPY (SELECT id, email AS contact FROM customers) TO STDOUT CSV HEADER"
    with path.open("wb") as file, job.cursor3().copy(sql) as copy:
        file.writelines(copy)


def copy_in(job, path):
    with job.cursor3().copy("COPY copy (id, contact) FROM STDIN CSV HEADER") as copy:
        copy.write(path.read_bytes())


def renamed_when_complete(job, path):
    job.frame().to_csv(f"{path}.part", index=False)
    Path(f"{path}.part").rename(path)


def in_chunks(job, path):
    for chunk in pd.read_csv(path, chunksize=25):
        job.store(chunk)


FILES = {
    "pandas CSV": (
        "csv",
        lambda job, path: job.frame().to_csv(path),
        lambda job, path: job.store(pd.read_csv(path, usecols=["id", "contact"])),
    ),
    "pandas in chunks": ("csv", renamed_when_complete, in_chunks),
    "pandas Parquet": (
        "parquet",
        lambda job, path: job.frame().set_index("id").to_parquet(path),
        lambda job, path: job.store(pd.read_parquet(path).reset_index()),
    ),
    "polars": (
        "parquet",
        lambda job, path: pl.from_pandas(job.frame()).write_parquet(path),
        lambda job, path: job.write(pl.read_parquet(path).rows()),
    ),
    "pyarrow": (
        "parquet",
        lambda job, path: pq.write_table(pa.Table.from_pandas(job.frame()), path),
        lambda job, path: job.store(pq.read_table(path).to_pandas()),
    ),
    "pyarrow in batches": (
        "parquet",
        lambda job, path: job.frame().to_parquet(path),
        lambda job, path: [job.store(b.to_pandas()) for b in pq.ParquetFile(path).iter_batches(25)],
    ),
    "a pickle": (
        "pkl",
        lambda job, path: job.frame().to_pickle(path),
        lambda job, path: job.store(pd.read_pickle(path)),
    ),
    "the csv module": ("csv", with_csv_module, from_csv_module),
    "COPY": ("csv", copy_out, copy_in),
    "JSON by columns": (
        "json",
        lambda job, path: path.write_text(job.frame().to_json()),
        lambda job, path: job.store(pd.DataFrame(json.loads(path.read_text()))),
    ),
    "JSON with its names apart": (
        "json",
        lambda job, path: path.write_text(job.frame().to_json(orient="split")),
        lambda job, path: job.store(pd.DataFrame(**json.loads(path.read_text()))),
    ),
    "JSON": (
        "json",
        lambda job, path: path.write_text(json.dumps(job.frame().to_dict("records"))),
        lambda job, path: job.store(pd.DataFrame(json.loads(path.read_text()))),
    ),
}


@pytest.mark.parametrize(("ending", "export", "load"), FILES.values(), ids=FILES)
def test_a_file_joins_two_tasks(job, ending, export, load):
    path = job.folder / f"feed.{ending}"
    out, back = lineage(export, job, path), lineage(load, job, path)
    assert (out.edges, out.gaps) == (copied("feed", "customers", "id contact=email"), [])
    assert (back.edges, back.gaps) == (copied("copy", "feed", "id contact"), [])
    assert out.event["outputs"][0]["name"] == back.event["inputs"][0]["name"] == str(path)


def by_pandas(job, path, query, table):
    job.frame(query).to_csv(path, index=False)
    job.store(pd.read_csv(path), table.split()[0])


def by_copy(job, path, query, table):
    with path.open("w") as file:
        job.cursor().copy_expert(f"COPY ({query}) TO STDOUT CSV", file)
    with path.open() as file:
        job.cursor().copy_expert(f"COPY {table} FROM STDIN CSV", file)


def by_the_csv_module(job, path, query, table):
    with path.open("w") as file:
        csv.writer(file).writerows(job.read(query))
    with path.open() as file:
        job.write(list(csv.reader(file)), f"INSERT INTO {table} VALUES (%s, %s)")


SPEND = "SELECT id, spend AS contact FROM customers"
AMOUNTS = "SELECT order_id AS id, amount AS total FROM orders"


@pytest.mark.parametrize("move", [by_pandas, by_copy, by_the_csv_module])
def test_tables_that_pass_through_one_file_are_not_crossed(job, move):
    path = job.folder / "between.csv"

    def program():
        move(job, path, SPEND, "copy (id, contact)")
        move(job, path, AMOUNTS, "totals (id, total)")
        path.unlink()

    found = lineage(program)
    first = copied("copy", "customers", "id contact=spend")
    second = copied("totals", "orders", "id=order_id total=amount")
    assert (found.edges, found.gaps) == (first | second, [])


@pytest.mark.parametrize(("table", "is_whole"), [("pair", True), ("pair (id, contact)", False)])
def test_a_copy_without_a_column_list_needs_whole_rows(job, table, is_whole):
    def program():
        job.cursor().execute("CREATE TABLE pair (id int, contact text)")
        by_copy(job, path := job.folder / "between.csv", SPEND, table)
        path.unlink()

    found = lineage(program)
    assert (found.edges, found.gaps) == (copied("pair", "customers", "id contact=spend"), [])
    assert read_use(found.event["outputs"][0], "outputFacets").whole_rows == is_whole


def test_chunks_that_pass_through_one_file_share_its_streams(job):
    path = job.folder / "feed.csv"

    def program():
        for chunk in pd.read_sql(SPEND, job.engine, chunksize=15):
            chunk.to_csv(path, index=False)
            job.store(pd.read_csv(path))

    found = lineage(program)
    assert copied("feed", "customers", "id contact=spend") <= found.edges
    assert (found.gaps, "feed < feed" in found.tables) == ([], False)
    assert sum(bool(read.file) for read in found.seen.reads) == 2


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, "id=order_id total=amount"),
        ({"mode": "a", "header": False}, "id=order_id contact=amount"),
    ],
)
def test_a_file_that_is_written_twice(job, options, columns):
    path = job.folder / "feed.csv"

    def program():
        job.frame(SPEND).to_csv(path, index=False)
        job.frame(AMOUNTS).to_csv(path, index=False, **options)

    first = copied("feed", "customers", "id contact=spend")
    assert lineage(program).edges == first | copied("feed", "orders", columns)


def arrow_with_names(path):
    options = pyarrow.csv.ReadOptions(column_names=list("cdab"), skip_rows=1)
    return pyarrow.csv.read_csv(path, read_options=options).to_pandas()[["a", "b"]]


OWN_NAMES = {
    "usecols": lambda path: pd.read_csv(path, header=None, skiprows=1, usecols=[2, 3]),
    "names": lambda path: pd.read_csv(path, header=0, usecols=[2, 3], names=["x", "y"]),
    "an index": lambda path: pd.read_csv(path, header=0, names=list("wxyz"), index_col=2)[
        "z"
    ].reset_index(),
    "polars": lambda path: pl.read_csv(
        path, has_header=False, skip_rows=1, columns=[2, 3]
    ).to_pandas(),
    "pyarrow": arrow_with_names,
}


@pytest.mark.parametrize("read", OWN_NAMES.values(), ids=OWN_NAMES)
def test_a_readers_own_names_and_places_are_not_the_files(job, read):
    path = job.folder / "feed.csv"
    path.write_text("a,b,c,d\n" + "".join(f"{n * 7},x{n},{n * 13},y{n}\n" for n in range(40)))
    found = lineage(lambda: job.store(read(path).set_axis(["id", "contact"], axis=1)))
    assert (found.edges, found.gaps) == (copied("copy", "feed", "id=c contact=d"), [])


def test_an_index_takes_the_first_place_of_a_file_without_a_header(job):
    found = lineage(lambda: job.frame(AMOUNTS).to_csv(job.folder / "feed.csv", header=False))
    assert found.edges == copied("feed", "orders", "column_2=order_id column_3=amount")


def test_rows_from_an_archive_are_a_gap(job):
    with zipfile.ZipFile(job.folder / "feed.zip", "w") as archive:
        archive.writestr("rows", "".join(f"{n},p{n}\n" for n in range(30)))

    def program():
        with zipfile.ZipFile(job.folder / "feed.zip") as archive:
            job.write([line.split(",") for line in archive.read("rows").decode().split()])

    assert len(lineage(program).gaps) == 1


def test_keys_that_the_task_made_of_values_are_not_recorded(job):
    def program():
        by_name = {email.partition("@")[0]: [id_] for id_, email in job.read()}
        (job.folder / "people.json").write_text(json.dumps(by_name))

    assert "marked" not in repr(lineage(program).seen)


def test_a_first_row_of_data_is_never_taken_for_names(job):
    path = job.folder / "people.csv"
    path.write_text("".join(f"Marked{n},Town{n}\n" for n in range(30)))

    def program():
        with path.open() as file:
            job.write(list(csv.reader(file)), "INSERT INTO copy (contact, note) VALUES (%s, %s)")

    found = lineage(program)
    assert found.edges == copied("copy", "people", "contact=column_1 note=column_2")


def test_a_declaration_wins_and_closes_the_gap(job):
    def program():
        job.store(job.frame().assign(note="x"))
        declare.columns("copy", {"note": [], "contact": ["orders.amount", "customers.country"]})

    found = lineage(program)
    assert found.edges == copied("copy", "customers", "id contact=country") | {
        "copy.contact < orders.amount"
    }
    assert found.detail["copy.contact < orders.amount"].basis is Basis.DECLARATION
    assert (found.gaps, found.tables) == ([], {"copy < customers", "copy < orders"})


def test_with_rows_off_a_copy_does_not_look_complete(job):
    found = lineage(COPIES["the same rows"], job, watched=("sql",))
    assert (found.edges, found.tables) == (set(), {"copy < customers"})
    assert found.gaps
