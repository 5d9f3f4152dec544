"""A loopback TCP proxy in front of a server, which a test can cut and restore."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


class Link:
    def __init__(self, api_url):
        self._api, self._writers, self._is_cut = urlsplit(api_url), set(), False
        # By the last word of the path, so that a test can wait until a worker has tried.
        self.dropped = Counter()

    @asynccontextmanager
    async def listening(self):
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                self.cut()

    def cut(self):
        self._is_cut = True
        for writer in self._writers:
            writer.transport.abort()

    def restore(self):
        self._is_cut = False

    async def _serve(self, reader, writer):
        api_reader, api_writer = await asyncio.open_connection(self._api.hostname, self._api.port)
        self._writers |= {writer, api_writer}
        await asyncio.gather(self._carry(reader, api_writer), self._carry(api_reader, writer))
        self._writers -= {writer, api_writer}

    async def _carry(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                if self._is_cut:
                    self.dropped[data.partition(b" HTTP/")[0].rpartition(b"/")[2].decode("latin-1")] += 1
                    break
                writer.write(data)
                await writer.drain()
        writer.close()
