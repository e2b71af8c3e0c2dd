import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_lineage_mapping.event.masking import mask_event, mask_text
from tests.support.events import dataset, read_events, run_event


def masked_sql(sql, secrets=(), **parts):
    event = run_event(job_facets={"sql": {"query": sql}}, **parts)
    mask_event(event, secrets)
    once = copy.deepcopy(event)
    mask_event(event, secrets)
    assert event == once
    return event["job"]["facets"]["sql"]["query"]


# In each row, ~ stands where a credential is.
TEXT = {
    "password in a URI": "could not reach postgres://etl:~@dw:5432/shop",
    "URI with no user": "redis://:~@cache:6379/0",
    "user with an at sign": "postgresql://etl@dw:~@dw.example.com/shop",
    "Oracle's JDBC form": "jdbc:oracle:thin:etl/~@dw:1521/shop",
    "JDBC parameter": "jdbc:mysql://dw/shop?user=etl&password=~&ssl=true",
    "ODBC string": "Server=dw;Uid=etl;Pwd=~;Encrypt=yes",
    "libpq string": "host=dw password=~ dbname=shop",
    "signed URL": "https://acct.blob.core.windows.net/c/f?sv=1&sig=~",
    "presigned URL": "https://b.s3.amazonaws.com/k?X-Amz-Signature=~&X-Amz-Expires=60",
    "command line": "load --api-key=~ --fast",
    "JSON": '{"client_secret": "~", "scope": "all"}',
    "Python": "connect(password = '~', port=1)",
    "header": "curl -H 'Authorization: Bearer ~' https://example.com",
    "SQL echoed in an error": "LINE 1: ALTER ROLE etl PASSWORD '~' VALID",
    "an option": "mysql -u etl --password ~ db",
    "an option with a prefix": "load --db_password '~' --fast",
    "options in a list": "Command '['sqlcmd', '--password', '~']' returned 1",
    "curl's login": "curl -u etl:~ https://example.com/x",
    "curl's login in a list": "['curl', '--user', 'etl:~']",
    "mysql's -p": "mysqldump -P3306 -uetl -p~ shop && mkdir -p out",
    "mysql on two lines": "mysql -u etl \\\n -p'~' shop",
    "sqlcmd's -P": "sqlcmd -S dw -U etl -P ~ -Q go",
    "sshpass": "sshpass -p ~ ssh -p 22 dw",
    "docker login": "docker login -u etl -p ~ example.com",
    "redis-cli": "redis-cli -h cache -a ~ ping",
    "sqlplus": "sqlplus -s etl/~@dw",
    "mysqladmin": "['mysqladmin', '-u', 'root', 'password', '~']",
    "htpasswd": "htpasswd -bc /etc/users etl ~",
    "chpasswd": "echo 'etl:~' | sudo chpasswd",
    "MinIO's client": "mc alias set lake http://lake:9000 etl ~",
    "rabbitmqctl": "rabbitmqctl add_user etl '~'",
    "Db2": "db2 connect to shop user etl using ~",
    "a login by position": 'smtp.login(os.getenv("USER"), "~")',
    "a driver's third argument": 'pymysql.connect("dw", user, "~", "shop")',
    "JDBC's third argument": 'DriverManager.getConnection(url, "etl", "~")',
    "Oracle's second argument": "cx_Oracle.connect('etl', '~', 'dw')",
    "Oracle's one argument": "oracledb.connect('etl/~@dw')",
    "FTP": "ftplib.FTP('files', 'etl', '~')",
    "HTTP's login": "HTTPBasicAuth(user, '~')",
    "a Fernet key": "Fernet(b'~')",
    "aws configure": "aws configure set aws_secret_access_key ~",
    "a header of a key": "curl -H 'X-API-Key: ~' https://example.com/x",
    "a cookie": "Cookie: ~\nAccept: text/csv",
    "YAML": "user: etl\npassword: ~\nport: 1",
    "INI": "password = ~",
    "a variable": "export DB_PASS=~ PGPASSWORD=~ MYSQL_PWD=~ API_TOKEN_PROD=~",
    "a Java property": "-Djavax.net.ssl.keyStorePassword=~ --conf fs.s3a.secret.key=~",
    "os.environ": "os.environ['API_KEY'] = '~'",
    "a Spark option": '.option("password", "~").option("user", "etl")',
    "bytes": "password=b'~'",
    "escaped JSON": r"{\"password\": \"~\"}",
    "a name and a value": '{"name": "DB_PASSWORD", "value": "~"}',
    "XML": "<password>~</password>",
    "netrc": "machine dw login etl password ~",
    "a key in a query": "https://maps.example.com/api?key=~&q=1",
    "Azure": "AccountName=a;AccountKey=~;SharedAccessKey=~;",
    "Teradata": "jdbc:teradata://dw/PASSWORD=~",
    "Go's form": "etl:~@tcp(dw:3306)/shop",
    "a webhook": "https://hooks.slack.com/services/T0/B0/~",
    "a call echoed in an error": "[SQL: SELECT pgp_sym_encrypt(ssn, '~') FROM s]",
    "after a letter that grows in lower case": "İİİ password=~ x",
    "a YAML block": "password: |\n  ~\nport: 1",
    "an annotated variable": 'password: str = "~"',
    "Hadoop's XML": "<name>fs.s3a.secret.key</name> <value>~</value>",
    "prose": "login failed with password ~ for etl",
    "a header as a pair": "('Authorization', 'Bearer ~')",
    "an option called key": "load --key ~ --key=~ --pat ~",
    "an Azure function": "https://f.azurewebsites.net/api/x?a=1&code=~",
    "a personal access token": "export GITHUB_PAT=~ pin=~",
    "a login with no scheme": "etl:~@dw:5432/shop",
    "Oracle's easy connect": "etl/~@//dw:1521/shop",
    "piped to a login": "echo ~ | docker login --password-stdin",
    "openssl": "openssl enc -aes-256-cbc -k ~ -in a",
    "a default in code": 'os.getenv("DB_PASSWORD", "~")',
    "a pod's variable": "- name: DB_PASSWORD\n  value: ~",
    "a .pgpass line": "echo 'dw.example.com:5432:shop:etl:~' > /tmp/logins",
    "a .pgpass line for every server": "a\n*:*:*:etl:~\nb",
    "a .pgpass line with another port": 'echo "$HOST:25060:shop:etl:~" >> .pgpass',
    "PEM": "-----BEGIN RSA PRIVATE KEY-----~-----END RSA PRIVATE KEY-----",
}


