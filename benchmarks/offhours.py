"""Times `offhours audit` on one file of Applications, each with its Deployment.

python -m benchmarks.offhours [--applications 29 1000 10000]
"""

import argparse
import tempfile
from pathlib import Path

import yaml

from benchmarks.measure import TRIMTAB, measure
from tests.offhours.estate import sound_estate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--applications", type=int, nargs="+", default=[29, 1000, 10_000])
    for count in parser.parse_args().applications:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "estate.yaml")
            path.write_text(yaml.dump_all(sound_estate(count).values(), Dumper=yaml.CSafeDumper))
            result = measure([TRIMTAB, "offhours", "audit", "-f", path])
            print(f"{count:,} Applications: {result.seconds:.1f} s, {result.mebibytes:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
