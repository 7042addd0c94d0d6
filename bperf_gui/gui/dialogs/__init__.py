"""Dialogs. None has an event loop of its own, so the window goes on working behind them."""
