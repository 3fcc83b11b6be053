#!/usr/bin/env bash
# Jobs use the copy of waterorder that Snakemake itself imported, whose code the rules' fingerprints describe.
set -euo pipefail
packages=$("$CONDA_PREFIX/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo 'import os, sys; sys.path.extend(filter(None, [os.environ.get("WATERORDER_LOCATION")]))' > "$packages/waterorder.pth"
