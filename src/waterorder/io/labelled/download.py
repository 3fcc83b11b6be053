"""The SCAN set of Torres et al. (J. Phys. Chem. B 125, 10772 (2021)), from its repository or a copy of that."""

import hashlib
import io
import lzma
import tarfile
from pathlib import Path

import numpy as np
import requests
from requests.adapters import HTTPAdapter, Retry

from waterorder.core.errors import InputError
from waterorder.fitting.data import Labelled

STATES = {
    "a": "300 K, 1.00 g/cm³",
    "b": "600 K, 1.00 g/cm³",
    "c": "600 K, 0.88 g/cm³",
    "d": "600 K, 1.20 g/cm³",
    "e": "300 K, 1.20 g/cm³",
    "f": "300 K, 0.88 g/cm³",
}
# SHA-256, but for the six largest files: their shorter sums are git's ids of them.
CHECKSUMS = {
    "a/box.tar.xz": "f57999200ca38d660932eda78e12df278dbd6d9ff522984b2a27496744bbff89",
    "a/coord.tar.xz": "cddfacdd67e148830a5c74ff97660df17374ba66",
    "a/energy.tar.xz": "c210e01ca2985d505b10dafcef791e7a1f095847484bb3d9625d2d5b738e5df1",
    "a/force.tar.xz": "54047b28004db40a1e75d43ef5c3b38bcaf631c1",
    "a/type.tar.xz": "899e91a548d0a506b6b95fb82d7ec0cecad80e0ae795feff9e06524f19fe2143",
    "b/box.tar.xz": "db6d15492d7fd4e8e8df2f56552ae2d6ed668713f5d7d5b57dacd1c8eaf7ec84",
    "b/coord.tar.xz": "55b00e67d5cca91db0a437787dbe89ab4a26b4391632c845acf3aa23970ed332",
    "b/energy.tar.xz": "3d9a3cd8861f9459856f7a91ad72ee3c8868e4d3c70774afc3de768b754233cd",
    "b/force.tar.xz": "5ecf36e2317568157af15f08ef4738e4bbeae3aa0c476586bc7a24086925517c",
    "b/type.tar.xz": "c8d5b7b1ee8eb8ad30067f099f4bdf0b5eae050abce0f3e49da2d21b489db268",
    "c/box.tar.xz": "61f4dd2ee7e10739e8b6c55d6796897c4ca131c9f393d5f142d5ed8e991bf220",
    "c/coord.tar.xz": "7f9b87420bcc241807e8368b31180517e400f59dc26fe846a95f1a314498ad03",
    "c/energy.tar.xz": "66417118aa163e892ce0cd14028e9dcbab6a92d7bbb48cfb4dacbd05094f05c5",
    "c/force.tar.xz": "3505814aa40803a6ee49fd02807e240606e6b518581e24c763a36b9510abc731",
    "c/type.tar.xz": "aa0ca9637b569f941164855f8838d754e916d41f4c825b503eb2f724f2a1d384",
    "d/box.tar.xz": "ebeaff5d4e66a3070a3350c5e8e232fda498aaba2839b89cf6a57bd3ee1a390a",
    "d/coord.tar.xz": "be1b7563586be35bb11ef63d8db37f6fb77bcfc434d294f44234d7b8b869f08a",
    "d/energy.tar.xz": "bb07fee1584a1a94c81bc493c258627ba321a3a5a8fea677809533c44cbef269",
    "d/force.tar.xz": "4cff56f21a9b8d7da94171a30daa1bc3f285783f0e64e98d75e70c97dfc1b98c",
    "d/type.tar.xz": "7b4010b3c4f62755452dce503a55c06447c6b683bec74685912fb6119dfacb6a",
    "e/box.tar.xz": "c0a6508fa29556c403c7111182ce08ea57169061755a8c93d5f14965b147a0c3",
    "e/coord.tar.xz": "bc4f8a84a056874a8a1357bccff3c36ad73de07d",
    "e/energy.tar.xz": "9bc8cf91e5ae5acb9b810497e753de282eefc66edd1689deafd31b7dd6f7b96c",
    "e/force.tar.xz": "80b0a902f715eac4a102968f5bd7a9bca8db9c06",
    "e/type.tar.xz": "585a56c1b6cf8a995c6bf4490cc59faff883e8a65f122258094aceb7323551db",
    "f/box.tar.xz": "e10fec2bced87d81e7b4f7f9f42195ca7456e0a74c05cdadc3a456fdac807ded",
    "f/coord.tar.xz": "9bcfd2a7c88234f6005f0cccc300dac5dd1d856b",
    "f/energy.tar.xz": "20efcceb61fec357e90ce676aa852714e86696478f35886aaa6b10aba88159ac",
    "f/force.tar.xz": "13fc349fd3f5a963b5435e608610cad8a17f70e2",
    "f/type.tar.xz": "76aae3a27d2c45ce83463aa825f1c9317534364dcf0a14f3f013f6ff131a5837",
}
_TIMEOUT = 120  # seconds of silence
# It waits as long as a busy server asks, or else 2 s and then twice as long each time.
_RETRY = Retry(total=6, connect=1, status_forcelist=(429, 500, 502, 503, 504), backoff_factor=1)


