"""The bands of a vibrational spectrum, found from its own peaks, so that they follow isotopes and models."""

import numpy as np

BANDS = ("libration", "bend", "stretch")
_INTRAMOLECULAR = {"bend": (950, 1900), "stretch": (1900, np.inf)}  # cm⁻¹: where the peaks of any isotope lie
_SIDE = 0.2  # a band reaches this share of the wavenumber beyond its peaks, or to a valley before that
_PROMINENT = 3  # a peak over the valley that parts it from the band below
_LEAST_AREA = 0.04  # a band holds at least one of nine modes
_SHARPNESS = 8  # the power of the height that weighs a peak's or valley's place. A single bin would make it jump.
_LIBRATION_SPAN = 3.6  # its upper over its lower end, at most


def find_bands(wavenumbers: np.ndarray, spectrum: np.ndarray) -> dict[str, tuple[float, float]]:
    """The range of each band that is there. That of the librations also holds the translations, which overlap them."""
    smooth = np.convolve(spectrum, np.hanning(9) / 4, "same")
    level = np.maximum(smooth, 0.01 * smooth.max())  # below that lies noise
    tops = np.flatnonzero((level > np.roll(level, 1)) & (level >= np.append(level[1:], 0)))
    peaks = wavenumbers[[top for top in tops if level[top] > _PROMINENT * level[top * 7 // 10 : top + 1].min()]]

    def valley(low: float, high: float) -> float:
        depth = smooth.max() / np.maximum(smooth, 1e-4 * smooth.max())
        return np.average(wavenumbers, weights=_between(wavenumbers, low, high) * depth**_SHARPNESS)

    def crest(peak: float) -> float:
        near = _between(wavenumbers, (1 - _SIDE / 2) * peak, (1 + _SIDE / 2) * peak)
        return np.average(wavenumbers, weights=near * (level / level.max()) ** _SHARPNESS)

    bands, top = {}, wavenumbers[-1]
    for name, (low, high) in reversed(_INTRAMOLECULAR.items()):
        if len(own := peaks[(peaks > low) & (peaks <= high)]):
            start, end = valley((1 - _SIDE) * crest(own[0]), own[0]), min(top, (1 + _SIDE) * crest(own[-1]))
            if spectrum @ _between(wavenumbers, start, end) > _LEAST_AREA * spectrum.sum():
                bands[name], top = (start, end), start
    below = np.cumsum(spectrum * _between(wavenumbers, 0, top))
    if below[-1] > _LEAST_AREA * spectrum.sum():
        middle = np.interp(below[-1] / 2, below, wavenumbers)
        bands["libration"] = 0.0, min(top, _LIBRATION_SPAN * middle)
    return dict(reversed(bands.items()))


def band_centres(wavenumbers: np.ndarray, spectrum: np.ndarray, bands: dict[str, tuple[float, float]]) -> list[float]:
    """Their mean wavenumbers. Of the six modes that move a whole molecule, the librations are the upper three."""
    centres = []
    for name, (low, high) in bands.items():
        weights = spectrum * _between(wavenumbers, low, high)
        if name == "libration":
            weights = np.diff(np.maximum(np.cumsum(weights), weights.sum() / 2), prepend=weights.sum() / 2)
        centres.append(weights @ wavenumbers / weights.sum())
    return centres


def _between(wavenumbers: np.ndarray, low: float, high: float) -> np.ndarray:
    """The share of each bin that lies in a range."""
    width = wavenumbers[1] - wavenumbers[0]
    return np.maximum(np.minimum(wavenumbers + width / 2, high) - np.maximum(wavenumbers - width / 2, low), 0) / width
