from rlverdict.attempts.fold import Fold
from rlverdict.client import journal


def reported(run):
    """Close a run that has no server, and return the attempts that wait for one."""
    run.close()
    (folder,) = (path for path in journal.spool_folder().iterdir() if path.is_dir())
    reader, fold = journal.Reader(folder), Fold(keep_text=True)
    for _, event in reader.events():
        fold.add(event)
    reader.close()
    return fold.attempts()
