"""Would a run only repeat an earlier one?"""

from babyweight.runs.home import Home
from babyweight.runs.records.run import Manifest


def repeats(home: Home, run: Manifest, earlier: Manifest) -> bool:
    """Whether `run` has the settings and the code of `earlier`, and no row that it lacked.

    Until `run` has been preprocessed, only an unchanged source shows that.
    """
    return run.fingerprint == earlier.fingerprint
