"""One line of the results, and its target."""

from dataclasses import dataclass

from measurement import Measurement


@dataclass(frozen=True)
class Row:
    """A figure of ldb's: alone, or as a ratio to a peer's, which may be ldb too. Each is less its baseline, if any."""

    name: str
    ldb: Measurement
    peer: Measurement | None = None
    baseline: Measurement | None = None
    peer_baseline: Measurement | None = None
    counter: str = "time_ns"
    max_ratio: float | None = None
    max_figure: float | None = None
    remark: str = ""  # what a reader of the table must know to judge the row
    sides: str = ""  # tells rows of one name apart, where no heading does

    def full_name(self) -> str:
        return f"{self.name}, {self.sides}" if self.sides else self.name

    def measurements(self) -> list[Measurement]:
        return [each for each in (self.ldb, self.peer, self.baseline, self.peer_baseline) if each is not None]
