"""Finding the store in a results folder, and bringing an older one up to date."""

from pathlib import Path
from tempfile import TemporaryFile

from visitbench.core.errors import InputError
from visitbench.core.files import write_text
from visitbench.store.records import FORMAT
from visitbench.store.store import Store


def create_store(out: Path) -> Store:
    root = out.absolute() / ".store"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.chmod(0o700)
    except OSError as error:
        raise InputError(f"Cannot write results to {out}: {error.strerror}.") from None
    for name, text in ((".gitignore", "*\n"), ("FORMAT", f"{FORMAT}\n")):
        if not (root / name).exists():
            write_text(root / name, text)
    return open_store(out)


def require_writable(folder: Path) -> None:
    """Or the nearest of its parents that exists."""
    try:
        TemporaryFile(dir=next(place for place in (folder, *folder.parents) if place.exists())).close()
    except OSError as error:
        raise InputError(f"Cannot write results to {folder}: {error.strerror}.") from None


def open_store(out: Path) -> Store:
    store = Store(out.absolute() / ".store")
    if not (store.root / "FORMAT").is_file():
        raise InputError(f"No results in {out}. Run `bench run` first, or give --out.")
    found = (store.root / "FORMAT").read_text().strip()
    if found == "1":
        from visitbench.store.format_1 import migrate

        migrate(store)
    elif found != str(FORMAT):
        raise InputError(f"{store.root} has format {found}, and this visitbench reads {FORMAT}. Upgrade it.")
    return store
