"""A JVM that was started with no flag. Eight clients share HikariCP's two connections to PostgreSQL."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.behaviour.flames.typical import typical_stack
from bperf_gui.inference.measures.code import Code
from bperf_gui.report.findings.code import runtime_remedy
from bperf_gui.symbols.code import JvmCode
from bperf_gui.symbols.jvm_map import Blob, Call, JvmMap, Method, write_jvm_map
from bperf_gui.symbols.names import origin_of_class
from bperf_gui.tables.origin import Origin
from tests.opening import state_of
from tests.state.stacks.printing import Script, names


def test_a_wait_is_unwound_through_compiled_and_interpreted_frames_to_the_users_line(tmp_path):
    subprocess.run(["tar", "-xf", Path(__file__).with_name("hikari.tar.xz"), "-C", tmp_path], check=True)
    trace = state_of(tmp_path / "hikari/load-8.data")
    borrowing = {
        site: stack
        for site in np.unique(trace.stacks.of_spans["call_site"]).tolist()
        if "com.zaxxer.hikari.util.ConcurrentBag.borrow" in (stack := names(trace.stacks, site))
    }
    assert borrowing
    assert all("Interpreter" in stack and stack[-1] == "clone3" for stack in borrowing.values())

    code = Code(typical_stack(trace, np.array(list(borrowing)), np.ones(len(borrowing))))
    assert code.site[::2] == ("shop.Orders.inStock", "shop/Orders.java") and code.site.line == 14
    assert code.pool.name == "HikariCP" and "maximumPoolSize" in runtime_remedy(code)


def test_a_function_that_a_framework_reaches_in_many_ways_is_still_the_typical_one(tmp_path):
    script = Script()
    for way in range(5):
        script.sample(1000 * way, 11, "rank", f"route{way}@/usr/lib/libweb.so", "serve@/usr/lib/libweb.so")
    trace = state_of(script.write(tmp_path / "profile.txt"))
    samples = trace.stacks.samples.rows
    assert typical_stack(trace, samples["call_site"], samples["ns"]).functions[0] == "rank"


@pytest.fixture
def map_file(tmp_path):
    methods = [Method("shop.Cart.add", "shop/Cart.java"), Method("shop.Cart.price"), Method("shop.Tax.of")]
    calls = [Call(10, [1, 0], [30, 7]), Call(20, [1, 0], [31, 7]), Call(30, [2, 0], [5, 8])]
    write_jvm_map(tmp_path / "jvm-7.json", JvmMap(methods, [Blob(1000, 40, 32, 4, 0, calls)]))
    return tmp_path / "jvm-7.json"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        (1009, [("price", 30), ("add", 7)]),
        (1015, [("price", None), ("add", 7)]),
        (1025, [("add", None)]),
        (1035, [("add", None)]),
        (1040, []),
    ],
)
def test_between_two_calls_only_what_they_share_is_named(map_file, address, expected):
    (functions,) = JvmCode(map_file).functions(np.array([address]))
    assert [(function.name.rpartition(".")[2], function.line) for function in functions] == expected


@pytest.mark.parametrize("change", [{"format": 2}, {"methods": []}, {"blobs": [[1000, "40", 0, 0, 0, []]]}])
def test_a_map_that_cannot_be_used_names_nothing(map_file, change):
    map_file.write_text(json.dumps(json.loads(map_file.read_text()) | change))
    assert JvmCode(map_file).functions(np.array([1009])) == [[]]


@pytest.mark.parametrize(
    ("method", "origin"),
    [
        ("com.acme.shop.Cart.add", Origin.PROGRAM),
        ("com.acme.shop.Cart$$SpringCGLIB$$0.add", Origin.LIBRARY),
        ("org.springframework.web.servlet.DispatcherServlet.doDispatch", Origin.LIBRARY),
        ("java.util.HashMap.get", Origin.RUNTIME),
    ],
)
def test_only_the_applications_classes_are_the_users(method, origin):
    assert origin_of_class(method) == origin