@pytest.mark.parametrize("text", TEXT.values(), ids=TEXT)
def test_credentials_in_text(text):
    event = run_event(run_facets={"errorMessage": {"message": text.replace("~", "hunter2")}})
    mask_event(event)
    expected = text.replace("~", "***")
    assert event["run"]["facets"]["errorMessage"]["message"] == expected
    assert mask_text(expected) == expected


@pytest.mark.parametrize(
    "password", ["p@ss", "a/b+c=", "x:y", "12ab", "123#ab", "123/x", "a@b/c", "it's"]
)
def test_unescaped_password_in_a_uri(password):
    assert mask_text(f"mysql://etl:{password}@dw/shop?by=a@b") == "mysql://etl:***@dw/shop?by=a@b"


def test_a_login_that_is_given_to_a_credentials_name():
    assert "hunter2" not in mask_text("get(url, auth=HTTPBasicAuth('etl', 'hunter2'))")


@pytest.mark.parametrize(
    "text", ["passphrase=~ user=a", "user: a\npassword: ~\nport: 1", "Uid=a;Pwd=~;Encrypt=yes"]
)
def test_every_word_of_an_unquoted_passphrase(text):
    assert mask_text(text.replace("~", "correct horse staple")) == text.replace("~", "***")


@pytest.mark.parametrize(
    "text",
    [
        "fe_sendauth: no password supplied",
        "Access denied for user etl (using password: YES)",
        "ExpiredToken: The provided token has expired",
        "Secret 'db-conn' not found",
        "Done. PASS=12 WARN=0 ERROR=1",
        "aws s3api get-object --key data/2024a/x.csv --key orders_2024",
        "https://example.com/rates?code=USD&code=404",
        "s3://lake/pin=560001/day=1",
        "abfss://container@account.dfs.core.windows.net/path",
        "http://host:8080/users/ann@example.com",
        "sqlserver://dw:1433;user=ann@example.com",
        "password authentication failed for user etl",
        "no such file: s3://lake/prices/token=BTC/day=1",
        "passenger_id=7 bypass=1 token_type=bearer max_tokens=100 s3_key=a.csv author: ann",
        "NoCredentialsError: Unable to locate credentials",
        "psql --no-password shop --password-file a.txt -p 5432",
        "docker run -u 1000:1000 mysql -P 3306 -p shop",
        "{'password': None, 'bearer of': 'bearer authentication'}",
        "pymysql.connect(host='dw', user='etl', db='shop') or FTP('files', timeout=5)",
        "htpasswd -c /etc/users etl && mc alias set lake http://lake:9000 && ls out",
        "could not connect to shop user etl",
        "rows are identified by their key",
        "arn:aws:logs:*:*:log-group:/aws/lambda:*",
        "load.py:12:error:name:x at 10:5432:11:12:13 on fe80::5432:ab:cd:ef",
        "ssh -L 127.0.0.1:5432:dw:5432 and jdbc:postgresql://dw:5432:shop",
    ],
)
def test_harmless_text_stays(text):
    assert mask_text(text) == text


