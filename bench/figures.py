"""Measured figures, their targets, and the Markdown table that shows them."""
import operator
from collections.abc import Iterable
from dataclasses import dataclass

RELATIONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge}


@dataclass(frozen=True)
class Figure:
    workload: str
    name: str
    value: float
    layout: str  # formats the value and the target: "{:.2f} s"
    target: tuple[str, float] | None = None  # ("≤", 1.05)
    detail: str = ""  # the measurements behind the value

    @property
    def missed(self) -> bool:
        return self.target is not None and not RELATIONS[self.target[0]](self.value, self.target[1])

    def cells(self) -> list[str]:
        target = verdict = ""
        if self.target:
            target = f"{self.target[0]} {self.layout.format(self.target[1])}"
            verdict = "MISSED" if self.missed else "met"
        return [self.workload, self.name, self.layout.format(self.value), target, verdict,
                self.detail]


def markdown_table(figures: Iterable[Figure]) -> str:
    rows = [["Workload", "Figure", "Measured", "Target", "Verdict", "Detail"],
            *(figure.cells() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
