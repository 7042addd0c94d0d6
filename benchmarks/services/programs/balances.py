"""Reads a balance through the pool whose size the path gives."""

import os

import asyncpg
import fastapi

app = fastapi.FastAPI()
pools: dict[int, asyncpg.Pool] = {}


@app.on_event("startup")
async def connect() -> None:
    for size in (3, 16):
        pools[size] = await asyncpg.create_pool(
            host=os.environ["DATABASE"],
            user="postgres",
            ssl=False,
            timeout=99999,
            min_size=size,
            max_size=size,
            max_inactive_connection_lifetime=0,
        )


@app.get("/{size}")
async def balance(size: int) -> int:
    return await pools[size].fetchval("select balance from accounts where id = $1", 7)
