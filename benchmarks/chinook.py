"""The Chinook music shop's database (lerocha/chinook-database, MIT) as a graph folder.

python -m benchmarks.chinook chinook.sqlite FOLDER
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import polars as pl

# Each relation's table, and the type and column of either end.
FACTS = {
    "on_album": ("Track", "track", "TrackId", "album", "AlbumId"),
    "genre": ("Track", "track", "TrackId", "genre", "GenreId"),
    "media_type": ("Track", "track", "TrackId", "media_type", "MediaTypeId"),
    "composer": ("Track", "track", "TrackId", "composer", "Composer"),
    "by_artist": ("Album", "album", "AlbumId", "artist", "ArtistId"),
    "in_playlist": ("PlaylistTrack", "track", "TrackId", "playlist", "PlaylistId"),
    "sold": ("InvoiceLine", "invoice", "InvoiceId", "track", "TrackId"),
    "billed_to": ("Invoice", "invoice", "InvoiceId", "customer", "CustomerId"),
    "billed_in": ("Invoice", "invoice", "InvoiceId", "country", "BillingCountry"),
    "lives_in": ("Customer", "customer", "CustomerId", "country", "Country"),
    "supported_by": ("Customer", "customer", "CustomerId", "employee", "SupportRepId"),
    "reports_to": ("Employee", "employee", "EmployeeId", "employee", "ReportsTo"),
}
LABELS = {
    "track": "TrackId, Name FROM Track",
    "album": "AlbumId, Title FROM Album",
    "artist": "ArtistId, Name FROM Artist",
    "genre": "GenreId, Name FROM Genre",
    "media_type": "MediaTypeId, Name FROM MediaType",
    "playlist": "PlaylistId, Name FROM Playlist",
    "composer": "DISTINCT Composer, Composer FROM Track WHERE Composer IS NOT NULL",
    "country": "DISTINCT Country, Country FROM Customer",
    "invoice": "InvoiceId, NULL FROM Invoice",
    "customer": "CustomerId, FirstName || ' ' || LastName FROM Customer",
    "employee": "EmployeeId, FirstName || ' ' || LastName FROM Employee",
}


def main(database: str, out: str) -> None:
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as shop:
        facts = [
            (f"{head_type}:{head}", relation, f"{tail_type}:{tail}")
            for relation, (table, head_type, heads, tail_type, tails) in FACTS.items()
            for head, tail in shop.execute(f"SELECT {heads}, {tails} FROM {table} WHERE {tails} IS NOT NULL")
        ]
        entities = [
            (f"{kind}:{key}", kind, label) for kind, it in LABELS.items() for key, label in shop.execute(f"SELECT {it}")
        ]
    Path(out).mkdir(parents=True, exist_ok=True)
    pl.DataFrame(facts, ["head", "relation", "tail"], orient="row").write_parquet(Path(out, "triples.parquet"))
    pl.DataFrame(entities, ["id", "type", "label"], orient="row").write_parquet(Path(out, "entities.parquet"))


if __name__ == "__main__":
    main(*sys.argv[1:])
