"""What a command gives the desktop fixture in the place of a run."""

import os

from assay import FixtureContext, Request
from assay.process.processes import Processes


class OutsideARun(FixtureContext):
    """As much of a FixtureContext as DesktopFixture needs."""

    def __init__(self, request: Request, processes: Processes) -> None:
        self.request = request
        self.target = None
        self.processes = processes
        self.env = dict(os.environ)