def fetch(source: str, part: str) -> tuple[Labelled, dict[str, str]]:
    """One state's frames, and the checksums of its files. The "virials" there are stresses, and are not fetched."""
    arrays, checksums = {}, {}
    for name in ("type", "box", "energy", "coord", "force"):
        file = f"{part}/{name}.tar.xz"
        place, content = _content(source, file)
        checksums[file] = hashlib.sha256(content).hexdigest()
        if CHECKSUMS[file] not in (checksums[file], hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()):
            raise InputError(f"{place} is not the published file, whose checksum is {CHECKSUMS[file]}.")
        try:
            with tarfile.open(fileobj=io.BytesIO(lzma.decompress(content))) as archive:
                (member,) = (entry for entry in archive if entry.isfile() and Path(entry.name).name == f"{name}.raw")
                arrays[name] = np.loadtxt(archive.extractfile(member) or [])
        except (tarfile.TarError, lzma.LZMAError, ValueError) as error:
            raise InputError(f"{place} is not an archive of {name}.raw: {error}.") from error
    frames, atoms = arrays["energy"].size, arrays["type"].size
    try:
        symbols = tuple({0: "O", 1: "H"}[int(kind)] for kind in arrays["type"].ravel())
        positions, forces = (arrays[name].reshape(frames, atoms, 3) for name in ("coord", "force"))
        cells = arrays["box"].reshape(frames, 3, 3)
    except (ValueError, KeyError) as error:
        raise InputError(f"The files of part {part} in {source} do not describe the same frames of water.") from error
    energies = arrays["energy"].reshape(frames)
    return Labelled(
        f"SCAN {STATES[part]}", symbols, positions, cells, energies, forces, None, np.arange(frames)
    ), checksums


def _content(source: str, file: str) -> tuple[str, bytes]:
    if source.startswith(("http://", "https://")):
        address = f"{source.rstrip('/')}/data/raw_data/{file}"
        try:
            with requests.Session() as session:
                session.mount(address, HTTPAdapter(max_retries=_RETRY))
                response = session.get(address, timeout=_TIMEOUT)
                response.raise_for_status()
                return address, response.content
        except requests.RequestException as error:
            raise InputError(
                f"Cannot download {address}: {error}. Without a network, clone that repository elsewhere and name its "
                "folder in deep_potential.published_source."
            ) from error
    for path in (Path(source, "data", "raw_data", file), Path(source, file)):
        if path.is_file():
            return str(path), path.read_bytes()
    raise InputError(f"{source} holds no data/raw_data/{file}. For unpacked frames use deep_potential.data.")
