"""Release or roll back, and die without warning just after the Nth change."""

import itertools
import os
import signal
import sys

from babyweight.platforms.choose import open_platform
from babyweight.release.decisions import roll_back
from babyweight.runs.ledger import Ledger
from babyweight.settings.loading import load_settings
from babyweight.workflow.steps import Run

what, fatal_change = sys.argv[1], int(sys.argv[2])
changes = itertools.count(1)


def counted(change):
    def wrapper(*arguments):
        result = change(*arguments)
        if next(changes) == fatal_change:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    return wrapper


platform = open_platform(load_settings())
Ledger.store = counted(Ledger.store)
for name in ("deploy", "route", "undeploy"):
    setattr(platform.endpoint, name, counted(getattr(platform.endpoint, name)))
if what == "rollback":
    roll_back(platform, None, "", "a test")
else:
    Run(platform, what).deploy()
