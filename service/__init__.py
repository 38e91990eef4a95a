"""Link prediction over HTTP. Importing the clients needs no torch; the server is in `server`."""

from mckgc.service.client import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
