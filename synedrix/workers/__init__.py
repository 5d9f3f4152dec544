"""The worker process, and the jobs that run in it."""
