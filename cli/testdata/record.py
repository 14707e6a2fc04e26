# mypy: disable-error-code="import-untyped, import-not-found"
"""Fill in outputs.txt from Salt's outputters. Run it with the Python that has Salt."""

import re
from pathlib import Path

import salt.config
import salt.output
import salt.utils.yaml

HERE = Path(__file__).parent


def section(heading: str) -> str:
    sample, outputter, settings = heading.split(" ", 2)
    data = salt.utils.yaml.safe_load((HERE / "samples.yaml").read_text())[sample]
    opts = salt.config.DEFAULT_MASTER_OPTS.copy() | {"color": False} | salt.utils.yaml.safe_load(settings)
    text = salt.output.out_format(data, outputter, opts, _retcode=int(opts.get("failed", False)))
    return f"=== {heading}\n{text}\n".replace("\x1b", "␛")


if __name__ == "__main__":
    outputs = HERE / "outputs.txt"
    outputs.write_text("".join(map(section, re.findall(r"^=== (.*)", outputs.read_text(), re.MULTILINE))))
