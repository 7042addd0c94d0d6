"""What a load tester prints."""


def ab_summary(requests, seconds, failed=0):
    return (
        "This is ApacheBench, Version 2.3\n"
        "Concurrency Level:      16\n"
        f"Time taken for tests:   {seconds} seconds\n"
        f"Complete requests:      {requests}\n"
        "Failed requests:        0\n"
        f"Non-2xx responses:      {failed}\n"
        "Time per request:       50.0 [ms] (mean)\n"
    )
