import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.settings import Settings

HTTP = "type: http, url: 'https://catalog.example.com/lineage'"
OURS = "airflow_lineage_mapping.transport.MappingTransport"

MISTAKES = {
    "no scheme": ("type: http, url: 'me:s3cret@catalog/lineage'", "not an http:// or https:// URL"),
    "a bad port": ("type: http, url: 'http://catalog:s3cret/'", "bad host or port"),
    "no key": (f"{HTTP}, auth: {{header: X-Key}}", "set key, key_file or conn_id"),
    "two keys": (f"{HTTP}, auth: {{key: s3cret, conn_id: c}}", "exactly one source"),
    "an empty key": (f"{HTTP}, auth: {{key: ' '}}", "the key is empty"),
    "a whole header as its name": (f"{HTTP}, auth: {{header: 'X: y', key: s3cret}}", "header name"),
    "two lines in a header": (f'{HTTP}, headers: {{X: "s3cret\\nY: z"}}', "one line of ASCII"),
    "an exchange without its type": (
        f"{HTTP}, auth: {{key: s3cret, token_endpoint: 'https://id.example.com'}}",
        "set type to oauth2 or jwt or ibm_cpd",
    ),
    "OAuth without a client": (
        f"{HTTP}, auth: {{type: oauth2, key: s3cret, token_endpoint: 'https://id.example.com'}}",
        "needs client_id",
    ),
    "a key without its certificate": (f"{HTTP}, tls: {{key_file: k.pem}}", "add cert_file"),
    "a SOCKS proxy": (f"{HTTP}, proxy: 'socks5://me:s3cret@proxy'", "must start with http://"),
    "no time at all": (f"{HTTP}, timeout: 0s", "above zero"),
    "an unknown profile": (f"{HTTP}, profile: markez", "marquez"),
    "an unknown event type": (f"{HTTP}, filter: {{event_types: [DONE]}}", "COMPLETE"),
    "a file of no size": ("type: file, path: out, max_size: 0", "max_size"),
    "a transport without a type": ("type: openlineage, transport: {topic: t}", "has no type"),
    "a loop": (f"type: openlineage, transport: {{type: {OURS}}}", "use forward_to"),
}


@pytest.mark.parametrize(("options", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_placed_and_explained_without_the_key(tmp_path, options, message):
    (file := tmp_path / "lineage.yaml").write_text(f"destinations:\n  catalog: {{{options}}}\n")

    with pytest.raises(UserError) as error:
        load_config(Settings(file))

    assert [problem.line for problem in error.value.problems] == [2]
    assert message in str(error.value)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    ("written", "expected"),
    [("out/a.jsonl", "{}/out/a.jsonl"), ("file:///var/a", "/var/a"), ("s3://b/a", "s3://b/a")],
)
def test_a_relative_path_starts_at_the_files_folder(tmp_path, written, expected):
    (file := tmp_path / "lineage.yaml").write_text(
        f"destinations:\n  a: {{type: file, path: '{written}'}}"
    )

    assert load_config(Settings(file)).destinations["a"].path == expected.format(tmp_path)
