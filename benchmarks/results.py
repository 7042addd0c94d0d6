"""Times reading a million requests of each load tester, as a ratio to pandas' own reader of the same file.

python benchmarks/results.py [ROWS]
"""

import json
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bperf_gui.results.reading import read_file
from bperf_gui.support.progress import Progress

EPOCH_US = 1_798_611_544 * 10**6
MOST_RATIO = 2


def requests(count: int) -> Iterator[tuple[int, int, int, str]]:
    """Start and duration in microseconds, status and URL. Nearly every URL is different."""
    random = np.random.default_rng(0)
    durations = random.integers(500, 90_000, count).tolist()
    for row, duration in enumerate(durations):
        path = (f"orders/{row}", f"carts/{uuid.UUID(int=row * 3**70 % 2**128)}", f"search?q={row:x}")[row % 3]
        yield EPOCH_US + 100 * row - duration, duration, 200 if row % 50 else 503, f"http://shop/{path}"


def date(microseconds: int) -> str:
    return f"{np.datetime64(microseconds, 'us')}+01:00"


def k6_point(start: int, duration: int, status: int, url: str) -> str:
    tags = {"expected_response": str(status == 200).lower(), "method": "GET", "name": url}
    tags |= {"status": str(status), "url": url}
    data = {"time": date(start + duration), "value": duration / 1e3, "tags": tags}
    return json.dumps({"metric": "http_req_duration", "type": "Point", "data": data})


def vegeta_line(start: int, duration: int, status: int, url: str) -> str:
    row = {"code": status, "timestamp": date(start), "latency": duration * 1000, "error": "", "body": "b2s="}
    return json.dumps(row | {"method": "GET", "url": url})


def from_csv(**options: object) -> Callable[[Path], object]:
    return lambda file: pd.read_csv(file, **options)


def from_json(file: Path) -> object:
    return pd.read_json(file, lines=True)


FORMS = {
    "hey": (
        "response-time,DNS+dialup,DNS,Request-write,Response-delay,Response-read,status-code,offset",
        lambda s, d, status, _: (
            f"{d / 1e6:.4f},0.0000,0.0000,0.0001,{d / 1e6:.4f},0.0001,{status},{(s - EPOCH_US) / 1e6 + 1:.4f}"
        ),
        from_csv(),
    ),
    "h2load": ("", lambda s, d, status, _: f"{s}\t{status}\t{d}", from_csv(sep="\t", header=None)),
    "JMeter": (
        "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,bytes,URL,Connect",
        lambda s, d, status, url: (
            f"{s // 1000},{d // 1000},Page,{status},OK,Users 1-1,text,"
            f"{str(status == 200).lower()},120,{url},0"
        ),
        from_csv(),
    ),
    "Locust": (
        "timestamp,request_type,name,response_time_ms,response_length,status_code,exception",
        lambda s, d, status, url: (
            f"{s / 1e6},GET,{url},{d / 1e3},23,{status},{'' if status == 200 else 'no'}"
        ),
        from_csv(),
    ),
    "vegeta CSV": (
        "",
        lambda s, d, status, url: f"{s * 1000},{status},{d * 1000},0,2,,b2s=,,1,GET,{url},SGVhZGVycw==",
        from_csv(header=None),
    ),
    "k6 CSV": (
        "metric_name,timestamp,metric_value,expected_response,method,name,status,url",
        lambda s, d, status, url: f"http_req_duration,{s // 10**6},{d / 1e3},true,GET,{url},{status},{url}",
        from_csv(),
    ),
    "vegeta JSON": ("", vegeta_line, from_json),
    "k6 JSON": ("", k6_point, from_json),
}


def cpu_seconds(work: Callable[[Path], object], file: Path) -> float:
    began = time.process_time()
    work(file)
    return time.process_time() - began


def main() -> int:
    count, worst = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, 0.0
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results")
        for name, (header, line, reference) in FORMS.items():
            with file.open("w") as output:
                output.write(header and f"{header}\n")
                output.writelines(f"{line(*request)}\n" for request in requests(count))
            theirs = min(cpu_seconds(reference, file) for _ in range(3))
            ours = min(cpu_seconds(lambda path: read_file(path, Progress()), file) for _ in range(3))
            worst = max(worst, ours / theirs)
            print(f"{name:12} {ours:6.2f} s, pandas {theirs:6.2f} s, ratio {ours / theirs:.2f}", flush=True)
    return int(worst >= MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
