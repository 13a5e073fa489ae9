"""Writes each incident's synthetic samples: python -m tools.samples [FOLDER]"""

import importlib
import pkgutil
import sys
from pathlib import Path

from tools import samples


def write_all(root: Path) -> None:
    for module in pkgutil.iter_modules(samples.__path__):
        if module.name.startswith("incident_"):
            importlib.import_module(f"{samples.__name__}.{module.name}").write(root)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "sample_logs")
