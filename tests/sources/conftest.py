from support.origins import (  # noqa: F401
    mariadb,
    origin,
    origin_mariadb_server,
    origin_postgres_server,
    postgres,
    sqlite,
)
