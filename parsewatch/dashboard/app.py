"""The script that Streamlit runs for each view."""

import sys

from parsewatch.dashboard import shell
from parsewatch.dashboard.server import LOGIN_REQUIRED

shell.show(login_required=LOGIN_REQUIRED in sys.argv)
