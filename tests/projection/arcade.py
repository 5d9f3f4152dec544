"""ArcadeDB serving Bolt, as a process of its own: its Java runtime does not stop cleanly."""

import sys

import arcadedb_embedded

bolt_port, http_port, password = sys.argv[1:]
config = {
    "server_plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
    "bolt_host": "127.0.0.1",
    "bolt_port": int(bolt_port),
    "host": "127.0.0.1",
    "http_port": int(http_port),
}
server = arcadedb_embedded.create_server("data", root_password=password, config=config)
server.start()
server.create_database("neo4j")
print("ready", flush=True)
# Until the tests end, however they do.
sys.stdin.read()