CLAUSES = {
    "PostgreSQL role": "CREATE ROLE etl LOGIN PASSWORD '~'",
    "SQL Server login": "CREATE LOGIN etl WITH PASSWORD = N'~'",
    "MySQL user": "CREATE USER etl IDENTIFIED WITH caching_sha2_password BY '~'",
    "Oracle user": 'CREATE USER etl IDENTIFIED BY "~"',
    "Redshift credentials": "COPY t FROM 's3://b/k' CREDENTIALS '~' CSV",
    "Redshift keys": "COPY t FROM 's3://b/k' ACCESS_KEY_ID '~' SECRET_ACCESS_KEY '~'",
    "Snowflake stage": "COPY INTO t FROM 's3://b' CREDENTIALS=(AWS_KEY_ID='~' AWS_SECRET_KEY='~')",
    "DuckDB secret": "CREATE SECRET s (TYPE s3, KEY_ID '~', SECRET '~', REGION 'eu')",
    "DuckDB setting": "SET s3_secret_access_key = '~'",
    "Spark options": 'CREATE TABLE t USING jdbc OPTIONS (user "etl", password "~")',
    "Flink options": "CREATE TABLE t (a INT) WITH ('username' = 'etl', 'password' = '~')",
    "dblink": "SELECT * FROM dblink('host=dw password=~', 'SELECT 1') AS t(a int)",
    "dblink in dollar quotes": "SELECT dblink_connect($$host=dw password=~$$)",
    "ATTACH": "ATTACH 'postgres://etl:~@dw/shop' AS dw",
    "inside DO": "DO $$ BEGIN ALTER ROLE etl PASSWORD '~'; END $$",
    "inside dynamic SQL": "DO $$ BEGIN EXECUTE 'ALTER ROLE etl PASSWORD ''~'''; END $$",
    "double quotes": 'CREATE USER a WITH PASSWORD = "~"',
    "quoted options": 'CREATE CATALOG c PROPERTIES ("user" = "a", "password" = "~")',
    "dollar quotes": "ALTER ROLE etl PASSWORD $p$~$p$",
    "a key by position": "SELECT pgp_sym_encrypt(trim(concat(a, ',')), '~'), hmac(a, '~', 'md5')",
    "MySQL's SET PASSWORD": "SET PASSWORD FOR 'a'@'%' = '~'",
    "the old password too": "ALTER USER a IDENTIFIED BY '~' REPLACE '~'",
    "a typed variable": "DECLARE @password nvarchar(50) = N'~'",
    "set_config": "SELECT set_config('app.secret', '~', false)",
    "a quoted setting": 'SET "fs.s3a.secret.key" = "~"',
    "SQLCipher": "PRAGMA key = '~'",
    "a passphrase": "SELECT EncryptByPassPhrase('~', ssn) FROM s",
    "ClickHouse s3": "SELECT * FROM s3('https://example.com/x.csv', 'an-id', '~', 'CSV')",
    "ClickHouse postgresql": "SELECT * FROM postgresql('dw:5432', 'db', 't', 'etl', '~')",
    "Azure's account key": "SET fs.azure.account.key.acct.dfs.core.windows.net='~'",
    "at the end of a comment": "SELECT 1 /* password: ~*/ -- token=~\n, 2",
    "after an apostrophe in dollar quotes": "SELECT $$it's$$; ALTER ROLE a PASSWORD '~'",
    "in a comment": "SELECT 1 /* mysql://etl:~@dw */",
    "after an escaped quote": r"SELECT 'it\'s'; ALTER USER etl IDENTIFIED BY '~'",
}


