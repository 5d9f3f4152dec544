"""Postgres, Temporal, Redis, the API and a worker on this machine, with no Docker.

`state` finds a running stack and `control` starts and stops one. The rest serves those two.
"""
