"""What a worker holds at a quiet moment, and the table of it."""

from runner.store.reading import read_only

KIB, MB = 1024, 1e6
COLUMNS = {
    "cards": ("Cards", 1),
    "sessions": ("Sessions", 1),
    "rss": ("RSS, MB", MB),
    "handles": ("Handles", 1),
    "threads": ("Threads", 1),
    "children": ("Children", 1),
    "database": ("state.db, KiB", KIB),
    "log": ("Its WAL, KiB", KIB),
    "mirror": ("Mirror, KiB", KIB),
    "work": ("Workspaces and sandboxes, KiB", KIB),
    "rest": ("Rest, KiB", KIB),
}
GROWING = ("rss", "database", "mirror", "work", "rest")
_BY_TABLE = """
    SELECT tbl_name, sum(pgsize - unused) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1
"""


def on_disk(*paths):
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return sum(file.stat().st_blocks * 512 for file in files)


def sample(process, root):
    with read_only(root / "state.db") as db:
        tables = dict(db.execute(_BY_TABLE))
        cards, sessions, pages, page = db.execute(
            """SELECT (SELECT count(DISTINCT job) FROM session WHERE job LIKE 'card-%'),
            (SELECT count(*) FROM session), page_count, page_size
            FROM pragma_page_count, pragma_page_size"""
        ).fetchone()
    work = [root / name for name in ("workspaces", "sandboxes", "gateways")]
    known = [root / "mirror.git", root / "reserve", *work, *root.glob("state.db*")]
    times = process.cpu_times()
    return {
        "pid": process.pid,
        "cards": cards,
        "sessions": sessions,
        "rss": process.memory_info().rss,
        "handles": process.num_fds(),
        "threads": process.num_threads(),
        "children": len(process.children(recursive=True)),
        "database": pages * page,
        "tables": tables,
        "log": on_disk(root / "state.db-wal"),
        "mirror": on_disk(root / "mirror.git"),
        "work": on_disk(*work),
        "rest": on_disk(*(path for path in root.iterdir() if path not in known)),
        "cpu": times.user + times.system,
    }


def in_use(database):
    """The bytes of its rows and indexes. The file keeps the room that it has, for later rows."""
    with read_only(database) as db:
        return sum(size for _, size in db.execute(_BY_TABLE))


def tables(points):
    """`points` has, by percent of the month, each project's sample."""
    first, last = points[min(each for each in points if each)], points[max(points)]
    rows = [
        (
            name,
            f"{percent}%",
            *(f"{at[name][key] / unit:,.0f}" for key, (_, unit) in COLUMNS.items()),
        )
        for name in last
        for percent, at in points.items()
    ]
    yield from _table(("Worker", "Month", *(title for title, _ in COLUMNS.values())), rows)
    yield "\nGrowth in KiB for each card, with all else that came with it, after the first point:\n"
    rows = [
        (name, *(f"{(last[name][key] - first[name][key]) / cards / KIB:.1f}" for key in GROWING))
        for name in last
        if (cards := last[name]["cards"] - first[name]["cards"])
    ]
    yield from _table(("Worker", *(COLUMNS[key][0].partition(",")[0] for key in GROWING)), rows)


def _table(titles, rows):
    return (f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))