@pytest.mark.parametrize("sql", CLAUSES.values(), ids=CLAUSES)
def test_credential_clauses(sql):
    assert masked_sql(sql.replace("~", "hunter2")) == sql.replace("~", "***")


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER USER a IDENTIFIED BY ~;",
        ".LOGON dw/etl,~",
        "SET password=~",
        "BEGIN; SET token = ~; COMMIT",
        "\\set password ~\nSELECT 1",
        "CREATE USER a PASSWORD = ~ DEFAULT_ROLE = b",
        "SELECT 1; -- keys\nSET fs.s3a.secret.key=~;\nSET hive.exec.parallel=true",
    ],
)
def test_unquoted_password_becomes_a_literal(sql):
    assert masked_sql(sql.replace("~", "hun/ter+2")) == sql.replace("~", "'***'")


@pytest.mark.parametrize(
    "last",
    ["ALTER USER a IDENTIFIED BY ~ REPLACE ~", "BEGIN CONNECT a/~", "BEGIN .logon dw/a,~"],
)
def test_a_password_at_the_end_of_dynamic_sql_leaves_the_next_statement(last):
    sql = f"EXECUTE IMMEDIATE '{last}'; EXECUTE IMMEDIATE 'DELETE FROM t'"
    assert masked_sql(sql.replace("~", "hunter2")) == sql.replace("~", "''***''")


def test_a_secret_that_is_not_utf8():
    assert mask_text("got hun\udce9ter and hun?ter", ["hun\udce9ter"]) == "got *** and ***"
    assert masked_sql("SELECT 'hun?ter'", ["hun\udce9ter"]) == "SELECT '***'"


CONFS = [
    {"credentials": {"keys": ["~"]}, "day": "monday"},
    {"api_keys": "~", "DB_PASS": "~", "db_password_prod": "~", "dbPasswordProd": "~"},
    {"headers": {"Authorization": "~", "X-API-Key": "~", "Accept": "text/csv"}},
    {"headers": [["X-API-Key", "~"]], "columns": ["password", "email"]},
    {"args": ["--password", "~", "--day", "1"], "cmd": ["sqlcmd", "-P", "~"]},
    {"env": [{"key": "SNOWFLAKE_PRIVATE_KEY", "value": "~"}]},
    {"pat": "~", "pin": "~", "path": "a", "key": "orders", "service_account_json": "~"},
    {"s3_key": "a.csv", "token_type": "x", "max_tokens": 4096, "use_password": True, "pass": 2},
]


@pytest.mark.parametrize("conf", CONFS, ids=json.dumps)
def test_credentials_in_a_runs_conf(conf):
    def having(value):
        return {"dagRun": {"conf": json.loads(json.dumps(conf).replace("~", value))}}

    event = run_event(run_facets={"airflowDagRun": having("hunter 2")})
    mask_event(event)
    assert event["run"]["facets"]["airflowDagRun"]["dagRun"] == having("***")["dagRun"]


@pytest.mark.parametrize(
    "name",
    ["prices/token=BTC/day=1", "token=BTC", "my files/secret=no/a.csv", "items?key=7", "a.pwd: b"],
)
def test_dataset_names_stay_whole(name):
    event = run_event(inputs=[dataset(name, "s3://lake")])
    mask_event(event)
    assert event["inputs"][0]["name"] == name


def test_the_expression_of_an_edge_is_sql():
    step = {"type": "DIRECT", "description": "IF(token = other, hmac(a, '***'), b)"}
    source = {"name": "a", "field": "token", "transformations": [step]}
    lineage = {"fields": {"password": {"inputFields": [source]}}}
    expected = run_event(outputs=[dataset("b", columnLineage=lineage)])
    event = json.loads(json.dumps(expected).replace("***", "hunter2"))
    mask_event(event)
    assert event == expected


