"""The docs' examples, run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SDK = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def run_examples(instance, token, tmp_path_factory):
    instance.cli("env", "create", "prod", "--root", tmp_path_factory.mktemp("prod"), "--schedule", "off")

    def run(page, language, *interpreter):
        examples = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        variables = {**instance.variables, "OFFCUT_TOKEN": token}
        return subprocess.check_output(
            [*interpreter, "\n".join(examples)], env=variables, text=True, timeout=120
        )

    return run


def test_the_python_examples_run(run_examples):
    output = run_examples(SDK / "README.md", "python", sys.executable, "-c")
    assert "succeeded" in output and "404" in output


def test_the_curl_examples_run(run_examples):
    output = run_examples(SDK.parent.parent / "docs/api.md", "bash", "bash", "-euc")
    assert '"trigger":"manual"' in output
