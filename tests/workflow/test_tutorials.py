"""The tutorials' commands, run at a tiny size. Whole studies, which other tests run, are only planned."""

import re
import subprocess

import pytest

TINY = {
    "--molecules 128": "--molecules 16 --density 1.001",
    "--steps 20000": "--steps 6000",
    "--steps 2000 ": "--steps 5 ",
    "--potential ttm3f": "--potential qtip4pf",
    "run results/deep/data/main.nc": "run results/deep/data/main.nc --config '{}'".format(
        "deep_potential={sampling: {molecules: 8, temperatures_k: 300, densities_g_cm3: 1, spacing_fs: 20}}"
    ),
}


@pytest.mark.parametrize(
    ("pages", "made", "planned"),
    [
        (["local-order"], "inherent.png", "results/imported/inherent/T300.nc"),
        (["deep-potential", "both"], "water.dp", "results/inherent/T330/0000.nc"),
    ],
)
def test_a_tutorial_can_be_followed(empty, tmp_path, pages, made, planned):
    text = "".join((empty.root / f"docs/tutorial-{page}.md").read_text() for page in pages)
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    for full, tiny in TINY.items():
        script = script.replace(full, tiny)
    script = re.sub(r"^waterorder run( \w+)?$", r"\g<0> --dry-run", script, flags=re.MULTILINE)

    result = subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    assert (tmp_path / made).exists()
    assert planned in result.stdout
