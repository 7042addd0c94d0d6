# FastAPI under uvicorn, with a pool of three connections or of sixteen to a distant PostgreSQL.
postgresql 35
uvicorn --port 8000 --log-level error --timeout-keep-alive 99999 balances:app & listening 127.0.0.1 8000
web asyncpg-large-pool 127.0.0.1 8000 /16
web asyncpg-small-pool 127.0.0.1 8000 /3
