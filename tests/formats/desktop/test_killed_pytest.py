"""The desktops that tests start inside pytest do not outlive it."""

import subprocess
import sys

from desktops import require_desktop
from harness import REPOSITORY, wait_until

DIES = "import os, desktops\nwith desktops.live_desktop(): print('up', flush=True); os.kill(os.getpid(), 9)"


def test_a_live_desktop_ends_when_its_owner_is_killed(project):
    require_desktop()

    owner = subprocess.run([sys.executable, "-c", DIES], cwd=REPOSITORY / "tests", env=project.env, capture_output=True)

    assert owner.stdout == b"up\n"
    wait_until(lambda: not project.surviving_processes())
