"""Names for arrays, so that a signature says what one holds. All are plain NumPy arrays."""

from typing import TypeAlias

import numpy as np

# Rows of the tables in `state.py`.
CallRows: TypeAlias = np.ndarray
ConnectionRows: TypeAlias = np.ndarray
DescriptorRows: TypeAlias = np.ndarray
MessageRows: TypeAlias = np.ndarray
NoteRows: TypeAlias = np.ndarray
ProcessRows: TypeAlias = np.ndarray
SpanRows: TypeAlias = np.ndarray
ThreadRows: TypeAlias = np.ndarray
TransferRows: TypeAlias = np.ndarray

# Rows of the tables in `requests.py`.
AssignmentRows: TypeAlias = np.ndarray
RequestRows: TypeAlias = np.ndarray
RoundTripRows: TypeAlias = np.ndarray
SegmentRows: TypeAlias = np.ndarray

Instants: TypeAlias = np.ndarray
"""Nanoseconds on the trace's clock."""
ThreadNumbers: TypeAlias = np.ndarray
"""Row numbers in the table of threads, and not the kernel's ids."""
