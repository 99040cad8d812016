"""The little of .NET that the PyESAPI script uses."""

from types import SimpleNamespace

import numpy as np

Single = np.float32
Array = SimpleNamespace(CreateInstance=lambda kind, rows, columns: np.zeros((rows, columns), kind))
