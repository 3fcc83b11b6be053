"""A state of the local-order study: the identity of one run, and the conditions that it samples."""

from waterorder.settings.section import Section


class State(Section):
    name: str  # such as "300", "260_1000bar_spce_r2" or the user's own
    temperature_k: float
    potential: str  # that quenches its frames
    made_by: str | None = None  # the potential that made them, if that is known
    pressure_bar: float | None = None  # if the run is at constant pressure
    density_g_cm3: float | None = None  # if it is at constant volume, and simulated here
    replica: int = 1
    supplied: bool = False  # whether its frames are the user's

    @property
    def folder(self) -> str:
        return f"T{self.name}" if self.name[0].isdigit() else self.name

    @property
    def title(self) -> str:
        """For a legend or a sentence: "300 K", "260 K, 1000bar, spce, r2", or the user's name."""
        temperature, *rest = self.name.split("_")
        return ", ".join([f"{temperature} K", *rest]) if self.name[0].isdigit() else self.name
