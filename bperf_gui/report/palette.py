"""The colours of states and series, for the window and the PDF alike.

All but brown and grey come from Okabe and Ito's set. A test holds them apart under colour blindness.
"""

PATH_STATES = {
    "running": "#009e73",
    "preempted": "#e69f00",
    "interrupted": "#d55e00",
    "timer": "#56b4e9",
    "network": "#cc79a7",
    "block-device": "#0072b2",
    "blocked": "#8c6d46",
    "unknown": "#c0c0c0",
}
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
