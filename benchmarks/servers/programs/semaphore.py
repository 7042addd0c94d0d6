"""semaphore.py PERMITS: an asyncio server in which /MS sleeps for MS milliseconds under a semaphore."""

import asyncio
import sys


async def serve(permits: int) -> None:
    semaphore = asyncio.Semaphore(permits)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while question := await reader.read(4096):
            async with semaphore:
                await asyncio.sleep(int(question.split()[1][1:]) / 1000)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n")
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 8000)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
