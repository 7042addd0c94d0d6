"""Queries to start from, by the question that each answers."""

EXAMPLES = {
    "How slow is each kind of request?": """\
SELECT load, kind, count(*) AS requests, round(avg(latency_ns) / 1e6, 1) AS mean_ms,
       round(quantile_cont(latency_ns, 0.95) / 1e6, 1) AS p95_ms
FROM requests WHERE role = 'load'
GROUP BY ALL ORDER BY load DESC, mean_ms DESC""",
    "Which system calls take the most time?": """\
SELECT load, process_name, name, count(*) AS calls, round(sum(duration_ns) / 1e6, 1) AS total_ms
FROM calls
GROUP BY ALL ORDER BY total_ms DESC LIMIT 20""",
    "Which system calls fail?": """\
SELECT process_name, name, -result AS errno, count(*) AS calls
FROM calls WHERE result BETWEEN -4095 AND -1
GROUP BY ALL ORDER BY calls DESC""",
    "Who used the CPUs, and who waited for one?": """\
SELECT load, process_name,
       round(sum(duration_ns) FILTER (state = 'running') / 1e6, 1) AS running_ms,
       round(sum(duration_ns) FILTER (state = 'preempted') / 1e6, 1) AS run_queue_ms
FROM spans
GROUP BY ALL ORDER BY load DESC, running_ms DESC""",
    "What were the longest waits for a lock?": """\
SELECT load, start_ns, end_ns, duration_ns / 1e6 AS ms, thread, thread_name, waker_name,
       printf('0x%x', resource) AS address
FROM spans WHERE wait IN ('futex', 'file-lock')
ORDER BY duration_ns DESC LIMIT 100""",
    "Which process wakes which?": """\
SELECT waker.process_name AS waking, spans.process_name AS woken, wait, count(*) AS wake_ups
FROM spans JOIN threads AS waker ON waker.key = spans.waker
GROUP BY ALL ORDER BY wake_ups DESC LIMIT 20""",
    "Where do requests spend their time?": """\
SELECT segments.load, resources.process, description,
       round(sum(duration_ns) / 1e6, 1) AS total_ms
FROM segments JOIN resources ON resources.key = segments.resource
GROUP BY ALL ORDER BY segments.load DESC, total_ms DESC""",
    "How large are the messages?": """\
SELECT process_name, sent, count(*) AS messages, median(size_bytes) AS median_bytes
FROM messages
GROUP BY ALL ORDER BY messages DESC""",
}
