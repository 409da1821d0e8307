"""Files, folders, standard input and URLs as records. docs/inputs.md is the manual."""

from producers.inputs.options import FORMATS, ReadOptions
from producers.inputs.reading import read_inputs
from producers.inputs.report import Report

__all__ = ["FORMATS", "ReadOptions", "Report", "read_inputs"]
