# Flask has sixteen threads under gunicorn. Each hands its call to an executor of sixteen threads or of two, and waits for the future.
partner 60
gunicorn -b 127.0.0.1:8000 --threads 16 --timeout 0 --keep-alive 99999 --log-level error parcels:app & listening 127.0.0.1 8000
web flask-large-executor 127.0.0.1 8000 /16
web flask-small-executor 127.0.0.1 8000 /2