def test_a_signature_in_a_name_is_masked():
    event = run_event(inputs=[dataset("token=BTC/a.csv?sv=1&sig=hunter2", "https://lake")])
    mask_event(event)
    assert event["inputs"][0]["name"] == "token=BTC/a.csv?sv=1&sig=***"


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE users SET password=s.password, token = s.token FROM staged s",
        'UPDATE users SET "password" = "s"."password" FROM s',
        'UPDATE users SET "password" = "fresh", "token" = "other"',
        'SELECT password "pw", secret FROM users',
        "SELECT 'your password ' || hint || ' expired' FROM users",
        "SELECT 'password=' || pw FROM users WHERE token_type = 'access'",
        "SELECT CASE kind WHEN 'token' THEN 'a' END FROM t WHERE kind IN ('password', 'sms')",
        "SELECT payload->>'token' AS token, 'x' FROM t WHERE token = ''",
        "COPY t FROM 's3://lake/prices/token=BTC/day=1'",
        "SELECT * FROM s3('https://example.com/x.csv', 'CSV', 'a Int32')",
        "UPDATE u\nSET u.api_key = s.api_key FROM s; SET NEW.password = OLD.password",
        "DO $$ BEGIN EXECUTE 'UPDATE u SET token = s.token FROM s'; END $$",
        "CREATE FUNCTION f() RETURNS int AS $f$ SELECT 1 FROM a, b WHERE a.token = b.token $f$",
        "SELECT * FROM prices WHERE token = 'BTC'",
        "UPDATE u\nSET password = fresh",
        "DECLARE token STRING; SET token = other",
        "SELECT a -- the user's token\n, 'x' FROM t",
    ],
)
def test_columns_named_like_credentials_keep_their_lineage(sql):
    assert masked_sql(sql) == sql


KNOWN = {
    "in a literal": ("pepper-2", "SELECT md5(a || 'x~y') FROM t", "***"),
    "a plain word in a literal": ("pepper", "SELECT md5(a || '~ x') FROM t", "***"),
    "in a comment": ("pepper", "SELECT a FROM t -- uses ~", "***"),
    "in MySQL's double quotes": ("pepper", 'SELECT concat(a, "~") FROM t', "***"),
    "in dollar quotes": ("pepper", "SELECT a || $x$~$x$ FROM t", "***"),
    "in a literal in DO": ("pepper", "DO $$ BEGIN PERFORM f('a ~'); END $$", "***"),
    "after a lone backslash": ("pepper", r"SELECT replace(a, '\', 'x ~') FROM t", "***"),
    "after an escaped quote": ("pepper", r"SELECT 'it\'s ~' FROM t", "***"),
    "a bare number still parses": ("918273", "SELECT a + ~ FROM t", "'***'"),
    "a bare value": ("pepper", "SET app.salt = ~", "'***'"),
    "a database": ("postgres", "INSERT INTO ~.public.a SELECT * FROM b", "postgres"),
    "part of a table": ("admin", "SELECT * FROM site_~s", "admin"),
    "a quoted schema": ("sales", 'SELECT * FROM "~"."orders"', "sales"),
    "a project": ("my-shop", "SELECT * FROM `~.raw.orders`", "my-shop"),
    "a name in DO": ("sales", "DO $$ BEGIN INSERT INTO ~.a SELECT 1; END $$", "sales"),
    "a generated key is no name": ("x9K2mQ7z", "SELECT * FROM t WHERE f(~)", "'***'"),
}


@pytest.mark.parametrize(("secret", "sql", "becomes"), KNOWN.values(), ids=KNOWN)
def test_known_secrets_in_sql(secret, sql, becomes):
    assert masked_sql(sql.replace("~", secret), [secret]) == sql.replace("~", becomes)


EXCERPTS = {
    "cut at the end": (
        "SELECT nme FROM t WHERE k = 'Vendor5e...",
        "SELECT nme FROM t WHERE k = '***...",
    ),
    "cut at the start": ("...r5ecret9' AND nme = 1", "...***' AND nme = 1"),
    "no secret at the cut": ("...ELECT nme FROM raw.o...", "...ELECT nme FROM raw.o..."),
}


@pytest.mark.parametrize(("excerpt", "becomes"), EXCERPTS.values(), ids=EXCERPTS)
def test_a_secret_that_the_database_cut_short_in_its_error(excerpt, becomes):
    message = 'column "nme" does not exist\nLINE 1: {}\n        ^'
    event = run_event(run_facets={"errorMessage": {"message": message.format(excerpt)}})
    mask_event(event, ["Vendor5ecret9"])
    assert event["run"]["facets"]["errorMessage"]["message"] == message.format(becomes)


def test_a_word_is_masked_as_a_literal_and_kept_as_a_name():
    sql = "SET search_path TO 'sales'; SELECT md5(a || '{}') FROM sales.t"
    assert masked_sql(sql.format("sales"), ["sales"]) == sql.format("***")


def test_a_path_that_the_event_names_keeps_its_word():
    sql = "COPY t FROM 's3://sales/orders.csv'"
    assert masked_sql(sql, ["sales"], inputs=[dataset("orders.csv", "s3://sales")]) == sql


@pytest.mark.parametrize("written", ["it's a/b", "it''s a/b", "it%27s%20a%2Fb", "it%27s+a%2Fb"])
def test_escaped_spellings(written):
    assert mask_text(f"<{written}>", ["it's a/b"]) == "<***>"


