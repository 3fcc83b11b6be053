"""The bands of a vibrational spectrum, found from its own peaks, so that they follow isotopes and models."""

import numpy as np

BANDS = ("libration", "bend", "stretch")
_INTRAMOLECULAR = {"bend": (950, 1900), "stretch": (1900, np.inf)}  # cm⁻¹: where the peaks of any isotope lie
_SIDE = 0.2  # a band reaches this share of the wavenumber beyond its peaks, or to a valley before that
_PROMINENT = 3  # a peak over the valley that parts it from the band below
_LEAST_AREA = 0.04  # a band holds at least one of nine modes
_LIBRATION_SPAN = 3.6  # its upper over its lower end, at most


def find_bands(wavenumbers: np.ndarray, spectrum: np.ndarray) -> dict[str, tuple[float, float]]:
    """The range of each band that is there. That of the librations also holds the translations, which overlap them."""
    smooth = np.convolve(spectrum, np.hanning(9) / 4, "same")
    level = np.maximum(smooth, 0.01 * smooth.max())  # below that lies noise
    tops = np.flatnonzero((level > np.roll(level, 1)) & (level >= np.append(level[1:], 0)))
    peaks = wavenumbers[[top for top in tops if level[top] > _PROMINENT * level[top * 7 // 10 : top + 1].min()]]

    def valley(low: float, high: float) -> float:
        between = (wavenumbers >= low) & (wavenumbers <= high)
        return wavenumbers[between][smooth[between].argmin()]

    bands, top = {}, wavenumbers[-1]
    for name, (low, high) in reversed(_INTRAMOLECULAR.items()):
        if len(own := peaks[(peaks > low) & (peaks <= high)]):
            start, end = valley((1 - _SIDE) * own[0], own[0]), min(top, (1 + _SIDE) * own[-1])
            if spectrum[(wavenumbers >= start) & (wavenumbers <= end)].sum() > _LEAST_AREA * spectrum.sum():
                bands[name], top = (start, end), start
    below = np.cumsum(spectrum * (wavenumbers <= top))
    if below[-1] > _LEAST_AREA * spectrum.sum():
        middle = wavenumbers[np.argmax(below >= below[-1] / 2)]
        bands["libration"] = 0.0, min(top, _LIBRATION_SPAN * middle)
    return dict(reversed(bands.items()))


def band_centres(wavenumbers: np.ndarray, spectrum: np.ndarray, bands: dict[str, tuple[float, float]]) -> list[float]:
    """Their mean wavenumbers. Of the six modes that move a whole molecule, the librations are the upper three."""
    centres = []
    for name, (low, high) in bands.items():
        weights = spectrum * ((wavenumbers >= low) & (wavenumbers <= high))
        if name == "libration":
            weights = np.diff(np.maximum(np.cumsum(weights), weights.sum() / 2), prepend=weights.sum() / 2)
        centres.append(weights @ wavenumbers / weights.sum())
    return centres
