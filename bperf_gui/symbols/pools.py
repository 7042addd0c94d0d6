"""Libraries' pools of connections, known by the functions in which a caller waits for a free one."""

import re
from typing import NamedTuple


class Pool(NamedTuple):
    name: str
    setting: str
    """What sets its size."""


# A Java method goes by its class, and a script's function by the end of its file's path.
_WAITS = {
    Pool("HikariCP", "maximumPoolSize"): (
        r"com\.zaxxer\.hikari\.(util\.ConcurrentBag\.borrow|(pool\.HikariPool|HikariDataSource)\.getConnection)"
    ),
    Pool("Tomcat JDBC", "maxActive"): r"org\.apache\.tomcat\.jdbc\.pool\.ConnectionPool\.borrowConnection",
    Pool("Commons Pool", "maxTotal"): (
        r"org\.apache\.(commons|tomcat\.dbcp)\.pool2\.impl\.Generic(Keyed)?ObjectPool\.borrowObject"
    ),
    Pool("c3p0", "maxPoolSize"): r"com\.mchange\.v2\.resourcepool\.BasicResourcePool\.awaitAvailable",
    Pool("Apache HttpClient", "maxConnPerRoute"): (
        r"org\.apache\.http\.pool\.AbstractConnPool\.getPoolEntryBlocking"
    ),
    Pool("database/sql", "SetMaxOpenConns"): r"database/sql\.\(\*DB\)\.conn",
    Pool("pgxpool", "MaxConns"): r"github\.com/jackc/pgx/v\d+/pgxpool\.\(\*Pool\)\.Acquire",
    Pool("SQLAlchemy", "pool_size"): r".*/sqlalchemy/pool/impl\.py:(QueuePool\.)?_do_get",
    Pool("psycopg", "max_size"): r".*/psycopg_pool/pool\.py:(ConnectionPool\.)?getconn",
    Pool("urllib3", "maxsize"): r".*/urllib3/connectionpool\.py:(HTTPConnectionPool\.)?_get_conn",
    Pool("Active Record", "pool"): r".*/active_record/.*/connection_pool\.rb:(\S+#)?acquire_connection",
}
_ANY_WAIT = re.compile("|".join(_WAITS.values()))


def pool_of(function: str, file: str | None = None) -> Pool | None:
    place = f"{file}:{function}" if file and file.endswith((".py", ".rb")) else function
    if not _ANY_WAIT.fullmatch(place):
        return None
    return next(pool for pool, waits in _WAITS.items() if re.fullmatch(waits, place))
