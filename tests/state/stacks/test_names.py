import pytest

from bperf_gui.behaviour.waits.runtimes import RuntimeWork, runtime_work
from bperf_gui.symbols.names import Function, jit_function, native_function, origin_of_file, plain_name
from bperf_gui.tables.origin import Origin

PROGRAM, LIBRARY, RUNTIME = Origin.PROGRAM, Origin.LIBRARY, Origin.RUNTIME


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN9catalogue10PriceCache6lookupEv.isra.0", "catalogue::PriceCache::lookup"),
        ("_ZNK3Map4findIiEEPKcT_", "Map::find"),
        ("_ZN3foolsERSoRKNS_3BarE", "foo::operator<<"),
        ("_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"),
        ("_ZZ4mainENKUlvE_clEv", "main::'lambda'::operator()"),
        ("_ZN4shop5order5place17h0123456789abcdefE", "shop::order::place"),
        (
            "_ZN40_$LT$shop..Cart$u20$as$u20$shop..Sum$GT$3add17h0123456789abcdefE",
            "<shop::Cart as shop::Sum>::add",
        ),
        ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
        ("pthread_mutex_lock@@GLIBC_2.2.5", "pthread_mutex_lock"),
        ("net/http.(*conn).serve", "net/http.(*conn).serve"),
        ("runtime.futex.abi0", "runtime.futex"),
        ("_Zbroken", "_Zbroken"),
    ],
)
def test_a_name_is_as_its_programmer_wrote_it(symbol, name):
    assert plain_name(symbol) == name


@pytest.mark.parametrize(
    ("path", "origin"),
    [
        ("/usr/lib/postgresql/15/bin/postgres", PROGRAM),
        ("/opt/shop/libprices.so.2", PROGRAM),
        ("/usr/lib/x86_64-linux-gnu/libssl.so.3", LIBRARY),
        ("/srv/venv/lib/python3.12/site-packages/numpy/_core.so", LIBRARY),
        ("/lib/ld-musl-x86_64.so.1", RUNTIME),
        ("/opt/temurin/lib/server/libjvm.so", RUNTIME),
        ("/home/me/.nvm/versions/node/v22/bin/node", RUNTIME),
        ("/usr/sbin/php-fpm8.2", RUNTIME),
        ("[vdso]", RUNTIME),
        ("", Origin.UNKNOWN),
    ],
)
def test_a_file_is_the_programs_by_what_it_is(path, origin):
    assert origin_of_file(path) == origin


@pytest.mark.parametrize(
    ("symbol", "file", "origin"),
    [
        ("main.computeTax", "/src/main.go", PROGRAM),
        ("example.com/shop/net.Dial", None, PROGRAM),
        ("github.com/lib/pq.(*conn).query", "/root/go/pkg/mod/github.com/lib/pq/conn.go", LIBRARY),
        ("sync.(*Mutex).Lock", None, RUNTIME),
        ("log.part.0", None, PROGRAM),
        ("_ZNSt5mutex4lockEv", None, RUNTIME),
        ("gthread_lock", "/usr/include/x86_64-linux-gnu/c++/12/bits/gthr.h", RUNTIME),
        ("tokio::park", "/root/.cargo/registry/src/tokio/park.rs", LIBRARY),
        ("__lll_lock_wait", None, RUNTIME),
    ],
)
def test_a_programs_file_holds_others_code_too(symbol, file, origin):
    assert native_function(symbol, PROGRAM, file).origin == origin


@pytest.mark.parametrize(
    ("symbol", "function"),
    [
        ("void Shop.reserveStock(int)", Function("Shop.reserveStock", origin=PROGRAM)),
        ("void java.lang.Thread.sleep(long)", Function("java.lang.Thread.sleep", origin=RUNTIME)),
        ("Lcom/acme/Cart;::add", Function("com.acme.Cart.add", origin=PROGRAM)),
        ("void A$$Lambda$5/0x00007f6b44000a08.run()", Function("A$$Lambda.run", origin=RUNTIME)),
        ("Interpreter", Function("Interpreter", origin=RUNTIME)),
        ("LazyCompile:*render /app/my site.js:4", Function("render", "/app/my site.js", 4, PROGRAM)),
        ("JS:~get total file:///app/a.mjs:7:21", Function("get total", "/app/a.mjs", 7, PROGRAM)),
        ("JS:^ /app/a.js:15:3", Function("(anonymous, a.js:15)", "/app/a.js", 15, PROGRAM)),
        ("Function:^emit node:events:464", Function("emit", "node:events", 464, RUNTIME)),
        (
            "JS:*next /app/node_modules/express/r.js:1:2",
            Function("next", "/app/node_modules/express/r.js", 1, LIBRARY),
        ),
        ("py::Cart.add:/app/cart.py", Function("Cart.add", "/app/cart.py", None, PROGRAM)),
        (
            "py::Queue.get:/usr/lib/python3.12/queue.py",
            Function("Queue.get", "/usr/lib/python3.12/queue.py", None, RUNTIME),
        ),
    ],
)
def test_a_jit_maps_line_gives_function_file_and_origin(symbol, function):
    assert jit_function(symbol) == function


@pytest.mark.parametrize(
    ("functions", "work"),
    [
        (["pthread_cond_timedwait", "PyEval_RestoreThread"], RuntimeWork.INTERPRETER_LOCK),
        (
            ["Monitor::wait", "VMThread::execute", "G1CollectedHeap::attempt_allocation_slow"],
            RuntimeWork.COLLECTOR,
        ),
        (["LinuxWaitBarrier::wait", "SafepointSynchronize::block"], RuntimeWork.SAFEPOINT),
        (["__lll_lock_wait_private", "malloc"], RuntimeWork.ALLOCATOR),
        (["PyThread_acquire_lock_timed", "lock_PyThread_acquire_lock"], None),
        (["os::PlatformEvent::park", "ObjectMonitor::enter"], None),
    ],
)
def test_a_runtimes_own_wait_is_told_from_a_lock_that_it_offers(functions, work):
    assert runtime_work(functions) == work
