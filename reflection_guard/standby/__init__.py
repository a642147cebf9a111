"""The checker: it answers from the snapshot when the daemon can't, and takes large calls off its hands."""

import os

os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # looking for them reads every installed package's metadata
