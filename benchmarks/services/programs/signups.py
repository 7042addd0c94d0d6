"""Publishes each request to the NATS subject that its path gives, and answers once a consumer has replied."""

import asyncio
import itertools
import os

from aiohttp import web

numbers = itertools.count()
replies: dict[bytes, asyncio.Future] = {}


async def main() -> None:
    reader, writer = await asyncio.open_connection(os.environ["BROKER"], 4222)
    writer.write(b'CONNECT {"verbose":false}\r\nSUB inbox.* 1\r\n')

    async def sign_up(request: web.BaseRequest) -> web.Response:
        inbox = b"inbox.%d" % next(numbers)
        replies[inbox] = asyncio.get_running_loop().create_future()
        writer.write(b"PUB %s %s 7\r\nwelcome\r\n" % (request.path[1:].encode(), inbox))
        return web.Response(body=await replies[inbox])

    await asyncio.get_running_loop().create_server(web.Server(sign_up, access_log=None), port=8000)
    async for line in reader:
        if line.startswith(b"MSG"):
            replies.pop(line.split()[1]).set_result(await reader.readline())


asyncio.run(main())