def test_a_password_that_equals_a_name_damages_no_name():
    source = {"namespace": "postgres://dw:5432", "name": "postgres.public.a", "field": "postgres"}
    lineage = {"fields": {"params": {"inputFields": [source]}}}
    event = run_event(
        "postgres.load",
        outputs=[dataset("postgres.public.b", columns=["postgres"], columnLineage=lineage)],
        job_facets={"tags": {"tags": [{"key": "postgres", "value": "postgres"}]}},
        run_facets={
            "airflow": {"task": {"task_id": "postgres", "upstream_task_ids": "['postgres_a']"}},
            "airflowState": {"tasksState": {"postgres_password": "success"}},
            "lineageMapping_context": {"sql": {"dialect": "postgres", "database": "postgres"}},
        },
    )
    before = copy.deepcopy(event)
    mask_event(event, ["postgres"])
    assert event == before


def test_every_kind_of_free_text_is_masked():
    event = run_event(
        inputs=[
            dataset("/hook/x9K2mQ7z", "https://etl:pw@api", documentation={"description": "pepper"})
        ],
        job_facets={"sourceCode": {"sourceCode": "echo pepper"}},
        run_facets={
            "errorMessage": {"message": "bad pepper", "stackTrace": "ValueError: pepper"},
            "extractionError": {"errors": [{"errorMessage": "at pepper", "task": "f('pepper')"}]},
            "airflow": {"dagRun": {"conf": {"name": "pepper", "all": ["pepper"]}}},
            "spark_properties": {"properties": {"fs.s3a.secret.key": "unknown"}},
            "environmentVariables": {"all": [{"name": "DB_PASSWORD", "value": "unknown"}]},
            "lineageMapping_context": {"sql": {"query": "SELECT 'pepper'"}},
        },
    )
    mask_event(event, ["pepper", "x9K2mQ7z"])
    assert [
        word for word in ("pepper", "x9K2", ":pw", "unknown") if word in json.dumps(event)
    ] == []


@pytest.mark.parametrize(
    ("field", "masked"),
    [
        ({"type": "x9K2mQ7z"}, {"type": "***"}),
        ({"name": "s3://etl:pw@lake"}, {"name": "s3://etl:***@lake"}),
        ({"description": "token: abc12"}, {"description": "token: ***"}),
        ({"fields": [{"description": "token: ab1"}]}, {"fields": [{"description": "token: ***"}]}),
        (
            {"transformations": [{"description": "pwd = 'a'"}]},
            {"transformations": [{"description": "pwd = '***'"}]},
        ),
        ({"expression": "f(password => 'a')"}, {"expression": "f(password => '***')"}),
    ],
)
def test_one_column_among_many(field, masked):
    plain = [{"name": f"c{number}"} for number in range(20)]
    event = run_event(inputs=[dataset("a", schema={"fields": [*plain, field]})])
    mask_event(event, ["x9K2mQ7z"])
    assert event["inputs"][0]["facets"]["schema"]["fields"] == [*plain, masked]


def test_recorded_events_without_credentials_stay_as_they_are(corpus):
    for event in read_events(corpus / "events/airflow3.jsonl"):
        before = copy.deepcopy(event)
        mask_event(event)
        assert event == before


PIECES = st.sampled_from(
    [
        *"'\"`\\ =;@:(\n",
        "''",
        "$$",
        "--",
        "/*",
        "*/",
        "://",
        "password",
        "select ",
        "a",
        "x9K2m!",
        "\0",
        "\1",
        "mysql -p",
        "{",
        "}",
        "'select ",
    ]
)


@given(st.lists(PIECES, max_size=20).map("".join))
def test_a_generated_key_never_survives(text):
    event = run_event(job_facets={"sql": {"query": text}, "documentation": {"description": text}})
    mask_event(event, ["x9K2m!"])
    assert "x9K2m!" not in json.dumps(event)


@given(st.lists(PIECES | st.sampled_from(["pwd=a", "--token", "-----BEGIN PRIVATE KEY-----"])))
def test_broken_sql_is_masked_without_an_error(pieces):
    sql = "ALTER ROLE a PASSWORD 'hunter2'; " + "".join(pieces)
    event = run_event(job_facets={"sql": {"query": sql}})
    mask_event(event)
    assert event["job"]["facets"]["sql"]["query"].startswith("ALTER ROLE a PASSWORD '***'; ")
