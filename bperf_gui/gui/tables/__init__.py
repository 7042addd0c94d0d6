"""The tables of requests, events and statistics, and the facts that the Details panel lists."""
