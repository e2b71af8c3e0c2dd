"""Files and events as other producers write them."""

import io
import json
import zipfile


def minimal(kind="COMPLETE", source="sales/orders.csv", target="customerdb.sales_summary"):
    """The form of IBM's examples: no time, run or producer."""
    inputs = [{"namespace": "s3://mybigbucket.com", "name": source}]
    outputs = [{"namespace": "mongodb://analytics-db.company.com:27017", "name": target}]
    return {
        "eventType": kind,
        "job": {"namespace": "custom_etl_tool", "name": "workspace/jobs/job_1"},
        "inputs": inputs if source else [],
        "outputs": outputs if target else [],
    }


def lines(*events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [folder / name for name in files]
